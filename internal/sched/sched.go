// Package sched is the seam between the actors and time, goroutines and chance.
// Behind it stands either the system or a simulation on one thread.
package sched

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"runtime"
	"time"

	"github.com/tensortroupe/troupe/internal/subnormal"
)

// Scheduler decides when things happen.
type Scheduler interface {
	Now() time.Time
	// Go runs f apart from its caller.
	Go(f func())
	// After runs f later, unless cancel is called first.
	After(d time.Duration, f func()) (cancel func())
	// OnDone is [context.AfterFunc].
	OnDone(ctx context.Context, f func()) (stop func() bool)
	// Wait receives from wanted and returns true, or else returns false when
	// otherwise is closed, or an error when ctx ends.
	Wait(ctx context.Context, wanted, otherwise <-chan struct{}) (bool, error)
	// Random returns a number that a stranger can't guess.
	Random() uint64
	// Threads returns how many things can run at once.
	Threads() int
}

// Sleep waits for some time, or until ctx ends.
func Sleep(ctx context.Context, s Scheduler, d time.Duration) {
	passed := make(chan struct{})
	defer s.After(d, func() { close(passed) })()
	_, _ = s.Wait(ctx, passed, nil) // The caller has the context too.
}

// OnCollected calls f once object is garbage. A simulation never does, since it would not happen again in a replay.
func OnCollected[T any](s Scheduler, object *T, f func()) runtime.Cleanup {
	if _, isSystem := s.(System); !isSystem {
		return runtime.Cleanup{}
	}
	return runtime.AddCleanup(object, func(f func()) { f() }, f)
}

// System is the real scheduler.
type System struct{}

// Now implements [Scheduler].
func (System) Now() time.Time { return time.Now() }

// Go implements [Scheduler].
func (System) Go(f func()) { go f() }

// After implements [Scheduler].
func (System) After(d time.Duration, f func()) func() {
	timer := time.AfterFunc(d, f)
	return func() { timer.Stop() }
}

// OnDone implements [Scheduler].
func (System) OnDone(ctx context.Context, f func()) func() bool { return context.AfterFunc(ctx, f) }

// Wait implements [Scheduler].
func (System) Wait(ctx context.Context, wanted, otherwise <-chan struct{}) (bool, error) {
	if received(wanted) {
		return true, nil
	}
	defer subnormal.Suspend().Restore()
	select {
	case <-wanted:
		return true, nil
	case <-otherwise:
		return received(wanted), nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func received(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Random implements [Scheduler].
func (System) Random() uint64 {
	var bytes [8]byte
	rand.Read(bytes[:])
	return binary.LittleEndian.Uint64(bytes[:])
}

// Threads implements [Scheduler].
func (System) Threads() int { return runtime.GOMAXPROCS(0) }

// Slot holds the scheduler of a public type, which embeds it under an unexported name. Only this module can then reach it.
type Slot struct{ scheduler Scheduler }

func (s *Slot) slot() *Slot { return s }

type holder interface{ slot() *Slot }

// Set fills a holder's [Slot].
func Set(h holder, s Scheduler) { h.slot().scheduler = s }

// Of returns the scheduler in a holder's [Slot], which is [System] unless it has been set.
func Of(h holder) Scheduler { return cmp.Or[Scheduler](h.slot().scheduler, System{}) }
