package chaos

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"
)

//go:embed report.html
var reportPage string

// A page shows only so many of these.
const (
	maxRows  = 200
	maxStory = 40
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
		Chart    *chart
		Attempts []Attempt
		Stories  []story
		LeftOut  int
	}{Result: r, Chart: newChart(r), Attempts: attempts[:min(len(attempts), maxRows)], LeftOut: max(len(attempts)-maxRows, 0) + max(len(incidents)-maxRows, 0)}
	next := 0
	for _, incident := range incidents[:min(len(incidents), maxRows)] {
		next += 1 + slices.IndexFunc(r.Trace[next:], func(e Event) bool { return e.Kind == FaultEvent })
		view.Stories = append(view.Stories, storyOf(incident, r.Trace[next:]))
	}
	return page.Execute(w, view)
}

// story is how an abort spread after a strike.
type story struct {
	Incident
	Links []link
	More  int
}

type link struct {
	Event
	After time.Duration
	Depth int // in the supervision tree
}

var depths = map[string]int{
	"peer": 1, "device": 1, "context": 1, "resources": 2, "program": 2, "handle": 2, "stream": 2, "buffers": 2, "step": 3, "partition": 4, "proxy": 4, "key": 5,
}

// storyOf follows a strike as far as the caller's error, or the next strike.
func storyOf(incident Incident, following []Event) story {
	s := story{Incident: incident}
	for _, e := range following {
		if e.Kind == FaultEvent || e.isSuccess() && len(s.Links) > 0 {
			break
		}
		if e.Kind != FailureEvent && e.Kind != ErrorEvent && (e.Kind != StopEvent || len(s.Links) == 0) {
			continue
		}
		if kind, _, _ := strings.Cut(e.Actor, " "); len(s.Links) < maxStory || e.Kind == ErrorEvent {
			s.Links = append(s.Links, link{e, e.At - incident.At, depths[kind]})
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
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
