package actors

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

// These are how callers and workers, which may wait, meet actors, which may not.

var errClosed = errs.New(codes.Canceled, "the model, or its runtime, is closed")

// promise is a result that is settled once, and that anyone can await. The zero value is unsettled.
type promise[T any] struct {
	value T
	err   error

	isSettled atomic.Bool // after which the result never changes
	mu        sync.Mutex
	callbacks []func()
}

// settle reports whether it was the first to.
func (p *promise[T]) settle(value T, err error) bool {
	p.mu.Lock()
	if p.isSettled.Load() {
		p.mu.Unlock()
		return false
	}
	callbacks := p.callbacks
	p.value, p.err, p.callbacks = value, err, nil
	p.isSettled.Store(true)
	p.mu.Unlock()
	for _, callback := range callbacks {
		callback()
	}
	return true
}

// then calls back when the promise is settled, which may be at once.
func (p *promise[T]) then(callback func()) {
	p.mu.Lock()
	later := !p.isSettled.Load()
	if later {
		p.callbacks = append(p.callbacks, callback)
	}
	p.mu.Unlock()
	if !later {
		callback()
	}
}

// await waits for a promise, unless ctx ends or the actor that would settle it is gone first.
func await[T any](ctx context.Context, t *Task, p *promise[T], gone <-chan struct{}) (none T, err error) {
	if !p.isSettled.Load() {
		settled := make(chan struct{})
		p.then(func() { close(settled) })
		if got, err := t.scheduler.Wait(ctx, settled, gone); err != nil {
			return none, err
		} else if !got {
			return none, errClosed
		}
	}
	return p.value, p.err
}

// latch acts once, when all that was added to it is done.
type latch struct {
	pending atomic.Int64 // less one, for its owner
	open    func()
}

func (l *latch) add() { l.pending.Add(1) }

func (l *latch) done() {
	if l.pending.Add(-1) == -1 {
		l.open()
	}
}

// lender lets a goroutine take on the work that its own message causes, so that small work never changes thread.
type lender[Work any] struct {
	mu        sync.Mutex
	available bool
	offered   *Work
}

// during makes the caller available while it does something, and returns any work that it was offered.
func (l *lender[Work]) during(action func()) *Work {
	l.swap(true)
	action()
	return l.swap(false)
}

func (l *lender[Work]) swap(available bool) *Work {
	l.mu.Lock()
	defer l.mu.Unlock()
	offered := l.offered
	l.available, l.offered = available, nil
	return offered
}

// offer reports whether the lender, which may be nil, will do the work.
func (l *lender[Work]) offer(work *Work) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.available
	if taken {
		l.available, l.offered = false, work
	}
	return taken
}
