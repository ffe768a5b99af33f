package actors_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

const workTime = 20 * time.Millisecond

// busyWorld has an op, Work, that keeps one of its task's threads for workTime. A simulated task has one thread.
type busyWorld struct {
	*world
	begun             []int32 // the inputs of Work
	running, mostSeen int
}

func newBusyWorld(t *testing.T, workers int) *busyWorld {
	w := new(busyWorld)
	work := intOp("Work", func(x int32) (int32, error) {
		w.begun, w.running = append(w.begun, x), w.running+1
		w.mostSeen = max(w.mostSeen, w.running)
		w.Sleep(workTime)
		w.running--
		return x, nil
	})
	work.Cost = func([]*tensor.Tensor) int { return op.ChunkCost }
	w.world = newWorld(t, 1, workers, work)
	return w
}

// callers runs so many callers at once, and waits for them all.
func (w *world) callers(count int, call func(caller int32)) {
	var finished []<-chan struct{}
	for caller := range int32(count) {
		finished = append(finished, w.Spawn(func() { call(caller) }))
	}
	w.join(finished...)
}

func TestABurstOfStepsTakesTheThreadsInOrder(t *testing.T) {
	w := newBusyWorld(t, 1)
	p := w.program(w.chain("Work", 0))
	w.callers(30, func(caller int32) {
		w.Sleep(time.Duration(caller) * workTime / 3)
		w.expectStep(p, caller, caller)
	})
	expect.Equal(t, "the most kernels at once", w.mostSeen, 1)
	expect.Equal(t, "the steps ran in order", slices.IsSorted(w.begun) && len(w.begun) == 30, true)
}

func TestUnderOverloadTheThreadsGoToStepsThatCanFinish(t *testing.T) {
	for name, tasks := range map[string][]int{"one task": {0}, "two tasks": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			w := newBusyWorld(t, 2)
			p := w.program(w.chain("Work", tasks...))
			w.expectFullUse(func(ctx context.Context) error {
				_, err := runStep(ctx, p, 0)
				return err
			})
		})
	}
}

// expectFullUse has many callers call with a deadline, where each call keeps the scarcest resource for workTime.
func (w *world) expectFullUse(call func(context.Context) error) {
	const limit, span = 10 * workTime, 200 * workTime
	successes, end := 0, w.Now().Add(span)
	w.callers(64, func(int32) {
		for w.Now().Before(end) {
			w.expectTime("a call", 0, limit+workTime+50*time.Millisecond, func() {
				if err := call(w.within(limit)); err == nil {
					successes++
				} else {
					expect.Equal(w.t, "the code of "+err.Error(), errs.Code(err), codes.DeadlineExceeded)
				}
			})
		}
	})
	if possible := int(span / workTime); successes < possible*8/10 {
		w.t.Errorf("%d calls succeeded, of a possible %d", successes, possible)
	}
}

func TestUnderOverloadADeviceRunsTheEagerOpsThatCanFinish(t *testing.T) {
	for _, device := range []string{"", worker(0)} {
		w := newBusyWorld(t, 1)
		e := w.eager(eager.Options{})
		x := e.put(1, device)
		w.expectFullUse(func(ctx context.Context) error {
			_, err := e.Run(ctx, eager.Op{Name: "Work"}, x)
			return err
		})
	}
}

func TestUnderOverloadASlowLinkCarriesTheStepsThatCanFinish(t *testing.T) {
	w := newWorld(t, 1, 2)
	var freeAt time.Time
	usual := w.network.Delay
	w.network.Delay = func(address string, frame network.Frame) time.Duration {
		if !frame.GetBulk() || len(frame.Values) == 0 {
			return usual(address, frame)
		}
		if freeAt.Before(w.Now()) {
			freeAt = w.Now()
		}
		freeAt = freeAt.Add(workTime)
		return freeAt.Sub(w.Now())
	}
	b := w.builder()
	large := b.Op("Fill", b.Const(tensor.Of([]int32{20_000})), b.Placeholder("x", tensor.Int32)).On(worker(0))
	b.Op("Sum", large, b.Const(tensor.Scalar[int32](0))).On(worker(1)).Named("y")
	p := w.program(b)
	w.expectFullUse(func(ctx context.Context) error {
		_, err := runStep(ctx, p, 0)
		return err
	})
}

func TestStepsThatWaitForEachOtherAreAllAdmitted(t *testing.T) {
	const callers = 40
	var w *world
	arrived, allThere := 0, make(chan struct{})
	meet := intOp("Meet", func(x int32) (int32, error) {
		if arrived++; arrived == callers {
			close(allThere)
		}
		_, err := w.Wait(t.Context(), allThere, nil)
		return x, err
	})
	meet.Cost = nil
	w = newWorld(t, 1, 1, meet)
	p := w.program(w.chain("Meet", 0))
	w.callers(callers, func(caller int32) { w.expectStep(p, caller, caller) })
}

func TestAStepThatMissesItsDeadlineInTheQueueSaysSoAndNeverRuns(t *testing.T) {
	w := newBusyWorld(t, 1)
	p := w.program(w.chain("Work", 0))
	w.callers(2, func(caller int32) { w.expectStep(p, caller, caller) }) // Both then have a tree.
	w.begun = nil
	w.callers(2, func(caller int32) {
		if caller == 0 {
			w.expectStep(p, 0, 0)
			return
		}
		w.Sleep(3 * latency)
		_, err := runStep(w.within(workTime/2), p, 1)
		expect.Error(t, err, codes.DeadlineExceeded, "waiting for a free thread on task "+worker(0))
	})
	expect.Equal(t, "the steps that ran", w.begun, []int32{0})
}

func TestStepsThatCrossTasksInOppositeOrdersAllFinish(t *testing.T) {
	w := newBusyWorld(t, 2)
	programs := []*actors.Program{w.program(w.chain("Work", 0, 1, 0, 1)), w.program(w.chain("Work", 1, 0, 1, 0))}
	w.expectTime("twenty steps", 0, 44*workTime, func() { // Each task has 40 kernels, so neither idles while a step waits for the other.
		w.callers(20, func(caller int32) { w.expectStep(programs[caller%2], caller, caller) })
	})
}

func TestABurstOfOneKindOfStepDoesNotHoldUpAnother(t *testing.T) {
	w := newBusyWorld(t, 1)
	crowded, other := w.program(w.chain("Work", 0)), w.program(w.chain("Work", 0))
	w.callers(50, func(caller int32) {
		if caller > 0 {
			w.expectStep(crowded, caller, caller)
			return
		}
		w.Sleep(workTime)
		w.expectTime("the other kind of step", 0, 4*workTime, func() { w.expectStep(other, 0, 0) })
	})
}

func TestACheapStepNeedsNoThread(t *testing.T) {
	w := newBusyWorld(t, 1)
	costly, cheap := w.program(w.chain("Work", 0)), w.program(w.chain("Neg", 0))
	w.expectStep(cheap, 1, -1)
	w.callers(10, func(caller int32) {
		if caller > 0 {
			w.expectStep(costly, caller, caller)
			return
		}
		w.Sleep(workTime)
		w.expectTime("the cheap step", 0, 4*latency, func() { w.expectStep(cheap, 1, -1) })
	})
}

func TestADeadlineDuringSetUpNamesTheTaskThatWasAwaited(t *testing.T) {
	w := newWorld(t, 1, 2)
	p := w.program(w.chain("Neg", 0, 1))
	w.lose = func(to string, frame network.Frame) bool { return to == address(1) && frame.GetOpen() != nil }
	_, err := runStep(w.within(100*time.Millisecond), p, 1)
	expect.Error(t, err, codes.DeadlineExceeded, "waiting for task "+worker(1)+" at "+address(1)+" to set up the step")
}
