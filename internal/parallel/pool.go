// Package parallel shares out a task's threads. A step claims one before it does costly work,
// and waits in order if there is none. Threads that no step holds help with the loops of kernels.
package parallel

import (
	"container/heap"
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe/internal/subnormal"
)

// Pool is a number of threads. It has no goroutine while idle, so it needs no closing.
type Pool struct {
	count   func() int
	threads atomic.Int32 // what count last returned
	held    atomic.Int32 // by claims
	helpers atomic.Int32 // running or lingering
	waiting atomic.Int32

	offered atomic.Pointer[loop] // the newest loop that could use help
	spare   sync.Pool            // of loops that everyone has left

	created   time.Time
	lastPause atomic.Int64 // since then

	mu    sync.Mutex // for changes to held and waiting, and for every queue
	turns list.List  // the queues that have waiters, with the next to be served first
	late  Queue      // the waiters that probably can't meet their deadlines, newest first
	lates uint64
}

// NewPool returns a pool of so many threads.
func NewPool(threads int) *Pool { return NewFollowingPool(func() int { return threads }) }

// NewFollowingPool returns a pool that asks for its number of threads again whenever a step first claims one.
func NewFollowingPool(count func() int) *Pool {
	p := &Pool{count: count, created: time.Now()}
	p.recount()
	return p
}

func (p *Pool) recount() {
	if threads := int32(max(p.count(), 1)); threads != p.threads.Load() {
		p.threads.Store(threads)
	}
}

// Threads returns the number of threads.
func (p *Pool) Threads() int { return int(p.threads.Load()) }

// unused returns how many threads neither a step nor a helper has. It is negative if helpers must leave.
// A loop's caller counts as one even if it holds none.
func (p *Pool) unused() int32 { return p.threads.Load() - max(p.held.Load(), 1) - p.helpers.Load() }

func (p *Pool) hasRoom() bool { return p.held.Load() < p.threads.Load() }

// pauseEvery is how long other goroutines wait for a core while kernels have them all. Go alone would make it 10 to 20 ms.
const pauseEvery = time.Millisecond

// pause lets heartbeats, aborts and the host's own goroutines run, now and then.
func (p *Pool) pause() {
	if p.held.Load() == 0 || p.unused() > 0 {
		return
	}
	if now, last := time.Since(p.created), p.lastPause.Load(); now-time.Duration(last) > pauseEvery && p.lastPause.CompareAndSwap(last, int64(now)) {
		subnormal.Yield()
	}
}

// Queue holds the steps of one kind that wait for a thread, oldest first. Queues are served
// in turn, so a burst of one kind doesn't hold up the others. The zero value is empty.
type Queue struct {
	waiters waiters
	length  atomic.Int32
	turn    *list.Element
	steps   atomic.Uint64 // that have begun
}

type waiter struct {
	claim   *Claim
	order   uint64
	granted chan struct{}
	queue   *Queue // nil once it has been granted a thread
	index   int    // in that queue's heap
}

func (p *Pool) enqueue(w *waiter, q *Queue) {
	w.queue = q
	heap.Push(&q.waiters, w)
	p.waiting.Add(1)
	if q.length.Add(1) == 1 && q != &p.late {
		q.turn = p.turns.PushBack(q)
	}
}

func (p *Pool) dequeue(w *waiter) {
	q := w.queue
	heap.Remove(&q.waiters, w.index)
	p.waiting.Add(-1)
	if w.queue = nil; q.length.Add(-1) == 0 && q != &p.late {
		p.turns.Remove(q.turn)
	}
}

// serve grants the free threads to waiters. A late one gets a thread only if no other wants it, so that
// under overload the threads finish some steps in time rather than start every step too late.
func (p *Pool) serve() {
	for p.waiting.Load() > 0 && p.hasRoom() {
		q := &p.late
		if next := p.turns.Front(); next != nil {
			q = next.Value.(*Queue)
		}
		w := q.waiters[0]
		now := w.claim.scheduler.Now()
		p.dequeue(w)
		if q != &p.late && w.claim.isLate(now) {
			p.lates++
			w.order = math.MaxUint64 - p.lates
			p.enqueue(w, &p.late)
			continue
		}
		p.sendToBack(q)
		w.claim.take(now)
		close(w.granted)
	}
}

func (p *Pool) sendToBack(q *Queue) {
	if q != &p.late && q.length.Load() > 0 {
		p.turns.MoveToBack(q.turn)
	}
}

// waiters is a [heap.Interface].
type waiters []*waiter

func (h waiters) Len() int           { return len(h) }
func (h waiters) Less(i, j int) bool { return h[i].order < h[j].order }
func (h waiters) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *waiters) Push(w any) {
	w.(*waiter).index = len(*h)
	*h = append(*h, w.(*waiter))
}

func (h *waiters) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return w
}
