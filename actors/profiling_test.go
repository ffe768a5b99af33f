package actors_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAProfilePutsEveryTaskOnOneClock(t *testing.T) {
	var w *world
	slow := intOp("Slow", func(x int32) (int32, error) {
		w.Sleep(10 * latency)
		return x, nil
	})
	slow.Cost = nil
	w = newWorld(t, 1, 2, slow, increment)
	w.Sleep(time.Hour)
	w.stopSecondWorker()
	w.startWorker(1) // Its clock is an hour behind.
	unprofiled := w.program(w.chain("Increment", 0, 1))
	p, err := w.session.Profile(t.Context(), func() {
		w.expectStep(w.program(w.chain("Slow", 0, 1)), 1, 1)
		w.expectStep(unprofiled, 1, 3)
		_, err := w.session.Profile(t.Context(), nil)
		expect.Error(t, err, codes.FailedPrecondition, "already")
	})
	expect.OK(t, err)
	expect.Equal(t, "the costs", p.Ops, []profile.Cost{{Op: "Slow", Calls: 2, Total: 20 * latency}})
	if len(p.Kernels) != 2 || len(p.Transfers) != 3 {
		t.Fatalf("got %+v", p)
	}
	client := "/job:client/replica:0/task:0"
	for i, route := range [][2]string{{client, worker(0)}, {worker(0), worker(1)}, {worker(1), client}} {
		s := p.Transfers[i]
		expect.Equal(t, "a transfer", fmt.Sprintln(s.From, s.To, s.Bytes), fmt.Sprintln(route[0], route[1], 4))
		expect.Equal(t, fmt.Sprint("whether a frame can take ", s.Duration), s.Duration > 0 && s.Duration < 3*latency, true)
		if i < len(p.Kernels) {
			expect.Equal(t, "where and when the kernel ran", fmt.Sprint(p.Kernels[i].Task, p.Kernels[i].Start), fmt.Sprint(s.To, s.Start+s.Duration))
		}
	}

	p, err = w.session.Profile(t.Context(), func() {})
	expect.OK(t, err)
	expect.Equal(t, "the next profile", p, new(profile.Profile))
}

func TestAProfileLacksOnlyALostTask(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	p, err := w.session.Profile(t.Context(), func() {
		w.expectStep(w.program(w.chain("Increment", 0, 1)), 1, 3)
		w.stopSecondWorker()
	})
	expect.Error(t, err, codes.Unavailable, "lacks task "+worker(1))
	expect.Equal(t, "the kernels", fmt.Sprint(len(p.Kernels), p.Kernels[0].Task), fmt.Sprint(1, worker(0)))
}

func TestALongProfileKeepsItsLatestEventsAndAllItsCosts(t *testing.T) {
	w := alone(t, increment, intOp("Last", func(x int32) (int32, error) { return x, nil }))
	p, err := w.session.Profile(t.Context(), func() {
		hundred := w.program(w.chain("Increment", make([]int, 100)...))
		for range 700 {
			_, err := hundred.Run(t.Context(), []*tensor.Tensor{tensor.Scalar[int32](0)}, nil)
			expect.OK(t, err)
		}
		w.expectStep(w.program(w.chain("Last", 0)), 1, 1)
	})
	expect.OK(t, err)
	expect.Equal(t, "kept, dropped and counted", []int{len(p.Kernels), p.Dropped, int(p.Ops[0].Calls + p.Ops[1].Calls)}, []int{65536, 70001 - 65536, 70001})
	expect.Equal(t, "the latest", p.Kernels[len(p.Kernels)-1].Op, "Last")
}
