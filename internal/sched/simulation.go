package sched

import (
	"container/heap"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"time"
)

// ErrStalled ends a simulated wait that nothing else was going to end.
var ErrStalled = errors.New("the simulation stalled: what was waited for never happened")

// patience is the most simulated time that a wait can take. Heartbeats would keep one going for ever.
const patience = 10 * time.Minute

// Simulation is a [Scheduler] that runs everything on the goroutine that waits,
// on a clock that jumps to the next event. Events of one instant run in an order
// that the seed decides. It is not safe for concurrent use: see [Simulation.Spawn].
type Simulation struct {
	random   *rand.Rand
	now      time.Duration
	events   events
	watchers []*watcher
	suspend  func(until func() bool) // nil unless a spawned function is running
}

// watcher is an action that waits for a condition.
type watcher struct {
	ready func() bool
	act   func()
}

// NewSimulation returns a simulation with nothing to do.
func NewSimulation(seed uint64) *Simulation {
	return &Simulation{random: rand.New(rand.NewPCG(seed, 0))}
}

// Now implements [Scheduler].
func (s *Simulation) Now() time.Time { return time.Unix(0, 0).Add(s.now) }

// Random implements [Scheduler], though anyone with the seed can guess it.
func (s *Simulation) Random() uint64 { return s.random.Uint64() }

// Threads implements [Scheduler].
func (s *Simulation) Threads() int { return 1 }

// Go implements [Scheduler].
func (s *Simulation) Go(f func()) { s.Spawn(f) }

// After implements [Scheduler].
func (s *Simulation) After(d time.Duration, f func()) func() {
	e := &event{at: s.now + d, rank: s.random.Uint64(), run: f}
	heap.Push(&s.events, e)
	return func() { e.run = nil }
}

// OnDone implements [Scheduler].
func (s *Simulation) OnDone(ctx context.Context, f func()) func() bool {
	w := &watcher{func() bool { return ctx.Err() != nil }, f}
	s.watchers = append(s.watchers, w)
	return func() bool {
		before := len(s.watchers)
		s.watchers = slices.DeleteFunc(s.watchers, func(other *watcher) bool { return other == w })
		return len(s.watchers) < before
	}
}

// Spawn runs a function that may wait, as a caller's goroutine would. The channel is closed when it returns.
func (s *Simulation) Spawn(f func()) <-chan struct{} {
	finished := make(chan struct{})
	var next func() (func() bool, bool)
	start := func(yield func(func() bool) bool) {
		defer close(finished)
		var suspend func(func() bool)
		suspend = func(until func() bool) {
			yield(until)
			s.suspend = suspend
		}
		s.suspend = suspend
		f()
	}
	var resume func()
	resume = func() {
		until, waiting := next()
		s.suspend = nil
		if waiting {
			s.watchers = append(s.watchers, &watcher{until, resume})
		}
	}
	s.After(0, func() {
		next, _ = iter.Pull(start)
		resume()
	})
	return finished
}

// Wait implements [Scheduler].
func (s *Simulation) Wait(ctx context.Context, wanted, otherwise <-chan struct{}) (got bool, err error) {
	deadline := s.now + patience
	over := func() bool {
		if got = got || received(wanted); got || received(otherwise) {
			return true
		}
		if err = ctx.Err(); err == nil && s.now > deadline {
			err = ErrStalled
		}
		return err != nil
	}
	if s.suspend != nil {
		if !over() {
			s.suspend(over)
		}
		return got, err
	}
	for !over() {
		if !s.step() {
			return false, ErrStalled
		}
	}
	return got, err
}

// Sleep lets simulated time pass.
func (s *Simulation) Sleep(d time.Duration) {
	passed := make(chan struct{})
	s.After(d, func() { close(passed) })
	_, _ = s.Wait(context.Background(), passed, nil) // The timer ends it.
}

// step does the next thing, and reports whether there was one.
func (s *Simulation) step() bool {
	if i := slices.IndexFunc(s.watchers, func(w *watcher) bool { return w.ready() }); i >= 0 {
		w := s.watchers[i]
		s.watchers = slices.Delete(s.watchers, i, i+1)
		w.act()
		return true
	}
	for len(s.events) > 0 {
		if e := heap.Pop(&s.events).(*event); e.run != nil {
			s.now = e.at
			e.run()
			return true
		}
	}
	return false
}

type event struct {
	at   time.Duration
	rank uint64
	run  func() // nil if cancelled
}

type events []*event

func (q events) Len() int      { return len(q) }
func (q events) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q events) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].rank < q[j].rank
}
func (q *events) Push(e any) { *q = append(*q, e.(*event)) }
func (q *events) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
