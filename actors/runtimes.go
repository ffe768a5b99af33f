package actors

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// runTimes estimates how long a program's steps go on once one task has given them a thread. From
// that follows when it is too late for the task to start one. The program's trees share it.
type runTimes struct {
	bySize [bits.UintSize + 1]runTime
}

// runTime is the estimate for feeds of about one size, or zero.
type runTime struct{ nanoseconds atomic.Int64 }

func (r *runTimes) of(feeds []*tensor.Tensor) *runTime {
	elements := 0
	for _, feed := range feeds {
		elements += feed.Size()
	}
	return &r.bySize[bits.Len(uint(elements))]
}

// observe rises at once and falls slowly, since a step that starts too late wastes all its work.
func (r *runTime) observe(took time.Duration) {
	estimate := time.Duration(r.nanoseconds.Load())
	r.nanoseconds.Store(int64(max(took, estimate-(estimate-took)/8)))
}

func (r *runTime) isKnown() bool { return r.nanoseconds.Load() > 0 }

// startBy returns the last good time to start a step. However poor the estimate, a step may wait for a quarter of its time.
func (r *runTime) startBy(now, deadline time.Time) time.Time {
	estimate, left := time.Duration(r.nanoseconds.Load()), deadline.Sub(now)
	return deadline.Add(-min(estimate+estimate/4, left-left/4))
}
