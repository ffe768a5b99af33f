package parallel

import (
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe/internal/subnormal"
)

// A helper that runs out of work looks for more for this long before it exits.
// Waking a thread takes tens of microseconds, which is as long as a small
// kernel, and a model's kernels come back to back.
const linger = 100 * time.Microsecond

// For calls body for each i below n, and returns when all calls have. Calls that overlap have different
// values of worker, all below Threads. If one panics the rest are skipped, and For panics with the same value.
// Loops may run concurrently, and may nest.
func (p *Pool) For(n int, body func(worker, i int)) { p.run(p.Threads(), n, body) }

func (p *Pool) run(threads, n int, body func(worker, i int)) {
	if n <= 1 || threads == 1 {
		for i := range n {
			body(0, i)
			p.pause()
		}
		return
	}
	l := p.open(min(n, threads), n, body)
	p.offer(l)
	p.work(l, 0)
	p.offered.CompareAndSwap(l, nil)
	l.wait()
	panicked := l.panicked.Load()
	if p.leave(l); panicked != nil {
		panic(*panicked)
	}
}

// open returns a loop with the caller in it.
func (p *Pool) open(workers, n int, body func(worker, i int)) *loop {
	l, ok := p.spare.Get().(*loop)
	if !ok || cap(l.shares) < workers {
		l = &loop{shares: make([]share, max(workers, p.Threads())), done: make(chan struct{}, 1)}
	}
	l.shares, l.body, l.flushes = l.shares[:workers], body, subnormal.Flushing()
	for i := range l.shares {
		l.shares[i].next.Store(int64(i * n / workers))
		l.shares[i].end = int64((i + 1) * n / workers)
	}
	l.unfinished.Store(int64(n))
	l.present.Store(1)
	return l
}

// enter fails for a loop that everyone has left. One that has been opened again will do as well as the one that was offered.
func (l *loop) enter() bool {
	for present := l.present.Load(); present > 0; present = l.present.Load() {
		if l.present.CompareAndSwap(present, present+1) {
			return true
		}
	}
	return false
}

func (p *Pool) leave(l *loop) {
	if l.present.Add(-1) > 0 || l.panicked.Load() != nil {
		return
	}
	select {
	case <-l.done:
	default:
	}
	l.body = nil
	p.spare.Put(l)
}

// offer starts as many helpers as the loop can use and the steps leave threads for.
func (p *Pool) offer(l *loop) {
	p.offered.Store(l)
	for have := p.helpers.Load(); int(have) < len(l.shares)-1 && p.unused() > 0; have = p.helpers.Load() {
		if p.helpers.CompareAndSwap(have, have+1) {
			go p.help()
		}
	}
}

func (p *Pool) help() {
	defer p.helpers.Add(-1)
	for spinUntil(func() bool { return p.offered.Load() != nil || p.unused() < 0 }) && p.unused() >= 0 {
		l := p.offered.Load()
		if l == nil || !l.enter() {
			continue
		}
		for worker := 1; worker < len(l.shares); worker++ {
			if s := &l.shares[worker]; s.isTaken.CompareAndSwap(false, true) {
				p.work(l, worker)
				s.isTaken.Store(false)
				break
			}
		}
		p.offered.CompareAndSwap(l, nil) // It has no calls left to give, or no room.
		p.leave(l)
	}
}

// spinUntil reports whether ready came true within the lingering time.
// It looks before it reads the clock, since a busy machine can take all that time from it.
func spinUntil(ready func() bool) bool {
	for start := time.Now(); ; subnormal.Yield() {
		for range 1024 {
			if ready() {
				return true
			}
		}
		if time.Since(start) >= linger {
			return false
		}
	}
}

type loop struct {
	shares     []share
	body       func(worker, i int)
	flushes    bool // subnormals, as its caller does
	unfinished atomic.Int64
	present    atomic.Int32 // the caller and the helpers, now
	panicked   atomic.Pointer[any]
	done       chan struct{} // gets a value if a helper is the last to finish
}

// share is the consecutive calls that one worker starts with. A model's next loop then
// tends to give it the same part of a tensor, which is still in its core's cache.
type share struct {
	next    atomic.Int64
	end     int64
	isTaken atomic.Bool // by a helper
	_       [44]byte    // fills a cache line
}

// work does the worker's own share, and then helps with the others. Between calls, a
// helper leaves if a step has claimed its thread, and the caller takes on threads that have come free.
func (p *Pool) work(l *loop, worker int) {
	if l.flushes {
		defer subnormal.Flush().Restore()
	}
	var calls int64
	defer func() {
		if calls > 0 && l.unfinished.Add(-calls) == 0 && worker > 0 {
			l.done <- struct{}{}
		}
	}()
	for turn := range l.shares {
		s := &l.shares[(worker+turn)%len(l.shares)]
		for s.next.Load() < s.end { // Only reading another's share leaves it in that core's cache.
			switch unused := p.unused(); {
			case unused < 0 && worker > 0:
				return
			case unused > 0 && worker == 0 && int(p.helpers.Load()) < len(l.shares)-1:
				p.offer(l)
			}
			if i := s.next.Add(1) - 1; i < s.end {
				calls++
				l.call(worker, int(i))
				p.pause()
			}
		}
	}
}

func (l *loop) call(worker, i int) {
	defer func() {
		if value := recover(); value != nil {
			l.panicked.CompareAndSwap(nil, new(value))
		}
	}()
	if l.panicked.Load() == nil {
		l.body(worker, i)
	}
}

// wait sleeps only after it has seen calls unfinished. Those are a helper's, so done will get its value.
func (l *loop) wait() {
	if !spinUntil(func() bool { return l.unfinished.Load() == 0 }) {
		defer subnormal.Suspend().Restore()
		<-l.done
	}
}
