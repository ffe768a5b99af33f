package chaos

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tensortroupe/troupe/internal/wording"
)

//go:embed report.html
var reportPage string

// A page shows only so many of these.
const (
	maxRows    = 200
	maxEffects = 40
)

// WriteReport writes the run as one HTML page, which needs nothing else.
func (r *Result) WriteReport(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{"span": span}).Parse(reportPage)
	if err != nil {
		return err
	}
	attempts, incidents := r.Attempts(), r.Incidents()
	view := struct {
		*Result
		Chart        *chart
		Attempts     []Attempt
		Propagations []propagation
		LeftOut      int
	}{Result: r, Chart: newChart(r), Attempts: attempts[:min(len(attempts), maxRows)], LeftOut: max(len(attempts)-maxRows, 0) + max(len(incidents)-maxRows, 0)}
	next := 0
	for _, incident := range incidents[:min(len(incidents), maxRows)] {
		next += 1 + slices.IndexFunc(r.Trace[next:], func(e Event) bool { return e.Kind == FaultEvent })
		view.Propagations = append(view.Propagations, propagationOf(incident, r.Trace[next:]))
	}
	return page.Execute(w, view)
}

// propagation is how an abort spread after a firing.
type propagation struct {
	Incident
	Effects []effect
	More    int
}

type effect struct {
	Event
	After time.Duration
	Depth int // in the supervision tree
}

var depths = map[string]int{
	"peer": 1, "device": 1, "context": 1, "resources": 2, "program": 2, "handle": 2, "stream": 2, "buffers": 2, "step": 3, "partition": 4, "proxy": 4, "key": 5,
}

// propagationOf follows a firing as far as the caller's error, or the next firing.
func propagationOf(incident Incident, following []Event) propagation {
	s := propagation{Incident: incident}
	for _, e := range following {
		if e.Kind == FaultEvent || e.isSuccess() && len(s.Effects) > 0 {
			break
		}
		if e.Kind != FailureEvent && e.Kind != ErrorEvent && (e.Kind != StopEvent || len(s.Effects) == 0) {
			continue
		}
		if kind, _, _ := strings.Cut(e.Actor, " "); len(s.Effects) < maxEffects || e.Kind == ErrorEvent {
			s.Effects = append(s.Effects, effect{e, e.At - incident.At, depths[kind]})
		} else {
			s.More++
		}
		if e.Kind == ErrorEvent {
			break
		}
	}
	return s
}

// span writes a time to about three figures, or a dash for one that never came.
func span(d time.Duration) string {
	if d < 0 {
		return "–"
	}
	return wording.Rounded(d).String()
}
