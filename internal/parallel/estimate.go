package parallel

import (
	"sync/atomic"
	"time"
)

// Estimate is how long some kind of work takes once it has started. From that follows
// when it is too late to start it. The zero value is unknown, and it is safe for concurrent use.
type Estimate struct{ nanoseconds atomic.Int64 }

// Get returns the estimate, or 0.
func (e *Estimate) Get() time.Duration { return time.Duration(e.nanoseconds.Load()) }

// Observe rises at once and falls slowly, since work that starts too late is all wasted.
func (e *Estimate) Observe(took time.Duration) {
	estimate := e.Get()
	e.nanoseconds.Store(int64(max(took, estimate-(estimate-took)/8)))
}

// StartBy returns the last good time to start. However poor the estimate, work may wait for a quarter of its time.
func (e *Estimate) StartBy(now, deadline time.Time) time.Time {
	estimate, left := e.Get(), deadline.Sub(now)
	return deadline.Add(-min(estimate+estimate/4, left-left/4))
}
