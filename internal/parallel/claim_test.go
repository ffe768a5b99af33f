package parallel

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tensortroupe/troupe/internal/sched"
)

// simulated is a pool whose steps take simulated time.
type simulated struct {
	*sched.Simulation
	*testing.T
	pool    *Pool
	started []string
}

func simulate(t *testing.T, threads int) *simulated {
	s := &simulated{Simulation: sched.NewSimulation(1), T: t, pool: NewPool(threads)}
	t.Cleanup(func() {
		if s.End(); s.pool.held.Load() != 0 || s.pool.waiting.Load() != 0 {
			t.Errorf("%d threads are still held, and %d steps wait", s.pool.held.Load(), s.pool.waiting.Load())
		}
	})
	return s
}

// step begins one that runs so many kernels of 100 ms. It is late if it doesn't start within a time, unless that is 0.
func (s *simulated) step(name string, q *Queue, kernels int, within time.Duration) *Claim {
	c, startBy := s.pool.NewClaim(q, s.Simulation), time.Time{}
	if within > 0 {
		startBy = s.Now().Add(within)
	}
	c.Begin(startBy)
	s.Go(func() {
		if !c.Acquire() {
			return
		}
		defer c.Release()
		s.started = append(s.started, name)
		for i := 0; i < kernels && c.Yield(); i++ {
			s.Sleep(100 * time.Millisecond)
		}
	})
	s.Sleep(time.Millisecond)
	return c
}

func (s *simulated) expectAfter(d time.Duration, want ...string) {
	s.Helper()
	if s.Sleep(d); !slices.Equal(s.started, want) {
		s.Errorf("these have started: %q, want %q", s.started, want)
	}
}

func TestStepsOfOneKindRunInOrderOnNoMoreThanTheThreads(t *testing.T) {
	s, q := simulate(t, 2), new(Queue)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		s.step(name, q, 10, 0)
	}
	s.expectAfter(900*time.Millisecond, "a", "b")
	s.expectAfter(time.Second, "a", "b", "c", "d")
	s.expectAfter(2*time.Second, "a", "b", "c", "d", "e")
}

func TestKindsOfStepTakeTurns(t *testing.T) {
	s, burst, other := simulate(t, 1), new(Queue), new(Queue)
	for _, name := range []string{"a", "b", "c"} {
		s.step(name, burst, 1, 0)
	}
	s.step("other", other, 1, 0)
	s.expectAfter(time.Second, "a", "b", "other", "c")
}

func TestALongStepYieldsToOtherKindsButNotToItsOwn(t *testing.T) {
	s, long, other := simulate(t, 1), new(Queue), new(Queue)
	s.step("first", long, 20, 0)
	s.step("second", long, 1, 0)
	s.step("other", other, 1, 0)
	s.expectAfter(200*time.Millisecond, "first")
	s.expectAfter(time.Second, "first", "other")
	s.expectAfter(2*time.Second, "first", "other", "second")
}

func TestLateStepsRunOnlyWhenNoOtherWaitsAndNewestFirst(t *testing.T) {
	s, q := simulate(t, 1), new(Queue)
	s.step("running", q, 1, 0)
	s.step("late", q, 1, 10*time.Millisecond)
	s.step("late too", q, 1, 10*time.Millisecond)
	s.step("on time", q, 1, time.Second)
	s.expectAfter(time.Second, "running", "on time", "late too", "late")
}

func TestACancelledStepLeavesTheQueueAndAnAbandonedOneItsThread(t *testing.T) {
	s, q := simulate(t, 1), new(Queue)
	stuck := s.step("stuck", q, 10, 0)
	s.step("cancelled", q, 1, 0).Cancel()
	s.step("next", q, 1, 0)
	s.expectAfter(100*time.Millisecond, "stuck")
	stuck.Abandon()
	s.expectAfter(time.Millisecond, "stuck", "next")
	s.Sleep(time.Second)
}

func TestThePoolFollowsItsCountButAStepKeepsItsOwn(t *testing.T) {
	var count atomic.Int32
	count.Store(1)
	pool := NewFollowingPool(func() int { return int(count.Load()) })
	first, second := pool.NewClaim(new(Queue), sched.System{}), pool.NewClaim(new(Queue), sched.System{})
	first.Acquire()
	if second.TryAcquire() {
		t.Fatal("one thread was taken twice")
	}
	count.Store(3)
	second.Acquire()
	second.Release()
	second.Begin(time.Time{})
	if first.Threads() != 1 || second.Threads() != 3 {
		t.Errorf("the running step has %d threads and the next %d, want 1 and 3", first.Threads(), second.Threads())
	}
}

func TestALoopHasHelpersOnlyOnThreadsThatNoStepHolds(t *testing.T) {
	pool := NewPool(2)
	mine, other := pool.NewClaim(new(Queue), sched.System{}), pool.NewClaim(new(Queue), sched.System{})
	mine.Acquire()
	other.Acquire()
	var isReleased atomic.Bool
	helped := make(chan struct{}, 1000)
	mine.For(1000, func(worker, i int) {
		switch {
		case worker > 0 && !isReleased.Load():
			t.Error("a helper ran while steps held every thread")
		case worker > 0:
			helped <- struct{}{}
		case i == 100:
			isReleased.Store(true)
			other.Release()
		case i == 101:
			<-helped
		}
	})
}
