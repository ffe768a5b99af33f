package sched

import (
	"container/heap"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tensortroupe/troupe/internal/subnormal"
)

// Process is a [Scheduler] within a [Simulation].
type Process struct {
	simulation   *Simulation
	startsWithin time.Duration
	watchers     []*watcher
	isFrozen     bool
	held         []*event // that came due while it was frozen
}

// watcher is an action that waits for a condition.
type watcher struct {
	ready func() bool
	act   func()
}

// Now implements [Scheduler].
func (p *Process) Now() time.Time { return time.Unix(0, 0).Add(p.simulation.now) }

// Random implements [Scheduler], though anyone with the seed can guess it.
func (p *Process) Random() uint64 { return p.simulation.random.Uint64() }

// Threads implements [Scheduler].
func (p *Process) Threads() int { return 1 }

// Go implements [Scheduler].
func (p *Process) Go(f func()) { p.Spawn(f) }

// After implements [Scheduler].
func (p *Process) After(d time.Duration, f func()) func() {
	e := &event{at: p.simulation.now + max(d, 0), rank: p.Random(), owner: p, run: f}
	heap.Push(&p.simulation.events, e)
	return func() { e.run = nil }
}

// OnDone implements [Scheduler].
func (p *Process) OnDone(ctx context.Context, f func()) func() bool {
	w := &watcher{func() bool { return ctx.Err() != nil }, f}
	p.watchers = append(p.watchers, w)
	return func() bool {
		before := len(p.watchers)
		p.watchers = slices.DeleteFunc(p.watchers, func(other *watcher) bool { return other == w })
		return len(p.watchers) < before
	}
}

// Spawn runs a function that may wait, as a caller's goroutine would. The channel is closed when it returns.
func (p *Process) Spawn(f func()) <-chan struct{} {
	finished := make(chan struct{})
	const scales = 12 // Most start at once, and a few lose a race with the network.
	p.After(p.startsWithin>>(p.Random()%scales), func() {
		c := p.simulation.idleCoroutine()
		c.job = func() {
			defer close(finished)
			f()
		}
		p.resume(c)
	})
	return finished
}

// resume runs a coroutine until it waits, or its job is done.
func (p *Process) resume(c *coroutine) {
	s := p.simulation
	s.running = c
	until, _ := c.next()
	s.running = nil
	switch {
	case until != nil:
		p.watchers = append(p.watchers, &watcher{until, func() { p.resume(c) }})
	case s.isOver:
		c.stop()
	default:
		s.idle = append(s.idle, c)
	}
}

// Wait implements [Scheduler].
func (p *Process) Wait(ctx context.Context, wanted, otherwise <-chan struct{}) (got bool, err error) {
	defer subnormal.Suspend().Restore()
	s := p.simulation
	isOver := func() bool {
		if got = got || received(wanted); got || received(otherwise) {
			return true
		}
		if err = ctx.Err(); err == nil && s.isOver {
			err = ErrStalled
		}
		return err != nil
	}
	if s.running == nil {
		if stalled := s.drive(isOver); stalled != nil {
			return false, stalled
		}
	} else if !isOver() {
		s.running.suspend(isOver)
	}
	return got, err
}

// Freeze stops the process, as SIGSTOP would.
func (p *Process) Freeze() { p.isFrozen = true }

// Thaw lets the process go on, with all that came due meanwhile in its order.
func (p *Process) Thaw() {
	for i, e := range p.held {
		e.at, e.rank = p.simulation.now, uint64(i)
		heap.Push(&p.simulation.events, e)
	}
	p.isFrozen, p.held = false, nil
	p.After(0, func() {}) // A wait may have ended just before the freeze.
}

// wakeOne ends a wait that is over, and reports whether there was one.
func (p *Process) wakeOne() bool {
	i := slices.IndexFunc(p.watchers, func(w *watcher) bool { return w.ready() })
	if i < 0 || p.isFrozen {
		return false
	}
	w := p.watchers[i]
	p.watchers = slices.Delete(p.watchers, i, i+1)
	w.act()
	return true
}

// coroutine runs spawned functions, one after another. Growing a new stack for each would take an eighth of a simulation's time.
type coroutine struct {
	job     func()
	next    func() (until func() bool, _ bool) // runs the job until it waits, or to its end, when until is nil
	suspend func(until func() bool) bool
	stop    func()
}

func (s *Simulation) idleCoroutine() *coroutine {
	if last := len(s.idle) - 1; last >= 0 {
		c := s.idle[last]
		s.idle = s.idle[:last]
		return c
	}
	c := new(coroutine)
	c.next, c.stop = iter.Pull(func(yield func(func() bool) bool) {
		c.suspend = yield
		for c.job(); yield(nil); {
			c.job()
		}
	})
	return c
}
