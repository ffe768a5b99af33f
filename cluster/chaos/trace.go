package chaos

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// EventKind is a kind of [Event].
type EventKind string

// The kinds of event.
const (
	StepEvent     EventKind = "step"     // one begins
	SuccessEvent  EventKind = "success"  // of a step
	ProgressEvent EventKind = "progress" // the first step to succeed after a failure, within a supervised run or a repeated step
	ErrorEvent    EventKind = "error"    // of a step, or of a workload between steps
	MessageEvent  EventKind = "message"  // one arrives. Heartbeats are left out
	KernelEvent   EventKind = "kernel"   // one starts
	FaultEvent    EventKind = "fault"    // one fires
	HealEvent     EventKind = "heal"     // a lasting fault ends
	FailureEvent  EventKind = "failure"  // an actor fails
	StopEvent     EventKind = "stop"     // a step's supervisor has stopped its tree
)

// Event is something that happened in a run.
type Event struct {
	At    time.Duration // since the run began
	Task  string
	Kind  EventKind
	Actor string // that failed or stopped
	Text  string

	From    string        // a message's sender
	Transit time.Duration // how long it was on its way. On a real network, only how long faults held it
}

// maxEvents is how long a trace can be. Past it, messages and kernels are left out.
const maxEvents = 1 << 20

// note adds an event to the trace, if one is being kept.
func (in *injector) note(event func() Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.IsTracing {
		return
	}
	e := event()
	switch {
	case e.isFailure() || e.Kind == ErrorEvent:
		in.isFailing = true
	case e.Kind == ProgressEvent && !in.isFailing:
		return
	case e.isSuccess():
		in.isFailing = false
	}
	if len(in.trace) < maxEvents || e.Kind != MessageEvent && e.Kind != KernelEvent && len(in.trace) < 2*maxEvents {
		e.At = in.now()
		in.trace = append(in.trace, e)
	}
}

func (in *injector) endTrace() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.IsTracing = false
}

func (f *Fault) event(kind EventKind, s firing) Event {
	return Event{Kind: kind, Task: cmp.Or(s.Task, f.To, f.From, client), Text: f.String()}
}

// isFailure leaves out an actor that is cancelled, as when a model closes.
func (e Event) isFailure() bool {
	return e.Kind == FailureEvent && !strings.HasPrefix(e.Text, errs.CodeName(codes.Canceled))
}

func (e Event) isSuccess() bool { return e.Kind == SuccessEvent || e.Kind == ProgressEvent }

// what says all of the event but its time, task and kind.
func (e Event) what() string {
	switch {
	case e.From != "":
		return "from " + e.From + ": " + e.Text
	case e.Actor != "" && e.Text != "":
		return e.Actor + ": " + e.Text
	}
	return e.Actor + e.Text
}

// String returns the event as one line.
func (e Event) String() string {
	return fmt.Sprintf("%14.6f ms  %-10s %-8s %s", e.At.Seconds()*1e3, e.Task, e.Kind, wording.Printable(e.what()))
}

// WriteTrace writes the trace, an event a line. A simulated scenario always gives the same bytes.
func (r *Result) WriteTrace(w io.Writer) error {
	lines := bufio.NewWriter(w)
	for _, e := range r.Trace {
		fmt.Fprintln(lines, e)
	}
	return lines.Flush()
}
