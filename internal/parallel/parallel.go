// Package parallel spreads the loops of kernels over the processor's cores.
package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A helper that runs out of work looks for more for this long before it exits.
// Waking a thread takes tens of microseconds, which is as long as a small
// kernel, and a model's kernels come back to back.
const linger = 100 * time.Microsecond

// Pool is a bounded set of helpers. It has no goroutine while idle, so it needs
// no closing. Loops may run on it concurrently, and may nest.
type Pool struct {
	threads int
	helpers atomic.Int32         // running or lingering
	offered atomic.Pointer[loop] // the newest loop that could use help
}

// NewPool returns a pool that runs a loop on at most this many threads, the caller's included.
func NewPool(threads int) *Pool { return &Pool{threads: max(threads, 1)} }

// Threads returns the most threads that work on one loop.
func (p *Pool) Threads() int { return p.threads }

// For calls body for each i below n, and returns when all calls have. Calls that
// overlap have different values of worker, all below Threads. If one panics the
// rest are skipped, and For panics with the same value.
func (p *Pool) For(n int, body func(worker, i int)) {
	if n <= 1 || p.threads == 1 {
		for i := range n {
			body(0, i)
		}
		return
	}
	l := &loop{shares: make([]share, min(n, p.threads)), body: body, done: make(chan struct{})}
	for i := range l.shares {
		l.shares[i].next.Store(int64(i * n / len(l.shares)))
		l.shares[i].end = int64((i + 1) * n / len(l.shares))
	}
	l.unfinished.Store(int64(n))
	p.offered.Store(l)
	p.recruit(min(n, p.threads) - 1)
	l.work(0)
	p.offered.CompareAndSwap(l, nil)
	l.wait()
	if value := l.panicked.Load(); value != nil {
		panic(*value)
	}
}

func (p *Pool) recruit(wanted int) {
	for have := p.helpers.Load(); int(have) < wanted; have = p.helpers.Load() {
		if p.helpers.CompareAndSwap(have, have+1) {
			go p.help()
		}
	}
}

func (p *Pool) help() {
	defer p.helpers.Add(-1)
	var last *loop
	fresh := func() bool {
		l := p.offered.Load()
		if l == nil || l == last {
			return false
		}
		last = l
		return true
	}
	for spinUntil(fresh) {
		if worker := int(last.joined.Add(1)); worker < p.threads {
			last.work(worker)
		}
	}
}

// spinUntil reports whether ready came true within the lingering time.
func spinUntil(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < linger; runtime.Gosched() {
		for range 256 {
			if ready() {
				return true
			}
		}
	}
	return false
}

type loop struct {
	shares     []share
	body       func(worker, i int)
	unfinished atomic.Int64
	joined     atomic.Int32
	panicked   atomic.Pointer[any]
	done       chan struct{}
}

// share is the consecutive calls that one worker starts with. A model's next loop then
// tends to give it the same part of a tensor, which is still in its core's cache.
type share struct {
	next atomic.Int64
	end  int64
	_    [48]byte // fills a cache line
}

// work does the worker's own share, and then helps with the others.
func (l *loop) work(worker int) {
	for turn := range l.shares {
		s := &l.shares[(worker+turn)%len(l.shares)]
		for i := s.next.Add(1) - 1; i < s.end; i = s.next.Add(1) - 1 {
			l.call(worker, int(i))
		}
	}
}

func (l *loop) call(worker, i int) {
	defer func() {
		if value := recover(); value != nil {
			l.panicked.CompareAndSwap(nil, new(value))
		}
		if l.unfinished.Add(-1) == 0 {
			close(l.done)
		}
	}()
	if l.panicked.Load() == nil {
		l.body(worker, i)
	}
}

func (l *loop) wait() {
	if !spinUntil(func() bool { return l.unfinished.Load() == 0 }) {
		<-l.done
	}
}
