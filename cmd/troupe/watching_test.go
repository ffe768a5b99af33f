//go:build unix

package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/usertest"
	report "github.com/tensortroupe/troupe/messages/status"
)

// servePage starts task 0 with --http, and returns the page's URL.
func (r *rig) servePage(flags ...string) string {
	r.nodes[0] = spawn(r, append([]string{"node", "--cluster", clusterFile(r, r.spec), "--job", "worker", "--http", "127.0.0.1:0"}, flags...)...)
	r.nodes[0].awaitLog("serving HTTP")
	var line struct{ Task, URL string }
	expect.OK(r, json.Unmarshal(r.nodes[0].log.Bytes(), &line))
	expect.Equal(r, "the task in the log", line.Task, worker(0))
	return line.URL
}

// expectPage asks for a URL, under another host's name if one is given.
func expectPage(t *testing.T, secured *tls.Config, url, host string, code int, phrases ...string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	expect.OK(t, err)
	request.Host = host
	answer, err := (&http.Transport{TLSClientConfig: secured, DisableKeepAlives: true}).RoundTrip(request)
	expect.OK(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	expect.OK(t, err)
	expect.Equal(t, "the code of "+url, answer.StatusCode, code)
	expect.Contains(t, string(body), phrases...)
}

func TestANodeServesHTTPUntilItHasDrained(t *testing.T) {
	r := newRig(t)
	page := r.servePage("--memory", "1GiB", "--drain", "1h")
	r.start(1)
	l := r.load(smallLap)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := l.spin(ctx)
	expectPage(t, nil, page, "", http.StatusOK, worker(0), "running")
	expectPage(t, nil, page, "localhost:1", http.StatusOK)
	expectPage(t, nil, page, "elsewhere.test", http.StatusForbidden, "--insecure")
	expectPage(t, nil, page+"metrics", "", http.StatusOK, "\ntroupe_steps 1\n", "\ntroupe_heap_limit_bytes 1.073741824e+09\n")
	expectPage(t, nil, page+"debug/pprof/goroutine?debug=1", "", http.StatusOK, "goroutine profile")
	expectPage(t, nil, page+"healthz", "", http.StatusOK, "ok")

	r.nodes[0].signal(syscall.SIGTERM)
	eventually(t, "the node to drain", func() bool { return l.do("laps") != nil })
	expectPage(t, nil, page+"healthz", "", http.StatusServiceUnavailable, "draining")
	stop()
	<-ended
	r.nodes[0].expectCleanExit(false)
}

func TestHTTPIsGuardedAsTheNodesOwnPortIs(t *testing.T) {
	workIn(t, nil)
	r := newRig(t)
	node := "node --job worker --cluster " + clusterFile(t, r.spec) + " --http "
	for address, phrase := range map[string]string{":0": "not a loopback address", "8080": "HOST:PORT", r.spec["worker"][0]: "can't listen"} {
		_, stderr := invoke(t, 1, node+address)
		expect.Contains(t, stderr, "--http", phrase)
	}

	invoke(t, 0, "certs ours")
	page := r.servePage(strings.Fields(tlsFlags("ours/node"))...)
	credentials, err := cluster.LoadTLS("ours/client.pem", "ours/client.key", "ours/ca.pem")
	expect.OK(t, err)
	certified, err := credentials.Config()
	expect.OK(t, err)
	certified.NextProtos = nil
	anonymous := &tls.Config{RootCAs: credentials.Authorities}
	expectPage(t, anonymous, page+"healthz", "", http.StatusOK, "ok")
	for _, path := range []string{"", "status.json", "metrics", "debug/pprof/"} {
		expectPage(t, anonymous, page+path, "", http.StatusForbidden, "certificate")
		expectPage(t, certified, page+path, "", http.StatusOK)
	}
	stdout, _ := invoke(t, 0, "status --timeout 1m --cluster "+clusterFile(t, cluster.Spec{"worker": r.spec["worker"][:1]})+tlsFlags("ours/client"))
	expect.Contains(t, stdout, "serving")
}

func TestThePageIsForAnotherUserOnlyIfInsecure(t *testing.T) {
	dial := usertest.Dialer(t)
	asOther := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }}
	for flag, code := range map[string]int{"--insecure=false": http.StatusForbidden, "--insecure": http.StatusOK} {
		page := newRig(t).servePage(flag)
		for _, path := range []string{"", "status.json", "metrics", "healthz", "debug/pprof/"} {
			answer, err := (&http.Client{Transport: asOther}).Get(page + path)
			expect.OK(t, err)
			answer.Body.Close()
			expect.Equal(t, fmt.Sprintf("the code of /%s with %s", path, flag), answer.StatusCode, code)
		}
	}
}

func TestStatusShowsEveryTaskAndThoseThatDoNotAnswer(t *testing.T) {
	r := startRig(t, "--silence", "1m")
	l := r.load(smallLap)
	ended := l.spin(t.Context())
	command := "status --cluster " + clusterFile(t, r.spec)
	stdout, _ := invoke(t, 0, command+" --timeout 1m --json")
	var all report.Cluster
	expect.OK(t, json.Unmarshal([]byte(stdout), &all))
	expect.Equal(t, "the step on the second task", all.Tasks[1].Status.Steps[0].ID, all.Tasks[0].Status.Steps[0].ID)
	eventually(t, "a task to be waiting", func() bool {
		stdout, _ = invoke(t, 0, command+" --timeout 1m")
		return strings.Contains(stdout, "waits for edge_")
	})
	expect.Contains(t, stdout, r.victim()+": serving", "steps: 1 in progress", "partition "+worker(1))
	expect.OK(t, l.do("halt"))
	expect.OK(t, <-ended)

	r.nodes[0].kill()
	r.nodes[1].signal(syscall.SIGSTOP)
	stdout, _ = invoke(t, 1, command+" --timeout 100ms")
	expect.Contains(t, stdout, r.spec["worker"][0]+": no answer", r.victim()+": no answer")
	stdout, _ = invoke(t, 1, command+" --timeout 10ms --json")
	var absent report.Cluster
	expect.OK(t, json.Unmarshal([]byte(stdout), &absent))
	expect.Equal(t, "whether there is an error and no status", absent.Tasks[1].Error != nil && absent.Tasks[1].Status == nil, true)
}

func TestAStatusCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	statusPrinter{&out}.actor(0, report.Actor{Kind: "key", Name: "a\x1b[2J\nb\u202e"})
	expect.Equal(t, "the line", out.String(), "key a [2J b\n")
}

func TestAProfileHasTheKernelsAndTransfersOfEveryProcess(t *testing.T) {
	workIn(t, nil)
	run := "run digits --feed image=digits_sample.npz --place scatter:1 --cluster " + clusterFile(t, startRig(t).spec) + " --profile "
	_, stderr := invoke(t, 1, run+"absent/trace.json")
	expect.Contains(t, stderr, "--profile", "absent/trace.json")

	stdout, _ := invoke(t, 0, run+"trace.json")
	expect.Contains(t, stdout, "scores = ", "trace.json has", "Softmax")
	text, err := os.ReadFile("trace.json")
	expect.OK(t, err)
	var trace struct {
		TraceEvents []struct {
			Name, Cat string
			Pid       int
			Args      struct{ Name string }
		}
	}
	expect.OK(t, json.Unmarshal(text, &trace))
	tasks, seen := map[int]string{}, map[string]bool{}
	for _, e := range trace.TraceEvents {
		if e.Name == "process_name" {
			tasks[e.Pid] = e.Args.Name
		} else if e.Cat != "" {
			seen[e.Cat+" "+tasks[e.Pid]] = true
		}
	}
	expect.Equal(t, "what the trace has", slices.Sorted(maps.Keys(seen)), []string{
		"kernel " + worker(0), "kernel " + worker(1), "transfer /job:troupe_client/replica:0/task:0", "transfer " + worker(0), "transfer " + worker(1),
	})
}
