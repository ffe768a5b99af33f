package link

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// wires joins a dialler, D, to the end that accepted it, A, with no actor. Frames wait until a script delivers them.
type wires struct {
	out      strings.Builder
	ends     map[string]*protocol
	inFlight map[string][]*wire.Frame // by receiver
}

var otherEnd = map[string]string{"D": "A", "A": "D"}

func newWires() *wires {
	end := func(job string) *protocol {
		return &protocol{own: &wire.Hello{Protocol: wire.Protocol, Task: device.Task(job, 0).String()}, connect: 10 * time.Second, silence: 2 * time.Second}
	}
	w := &wires{ends: map[string]*protocol{"D": end("D"), "A": end("A")}, inFlight: map[string][]*wire.Frame{}}
	w.ends["D"].address, w.ends["D"].expected = "A:1", device.Task("A", 0)
	return w
}

// do runs one line of a script: an end's name, and what happens to it.
func (w *wires) do(t *testing.T, name, verb string) {
	timers := map[string]timer{"connect-timer": connectTimer, "redial-timer": redialTimer, "heartbeat-timer": heartbeatTimer}
	switch p := w.ends[name]; verb {
	case "starts":
		p.started()
	case "connect-timer", "redial-timer", "heartbeat-timer":
		p.fired(timers[verb], 0, false)
	case "is-refused":
		w.inFlight["A"] = nil
		p.disconnected(p.attempt, errors.New("connection refused"))
	case "sends":
		w.transmit(name, &wire.Frame{Body: &wire.Frame_Abort{Abort: &wire.Abort{}}})
	case "misses-one":
		w.inFlight[name] = w.inFlight[name][1:]
	case "gets-all-twice":
		w.inFlight[name] = append(w.inFlight[name], w.inFlight[name]...)
	case "is-another-task":
		p.own.Task = device.Task("B", 0).String()
	case "reads":
		for _, frame := range w.inFlight[name] {
			p.received(frame)
		}
		w.inFlight[name] = nil
	default:
		t.Fatalf("%q is no event", verb)
	}
	w.perform(name)
}

func (w *wires) transmit(name string, f *wire.Frame) {
	w.ends[name].lanes.stamp(network.Frame{Frame: f})
	w.inFlight[otherEnd[name]] = append(w.inFlight[otherEnd[name]], f)
	fmt.Fprintf(&w.out, "%s -> %s: %s\n", name, otherEnd[name], strings.Join(strings.Fields(f.String()), " "))
}

func (w *wires) perform(name string) {
	p := w.ends[name]
	for _, a := range p.actions {
		switch a.kind {
		case dial:
			fmt.Fprintln(&w.out, name, "dials")
		case transmit:
			w.transmit(name, a.frame)
		case deliver:
			fmt.Fprintln(&w.out, name, "delivers a frame")
		case announce:
			fmt.Fprintln(&w.out, name, "is up")
		case setTimer:
			fmt.Fprintln(&w.out, name, "sets its", []string{"connect", "redial", "heartbeat"}[a.timer], "timer to", a.after)
		case fail:
			fmt.Fprintf(&w.out, "%s fails with %s: %v\n", name, errs.CodeName(a.cause.Code), a.cause)
		}
	}
	p.actions = nil
}

// The flag -rewrite records the transcripts again.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWires()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			w.out.Reset()
			for line := range strings.Lines(d.Input) {
				name, verb, _ := strings.Cut(strings.TrimSpace(line), " ")
				w.do(t, name, verb)
			}
			return w.out.String()
		})
	})
}
