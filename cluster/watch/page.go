package watch

import (
	"embed"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tensortroupe/troupe/messages/status"
)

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
