// Package watch shows a task over HTTP: to people, to Prometheus and to health checks.
package watch

import (
	"context"
	"embed"
	"encoding/json"
	"html/template"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tensortroupe/troupe/messages/status"
)

// statusTimeout is how long a request waits for the task's status.
const statusTimeout = 10 * time.Second

// Source is a task to watch: a cluster.Node or a troupe.Runtime.
type Source interface {
	Status(context.Context) (*status.Task, error)
}

// Handler serves these paths, and changes nothing. It doesn't check who asks.
//
//	/             a page, which keeps itself up to date
//	/status.json  a [status.Task]
//	/metrics      Prometheus metrics, of the task and of the process
//	/healthz      200, or 503 if the task is draining or doesn't answer
//
// Its links are relative, so [http.StripPrefix] can put it under any folder.
func Handler(source Source) http.Handler {
	w := &watcher{source: source, turn: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", w.withStatus(servePage))
	mux.Handle("GET /page.css", http.FileServerFS(assets))
	mux.Handle("GET /page.js", http.FileServerFS(assets))
	mux.Handle("GET /status.json", w.withStatus(serveJSON))
	mux.Handle("GET /metrics", w.withStatus(metricsServer()))
	mux.Handle("GET /healthz", w.withStatus(serveHealth))
	return mux
}

type watcher struct {
	source Source
	turn   chan struct{} // so that any number of requests take at most one core from the task
}

func (w *watcher) withStatus(serve func(http.ResponseWriter, *http.Request, *status.Task)) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Cache-Control", "no-store")
		out.Header().Set("X-Content-Type-Options", "nosniff")
		if task, err := w.status(r.Context()); err != nil {
			http.Error(out, err.Error(), http.StatusServiceUnavailable)
		} else {
			serve(out, r, task)
		}
	}
}

func (w *watcher) status(ctx context.Context) (*status.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
		return w.source.Status(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// In these, a write fails only if the client has gone.

func serveJSON(out http.ResponseWriter, _ *http.Request, task *status.Task) {
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(task)
}

func serveHealth(out http.ResponseWriter, _ *http.Request, task *status.Task) {
	if task.Draining {
		http.Error(out, "draining", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(out, "ok\n")
}

//go:embed page.html page.css page.js
var assets embed.FS

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"bytes":    func(n int64) string { return humanize.IBytes(uint64(n)) },
		"between":  func(from, to time.Time) time.Duration { return to.Sub(from).Round(time.Second) },
		"unlisted": func(count, listed int) int { return max(count-listed, 0) },
	}).ParseFS(assets, "page.html"))
})

func servePage(out http.ResponseWriter, _ *http.Request, task *status.Task) {
	out.Header().Set("Content-Type", "text/html; charset=utf-8")
	out.Header().Set("Content-Security-Policy",
		"default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'")
	_ = page().Execute(out, task) // It fails only if the client has gone.
}
