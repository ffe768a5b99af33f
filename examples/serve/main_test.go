package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start starts the service, and returns a function that gives the status and body for a request.
func start(t *testing.T) func(method, path, body string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- run(ctx, listener, os.DirFS("../../testdata")) }()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		stop()
		expect.OK(t, <-ended)
	})
	return func(method, path, body string) string {
		request, err := http.NewRequest(method, "http://"+listener.Addr().String()+path, strings.NewReader(body))
		if err != nil {
			return err.Error()
		}
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // A part of it matches nothing.
		return fmt.Sprintf("%d %s", response.StatusCode, bytes.TrimSpace(text))
	}
}

// sample returns ten images as JSON, and the answer that TensorFlow's scores for them make.
func sample(t *testing.T) (images, want string) {
	data, err := os.ReadFile("../../testdata/digits_sample.npz")
	expect.OK(t, err)
	arrays, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	expect.OK(t, err)
	rows, err := tensor.As[[][]float32](arrays["image"])
	expect.OK(t, err)
	body, err := json.Marshal(rows)
	expect.OK(t, err)
	var digits []string
	for scores := range slices.Chunk(tensor.MustData[float32](arrays["scores"]), 10) {
		digits = append(digits, fmt.Sprint(slices.Index(scores, slices.Max(scores))))
	}
	return string(body), `200 {"model":"digits","digits":[` + strings.Join(digits, ",") + "]}"
}

func TestNoRequestFailsWhileModelsAreSwapped(t *testing.T) {
	ask := start(t)
	images, trained := sample(t)
	ask("PUT", "/model/digits_untrained", "")
	untrained := ask("POST", "/classify", images)
	expect.Contains(t, untrained, `200 {"model":"digits_untrained"`)

	swapping, done := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for swapping.Err() == nil {
				if got := ask("POST", "/classify", images); got != trained && got != untrained {
					t.Errorf("a request got %s", got)
					return
				}
			}
		})
	}
	for range 5 {
		for _, next := range [][2]string{{"digits", trained}, {"digits_untrained", untrained}} {
			expect.Equal(t, "the swap", ask("PUT", "/model/"+next[0], ""), fmt.Sprintf("200 %q", next[0]))
			expect.Equal(t, "the answer after it", ask("POST", "/classify", images), next[1])
		}
	}
	done()
	clients.Wait()
}

func TestBadRequestsAndModelsAreRefusedAndTheServiceGoesOn(t *testing.T) {
	ask := start(t)
	images, trained := sample(t)
	expect.Contains(t, ask("POST", "/classify?timeout=0s", images), "504 DEADLINE_EXCEEDED")
	expect.Contains(t, ask("POST", "/classify?timeout=soon", images), "400 ", "50ms")
	expect.Contains(t, ask("POST", "/classify", "{}"), "400 ", "JSON list")
	expect.Contains(t, ask("POST", "/classify", "[[1], []]"), "400 ", "ragged")
	expect.Contains(t, ask("POST", "/classify", "[[1, 2]]"), "400 ", "must be float32[?,64]")
	expect.Contains(t, ask("PUT", "/model/absent", ""), "404 ", `"absent"`)
	expect.Contains(t, ask("PUT", "/model/README.md", ""), "400 ", "README.md")
	expect.Equal(t, "the answer", ask("POST", "/classify?timeout=1m", images), trained)
}
