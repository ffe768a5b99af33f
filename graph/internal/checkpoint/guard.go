package checkpoint

import (
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Guard holds reading and writing to a step's memory budget, and ends them with [op.ErrAborted]
// when it is aborted. The zero value does neither.
type Guard struct {
	Pool    *tensor.Pool
	Aborted *atomic.Bool
}

// pollPeriod is how many small items are handled between polls.
const pollPeriod = 1 << 12

func (g Guard) poll() error {
	if g.Aborted != nil && g.Aborted.Load() {
		return op.ErrAborted
	}
	return nil
}

// take calls allocate if the budget has room for n items of a size.
func (g Guard) take(n, size int, allocate func()) error {
	if g.Pool == nil {
		allocate()
		return nil
	}
	return g.Pool.Take(n, size, allocate)
}

func (g Guard) reserve(n, size int) error { return g.take(n, size, func() {}) }
