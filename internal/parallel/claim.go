package parallel

import (
	"context"
	"sync"
	"time"

	"github.com/tensortroupe/troupe/internal/sched"
)

// A step keeps its thread for the first of these, and from then on for the second, before it yields to a step of
// another kind. The first is long because steps that take turns all hold their tensors, and all finish late.
const (
	firstTimeSlice = 250 * time.Millisecond
	laterTimeSlice = 10 * time.Millisecond
)

// Claim is the use of a pool by one step after another. The step's workers share it.
//
// A worker must not hold a thread while it waits for anything else. So every worker with a thread makes progress,
// and steps can't deadlock, in whatever order different tasks take them.
type Claim struct {
	pool      *Pool
	queue     *Queue
	scheduler sched.Scheduler
	cancelled chan struct{}
	cancel    sync.Once

	// Set between steps.
	threads int
	order   uint64
	startBy time.Time

	// The pool's lock guards these during a step.
	held       int32
	started    time.Time
	yieldAt    time.Time
	hasYielded bool
	wasWaiting bool
}

// NewClaim returns a claim for the steps of a queue.
func (p *Pool) NewClaim(q *Queue, scheduler sched.Scheduler) *Claim {
	return &Claim{pool: p, queue: q, scheduler: scheduler, threads: p.Threads(), cancelled: make(chan struct{})}
}

// Begin puts a step behind the earlier ones of its queue. If it has had no thread
// by startBy, and that is not zero, it also goes behind every step that is on time.
func (c *Claim) Begin(startBy time.Time) {
	c.threads, c.order, c.startBy = c.pool.Threads(), c.queue.steps.Add(1), startBy
	c.started, c.hasYielded = time.Time{}, false
}

// Started returns when the step first had a thread, or zero. No worker may be in the step.
func (c *Claim) Started() time.Time { return c.started }

// Threads returns the most threads that work on one loop. It doesn't change during a step.
func (c *Claim) Threads() int { return c.threads }

// For is [Pool.For] on those threads.
func (c *Claim) For(n int, body func(worker, i int)) { c.pool.run(c.threads, n, body) }

// Acquire waits for a thread. It returns false, with none, if the claim is cancelled first.
func (c *Claim) Acquire() bool {
	p := c.pool
	p.mu.Lock()
	if c.started.IsZero() {
		p.recount()
		p.serve()
	}
	if c.tryAcquire() {
		p.mu.Unlock()
		return true
	}
	return c.wait(c.enqueue())
}

// TryAcquire takes a thread if one is free.
func (c *Claim) TryAcquire() bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.tryAcquire()
}

// CanAcquire reports whether a thread is free at this moment.
func (c *Claim) CanAcquire() bool { return c.pool.hasRoom() }

// tryAcquire overtakes nobody, since a thread is free only while no step waits.
func (c *Claim) tryAcquire() bool {
	isFree := c.pool.hasRoom()
	if isFree {
		c.take(c.scheduler.Now())
	}
	return isFree
}

func (c *Claim) take(now time.Time) {
	c.held++
	c.pool.held.Add(1)
	if c.started.IsZero() {
		c.started = now
	}
	if c.yieldAt = now.Add(firstTimeSlice); c.hasYielded {
		c.yieldAt = now.Add(laterTimeSlice)
	}
}

func (c *Claim) isLate(now time.Time) bool {
	return c.started.IsZero() && !c.startBy.IsZero() && now.After(c.startBy)
}

func (c *Claim) enqueue() *waiter {
	w := &waiter{claim: c, order: c.order, granted: make(chan struct{})}
	c.pool.enqueue(w, c.queue)
	return w
}

// wait unlocks the pool.
func (c *Claim) wait(w *waiter) bool {
	p := c.pool
	p.mu.Unlock()
	if granted, _ := c.scheduler.Wait(context.Background(), w.granted, c.cancelled); granted {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.queue == nil {
		return true
	}
	p.dequeue(w)
	c.wasWaiting = true
	return false
}

// Release gives back a thread, if the claim still has one.
func (c *Claim) Release() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.release(min(c.held, 1))
}

func (c *Claim) release(threads int32) {
	c.held -= threads
	c.pool.held.Add(-threads)
	c.pool.serve()
}

// Yield is for a worker with a thread to call between kernels, when it has no lock. If its time slice is over and a step of
// another kind is waiting, it gives up its thread and waits for one again, and may then fail as Acquire does.
func (c *Claim) Yield() bool {
	p := c.pool
	if p.pause(); p.waiting.Load() <= c.queue.length.Load() {
		return true
	}
	p.mu.Lock()
	if c.held == 0 || p.turns.Len() == 0 || c.scheduler.Now().Before(c.yieldAt) {
		p.mu.Unlock()
		return true
	}
	c.hasYielded = true
	w := c.enqueue()
	p.sendToBack(c.queue)
	c.release(1)
	return c.wait(w)
}

// Cancel ends the claim's waits, now and later.
func (c *Claim) Cancel() { c.cancel.Do(func() { close(c.cancelled) }) }

// WasWaiting reports whether Cancel ended a wait. No worker may be in the step.
func (c *Claim) WasWaiting() bool { return c.wasWaiting }

// Abandon gives back the threads of workers that may never release them.
func (c *Claim) Abandon() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.release(c.held)
}
