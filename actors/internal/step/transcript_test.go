package step

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// wires joins a leader, L, to two followers, A and B, with no actor. Frames wait until a script delivers them.
// It plays the supervisor's part: an abort or a proxy's failure fails the tree, whose children then stop at once.
type wires struct {
	out      strings.Builder
	now      time.Time
	layout   *layout
	losses   lease.Losses
	request  request
	leader   *leader
	trees    map[string]*endpoint
	inFlight []flight
	lastTree uint64
}

type endpoint struct {
	protocol
	*progress
	hasFailed, isGone bool
}

type flight struct {
	from, to string
	frame    network.Frame
	byProxy  bool
}

var followerNames = []string{"A", "B"}

func newWires() *wires {
	w := &wires{now: time.Unix(1, 0), layout: &layout{local: &taskParts{task: device.Task("L", 0), parts: make([]compile.Part, 1)}}}
	w.layout.Addresses = map[device.Name]string{}
	for _, name := range followerNames {
		w.layout.remote = append(w.layout.remote, &taskParts{task: device.Task(name, 0)})
		w.layout.Addresses[device.Task(name, 0)] = name + ":1"
	}
	return w
}

func (w *wires) clock() time.Time { return w.now }

// do runs one line of a script.
func (w *wires) do(t *testing.T, words []string) {
	e, argument := w.trees[words[0]], words[len(words)-1]
	switch verb := words[min(1, len(words)-1)]; {
	case words[0] == "grow":
		w.lastTree++
		w.leader = newLeader(address{tree: w.lastTree}, w.layout, &w.request, w.clock)
		w.leader.losses, w.trees = &w.losses, map[string]*endpoint{"L": {protocol: w.leader, progress: &w.leader.progress}}
	case words[0] == "deliver":
		w.deliver()
	case words[0] == "lose":
		w.inFlight = slices.DeleteFunc(w.inFlight, func(f flight) bool { return f.from == argument || f.to == argument })
	case words[0] == "wait":
		w.now = w.now.Add(duration(t, argument))
	case verb == "linked":
		e.linked(slices.Index(followerNames, argument))
	case verb == "link-lost":
		w.fail("L", errs.New(codes.Unavailable, "%s was lost", argument))
		e.linkLost(slices.Index(followerNames, argument))
	case verb == "ready":
		e.localReady(&wire.Ready{ContextIncarnation: uint64(argument[0] - '0'), TaskIncarnation: uint64(argument[0] - '0')})
	case verb == "called":
		if w.request.deadline = (time.Time{}); argument != verb {
			w.request.deadline = w.now.Add(duration(t, argument))
		}
		w.leader.called()
	case verb == "done":
		e.localDone(nil, duration(t, argument), 0)
	case verb == "fails":
		w.fail(words[0], errs.Invalid("%s", strings.Join(words[2:], " ")))
	case verb == "drops": // what its proxies had not passed on when they were stopped
		w.inFlight = slices.DeleteFunc(w.inFlight, func(f flight) bool { return f.from == words[0] && f.byProxy })
	case verb == "deadline":
		w.fail("L", context.DeadlineExceeded)
	case verb == "gives-up":
		w.leader.giveUp()
	case verb == "drained":
		e.drained(errs.New(codes.Unavailable, "%s is closing", words[0]))
	default:
		t.Fatalf("%q is no event", words)
	}
	w.perform()
}

func duration(t *testing.T, text string) time.Duration {
	d, err := time.ParseDuration(text)
	expect.OK(t, err)
	return d
}

func (w *wires) deliver() {
	for ; len(w.inFlight) > 0; w.perform() {
		f := w.inFlight[0]
		switch w.inFlight = w.inFlight[1:]; {
		case f.frame.GetOpen() != nil:
			tree := newFollower(w.leader.address, 0, w.clock)
			w.trees[f.to] = &endpoint{protocol: tree, progress: &tree.progress}
		case w.trees[f.to] != nil && !w.trees[f.to].isGone:
			w.trees[f.to].received(max(slices.Index(followerNames, f.from), leaderTask), f.frame)
		}
	}
}

func (w *wires) fail(name string, cause error) {
	if e := w.trees[name]; !e.hasFailed {
		e.hasFailed = true
		fmt.Fprintf(&w.out, "%s aborts: %v\n", name, cause)
		e.failed(errs.From(cause))
		e.childrenGone()
	}
}

func (w *wires) perform() {
	for _, name := range slices.Sorted(maps.Keys(w.trees)) {
		e := w.trees[name]
		for i := 0; i < len(e.actions); i++ { //nolint:intrange // The slice grows.
			switch a := e.actions[i]; a.kind {
			case send, sendDirect:
				f := flight{name, "L", a.frame, a.kind == send}
				if name == "L" {
					f.to = followerNames[a.task]
				}
				w.inFlight = append(w.inFlight, f)
				fmt.Fprintf(&w.out, "%s -> %s: %s\n", f.from, f.to, strings.Join(strings.Fields(f.frame.String()), " "))
			case failProxy, abort:
				w.fail(name, a.cause)
			case start:
				fmt.Fprintf(&w.out, "%s starts step %d\n", name, e.number)
			case answer:
				fmt.Fprintln(&w.out, "the caller gets its results")
			case stop:
				if !e.isGone {
					e.isGone = true
					e.ended(nil, 0)
				}
			case finish:
				fmt.Fprintf(&w.out, "the caller gets: %v\n", w.request.cause)
			}
		}
		e.actions = nil
	}
}

// The flag -rewrite records the transcripts again.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWires()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			w.out.Reset()
			for line := range strings.Lines(d.Input) {
				w.do(t, strings.Fields(line))
			}
			return w.out.String()
		})
	})
}
