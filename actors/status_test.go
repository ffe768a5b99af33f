package actors_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/status"
)

func statusOf(t *testing.T, task *actors.Task) *status.Task {
	t.Helper()
	s, err := task.Status(t.Context())
	expect.OK(t, err)
	return s
}

// kindsIn writes a tree as nested lists.
func kindsIn(a status.Actor) string {
	var children []string
	for _, child := range a.Children {
		children = append(children, kindsIn(child))
	}
	if children == nil {
		return a.Kind
	}
	return a.Kind + "(" + strings.Join(children, " ") + ")"
}

func TestAStatusShowsAStuckStepAndWhatItWaitsFor(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	p := w.program(w.chain("Increment", 0, 1))
	w.expectStep(p, 0, 2)
	expect.Equal(t, "steps in progress", statusOf(t, w.workers[1]).Steps, []status.Step{})

	w.lose = func(_ string, frame network.Frame) bool { return frame.GetValue() != nil }
	stuck := w.Spawn(func() { _, _ = runStep(w.within(100*time.Millisecond), p, 0) })
	w.Sleep(20 * latency)
	leader, follower := statusOf(t, w.client), statusOf(t, w.workers[1])
	step := follower.Steps[0]
	expect.Equal(t, "the step", step, status.Step{
		ID: leader.Steps[0].ID, State: "running", Coordinator: leader.Name, Devices: []string{worker(1) + "/device:CPU:0"},
		WaitingFor: []status.Wait{{Key: step.WaitingFor[0].Key, From: worker(0) + "/device:CPU:0", To: worker(1) + "/device:CPU:0"}},
	})
	expect.Contains(t, step.WaitingFor[0].Key, "edge_")
	expect.Equal(t, "the tree", kindsIn(follower.Tree), "task(peer context(program(step(proxy partition(key)))) peer device(resources))")
	expect.Equal(t, "the counts", follower.Counts, status.Counts{Actors: 11, Keys: 1, Peers: 2, Steps: 1, StepsBegun: 2, Failures: map[string]uint64{}})
	expect.Equal(t, "the client's first peer", leader.Peers[0], status.Peer{Task: worker(0), Address: address(0), Dialled: true, State: "up"})

	w.join(stuck)
	failure := statusOf(t, w.client).Failures[0]
	expect.Equal(t, "the failure", []string{failure.What, failure.Step, failure.Cause.Code}, []string{"step", step.ID, "DEADLINE_EXCEEDED"})
	expect.Equal(t, "steps begun, with their tree gone", statusOf(t, w.workers[1]).Counts.StepsBegun, 2)
}

func TestAStatusIsBoundedButCountsEverything(t *testing.T) {
	w := newWorld(t, 1, 1, failing, increment).eager(eager.Options{})
	var handles []*eager.Handle
	for range 300 {
		handles = append(handles, w.put(1, worker(0)))
	}
	for range 40 {
		_, err := w.Run(t.Context(), eager.Op{Name: "Fail"}, handles[0])
		expect.Error(t, err, codes.DataLoss)
	}
	b := w.builder()
	long := b.Op("Fail", b.Placeholder("x", tensor.Int32)).On(worker(0)).Named(strings.Repeat("n", 1<<20))
	b.Op("Increment", long).On(worker(0)).Named("y")
	_, err := runStep(t.Context(), w.program(b), 0)
	expect.Error(t, err, codes.DataLoss)
	w.Sleep(time.Second)

	s := statusOf(t, w.workers[0])
	expect.Equal(t, "handles counted and listed", []int{s.Counts.Handles, len(s.Handles)}, []int{300, 128})
	expect.Equal(t, "a handle", s.Handles[0], status.Handle{ID: s.Handles[0].ID, State: "ready", Type: "int32[]", Bytes: 4})
	expect.Equal(t, "handles left out of the tree", s.Tree.Children[1].Omitted, 300-32)
	expect.Equal(t, "failures counted", s.Counts.Failures, map[string]uint64{"DATA_LOSS": 41})
	expect.Equal(t, "failures listed", len(s.Failures), 32)
	expect.Equal(t, "the latest two", []string{s.Failures[0].What, s.Failures[1].What}, []string{"step", "op"})
	text, err := json.Marshal(s)
	expect.OK(t, err)
	expect.Equal(t, "whether it is small", len(text) < 32<<10, true)
	for _, h := range handles {
		h.Release()
	}
}

func TestASurveyEndsWhileActorsStop(t *testing.T) {
	w := alone(t, failing)
	p := w.program(w.chain("Fail", 0))
	go func() {
		for range 300 { // Each makes a tree, and stops it.
			_, _ = runStep(t.Context(), p, 0)
		}
		w.client.Close()
	}()
	var err error
	for begun := uint64(0); err == nil; {
		var s *status.Task
		if s, err = w.client.Status(t.Context()); err == nil {
			expect.Equal(t, "whether the count of steps fell", s.Counts.StepsBegun < begun, false)
			begun = s.Counts.StepsBegun
		}
	}
	expect.Error(t, err, codes.Unavailable, "is closing")
	w.client.Close()
	_, err = w.client.Status(t.Context())
	expect.Error(t, err, codes.Unavailable, "is closing")
}
