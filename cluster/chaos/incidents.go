package chaos

import (
	"slices"
	"time"
)

// Incident is a firing, and how long after it things followed. A time is negative if that never happened.
type Incident struct {
	Event
	Detected  time.Duration // an actor failed
	Reported  time.Duration // a call returned an error
	Recovered time.Duration // a step next succeeded, after one of those, even within a supervised run
}

// Incidents reads them from the trace. What follows two firings is put down to both.
func (r *Result) Incidents() (incidents []Incident) {
	settled := 0 // Those before it have seen a success.
	for _, e := range r.Trace {
		if e.Kind == FaultEvent {
			incidents = append(incidents, Incident{e, -1, -1, -1})
		}
		if e.Kind != FailureEvent && e.Kind != ErrorEvent && !e.isSuccess() {
			continue
		}
		for i := settled; i < len(incidents); i++ {
			incidents[i].see(e)
		}
		for settled < len(incidents) && incidents[settled].Recovered >= 0 {
			settled++
		}
	}
	return incidents
}

func (i *Incident) see(e Event) {
	switch after := e.At - i.At; {
	case i.Recovered >= 0:
	case e.isFailure() && i.Detected < 0:
		i.Detected = after
	case e.Kind == ErrorEvent && i.Reported < 0:
		i.Reported = after
	case e.isSuccess() && max(i.Detected, i.Reported) >= 0:
		i.Recovered = after
	}
}

// Attempt is one try at one step.
type Attempt struct {
	Event    // its start
	Took     time.Duration
	Messages int    // that arrived meanwhile, heartbeats aside
	Error    string // the first, if it failed
}

// Attempts reads them from the trace.
func (r *Result) Attempts() (attempts []Attempt) {
	messages := 0
	for _, e := range r.Trace {
		switch {
		case e.Kind == StepEvent:
			attempts, messages = append(attempts, Attempt{Event: e}), 0
		case e.Kind == MessageEvent:
			messages++
		case slices.Contains([]EventKind{SuccessEvent, ErrorEvent}, e.Kind) && e.Actor == "":
			last := &attempts[len(attempts)-1]
			if last.Took, last.Messages = e.At-last.At, messages; last.Error == "" {
				last.Error = e.Text
			}
		}
	}
	return attempts
}
