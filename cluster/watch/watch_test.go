package watch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/watch"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/browsertest"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

const hostile = `"><img src=x onerror=document.title='broken'></table><script>document.title='broken'</script>`

// gated is a node with a step whose first device waits at a gate, while its second waits for the first.
type gated struct {
	*cluster.Node
	verdicts chan error
	run      func() error
}

func newGated(t *testing.T) gated {
	g, ops := gated{verdicts: make(chan error, 1)}, graph.NewRegistry()
	expect.OK(t, ops.Add(op.Op{Signature: "Gate() -> (y: int32) stateful", Kernel: func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			c.SetOutput(0, tensor.Scalar[int32](1))
			return <-g.verdicts
		}, nil
	}}))
	var err error
	g.Node, err = cluster.Start(cluster.Config{Ops: ops, Devices: 2})
	expect.OK(t, err)
	t.Cleanup(func() {
		close(g.verdicts)
		g.Close()
	})

	b := graph.NewBuilder(ops)
	b.Op("Neg", b.Op("Gate").Named(hostile).On("/device:CPU:0")).On("/device:CPU:1").Named("y")
	def, err := b.Graph()
	expect.OK(t, err)
	imported, err := graph.Import(def, ops)
	expect.OK(t, err)
	session, err := g.NewSession()
	expect.OK(t, err)
	compiled, err := compile.New(imported, compile.Options{Cluster: session}).Compile(t.Context(), compile.Request{Fetches: []string{"y"}})
	expect.OK(t, err)
	program, err := session.Register(t.Context(), compiled)
	expect.OK(t, err)
	g.run = func() error {
		_, err := program.Run(t.Context(), nil, nil)
		return err
	}
	return g
}

func (g gated) fail(t *testing.T) {
	g.verdicts <- errs.New(codes.DataLoss, "%s", hostile)
	expect.Error(t, g.run(), codes.DataLoss)
}

func TestEachPathTellsOfTheTask(t *testing.T) {
	g := newGated(t)
	handler := watch.Handler(g)
	expectAnswer := func(method, path string, code int, phrases ...string) {
		t.Helper()
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(method, path, nil))
		expect.Equal(t, "the code of "+path, answer.Code, code)
		expect.Contains(t, answer.Body.String(), phrases...)
	}
	g.fail(t)
	expectAnswer("GET", "/metrics", http.StatusOK, "\ngo_goroutines ", `troupe_task_info{task="/job:localhost/replica:0/task:0"} 1`,
		"\ntroupe_steps_begun_total 1\n", `troupe_failures_total{code="DATA_LOSS"} 1`, `troupe_failures_total{code="INTERNAL"} 0`)
	expectAnswer("GET", "/status.json", http.StatusOK, `"peers":[]`, `"failures":{"DATA_LOSS":1}`, `"op":"Gate"`)
	expectAnswer("GET", "/", http.StatusOK, "&lt;script&gt;", "</main>")
	expectAnswer("GET", "/healthz", http.StatusOK, "ok")
	expectAnswer("POST", "/", http.StatusMethodNotAllowed)
	expectAnswer("GET", "/page.html", http.StatusNotFound)
	expect.OK(t, g.Drain(t.Context()))
	expectAnswer("GET", "/healthz", http.StatusServiceUnavailable, "draining")
	expectAnswer("GET", "/metrics", http.StatusOK, "\ntroupe_draining 1\n")
	g.Close()
	expectAnswer("GET", "/healthz", http.StatusServiceUnavailable, "is closing")
}

func TestThePageFollowsTheTaskAndKeepsNamesAsText(t *testing.T) {
	g := newGated(t)
	g.fail(t)
	server := httptest.NewServer(http.StripPrefix("/troupe", watch.Handler(g)))
	t.Cleanup(server.Close)
	browser := browsertest.Open(t, server.URL+"/troupe/")
	evaluate := func(expression string) string {
		t.Helper()
		value, err := chromedp.Run(browser, chromedp.Evaluate[string]("String("+expression+")"))
		expect.OK(t, err)
		return value
	}
	await := func(selector, phrase string) {
		t.Helper()
		shown := fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%s)", selector, strconv.Quote(phrase))
		_, err := chromedp.Run(browser, chromedp.Poll[bool](shown, chromedp.WithPollingTimeout(0)))
		expect.OK(t, err)
	}
	expect.Equal(t, "the node that failed", evaluate(`document.querySelector("#failures b").textContent`), hostile)
	expect.Equal(t, "its message", evaluate(`document.querySelector("#failures .message").textContent`), hostile)
	expect.Equal(t, "the layout", evaluate(`getComputedStyle(document.querySelector("main")).display`), "grid")

	const context = `document.querySelector("[data-actor^=context]")`
	evaluate(context + `.firstElementChild.click()`)
	ended := make(chan error, 1)
	go func() { ended <- g.run() }()
	await("#steps b", "edge_")
	expect.Equal(t, "whether the branch that was closed is open", evaluate(context+".open"), "false")
	expect.Equal(t, "elements that names made", evaluate(`document.querySelectorAll("img, main script").length`), "0")
	expect.Equal(t, "the title", evaluate("document.title"), g.Name().String())
	expect.Equal(t, "what came from elsewhere", evaluate(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.href)).length`), "0")

	g.verdicts <- nil
	expect.OK(t, <-ended)
	g.Close()
	await("#stale:not([hidden])", "doesn't answer")
}
