package chaos_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/testutil/browsertest"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestTheReportShowsARunAndKeepsNamesAsText(t *testing.T) {
	const hostile = `</title></svg><img src="/stolen" onerror="alert(1)">`
	workload := negating(func(_ *chaos.Trial, _ context.Context, err error) (troupe.Tensors, error) {
		return nil, fmt.Errorf("%s: %w", hostile, err)
	})
	workload.Name = hostile
	lab, err := chaos.New(t.Context(), workload)
	expect.OK(t, err)
	result, err := lab.Run(t.Context(), faults(chaos.Fault{Do: chaos.Crash, Op: "Neg", For: time.Second}, chaos.Fault{Do: chaos.Drop, Key: hostile}))
	expect.OK(t, err)
	var page bytes.Buffer
	expect.OK(t, result.WriteReport(&page))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write(page.Bytes()) // The browser's view is checked.
	}))
	t.Cleanup(server.Close)

	browser := browsertest.Open(t, server.URL)
	texts := func(selector string) []string {
		found, err := chromedp.Run(browser, chromedp.Evaluate[[]string](fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent)`, selector)))
		expect.OK(t, err)
		return found
	}
	expect.Equal(t, "the heading", texts("h1"), []string{hostile + " under faults"})
	expect.Equal(t, "the lanes", texts("text.task"), []string{"client", "worker:0", "worker:1"})
	expect.Equal(t, "the verdict", texts("#verdict"), []string{"Every invariant held."})
	messages := slices.DeleteFunc(slices.Clone(result.Trace), func(e chaos.Event) bool { return e.Kind != chaos.MessageEvent })
	expect.Equal(t, "the arrows", len(texts("line.message")), len(messages))
	expect.Equal(t, "the bands of lasting faults", len(texts(".lasting")), 1)
	expect.Contains(t, fmt.Sprint(texts(".story")), "do: crash", "peer", "was lost", "the caller", hostile)
	expect.Contains(t, fmt.Sprint(texts(".unfired")), hostile)
	if times := texts(".times b"); len(times) != 3 || !strings.HasSuffix(times[0], "µs") || !strings.HasPrefix(times[2], "1.") {
		t.Errorf("the times of detection, report and recovery are %q", times)
	}
	expect.Equal(t, "the elements that names made", len(texts("img")), 0)
	expect.Equal(t, "the requests", requests.Load(), 1)
}
