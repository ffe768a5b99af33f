// Package wait is how callers and workers, which may wait, meet actors, which may not.
package wait

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// ErrClosed is the result of waiting for an actor that has stopped.
var ErrClosed = errs.New(codes.Canceled, "the model, or its runtime, is closed")

// Promise is a result that is settled once, and that anyone can await. The zero value is unsettled.
type Promise[T any] struct {
	// These may be read once it is settled, and never change after that.
	Value T
	Err   error

	isSettled atomic.Bool
	mu        sync.Mutex
	callbacks []func()
}

// IsSettled reports whether the result is there.
func (p *Promise[T]) IsSettled() bool { return p.isSettled.Load() }

// Settle reports whether it was the first to.
func (p *Promise[T]) Settle(value T, err error) bool {
	p.mu.Lock()
	if p.IsSettled() {
		p.mu.Unlock()
		return false
	}
	callbacks := p.callbacks
	p.Value, p.Err, p.callbacks = value, err, nil
	p.isSettled.Store(true)
	p.mu.Unlock()
	for _, callback := range callbacks {
		callback()
	}
	return true
}

// Finish is [Promise.Settle] with no value.
func (p *Promise[T]) Finish(err error) bool { return p.Settle(*new(T), err) }

// Then calls back when the promise is settled, which may be at once.
func (p *Promise[T]) Then(callback func()) {
	p.mu.Lock()
	later := !p.IsSettled()
	if later {
		p.callbacks = append(p.callbacks, callback)
	}
	p.mu.Unlock()
	if !later {
		callback()
	}
}

// Await returns the result, unless ctx ends first, or the actor that would settle it is gone first.
func (p *Promise[T]) Await(ctx context.Context, s sched.Scheduler, gone <-chan struct{}) (none T, err error) {
	if !p.IsSettled() {
		settled := make(chan struct{})
		p.Then(func() { close(settled) })
		if got, err := s.Wait(ctx, settled, gone); err != nil {
			return none, err
		} else if !got {
			return none, ErrClosed
		}
	}
	return p.Value, p.Err
}

// Latch calls Open once, when its owner and all that was added to it are done.
type Latch struct {
	Open    func()
	pending atomic.Int64 // less one, for its owner
}

// Add adds one thing to wait for.
func (l *Latch) Add() { l.pending.Add(1) }

// Done removes one.
func (l *Latch) Done() {
	if l.pending.Add(-1) == -1 {
		l.Open()
	}
}

// InlineWorker lets a goroutine take on the work that its own message causes, so that small work never changes thread.
type InlineWorker[Work any] struct {
	offered unsafe.Pointer // nil, &available or a *Work
}

// During makes the caller available while it does something, and returns any work that it was offered.
func (w *InlineWorker[Work]) During(action func()) *Work {
	atomic.StorePointer(&w.offered, unsafe.Pointer(&available))
	action()
	if offered := atomic.SwapPointer(&w.offered, nil); offered != unsafe.Pointer(&available) {
		return (*Work)(offered)
	}
	return nil
}

// Offer reports whether the worker, which may be nil, will do the work.
func (w *InlineWorker[Work]) Offer(work *Work) bool {
	return w != nil && atomic.CompareAndSwapPointer(&w.offered, unsafe.Pointer(&available), unsafe.Pointer(work))
}

// available has an address that no work has.
var available byte
