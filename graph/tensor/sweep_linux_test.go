package tensor

import (
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// Linux gives zeros for a page that was discarded, which shows what a sweep has done.
func TestASweepDiscardsTheIdleBlocksAndNoOthers(t *testing.T) {
	var pool Pool
	get := func() (*Tensor, []byte) {
		value, err := pool.Get(Uint8, Shape{1 << 20})
		expect.OK(t, err)
		fill(value.Bytes(), 7)
		return value, value.Bytes()
	}
	reused, _ := get()
	reused.Release()
	held, heldBytes := get() // Most often the same block, which is then watched while it is in use.
	idle, idleBytes := get()
	sweeper := idle.block.freeList.sweeper
	idle.Release()
	for range sweepsToIdle {
		sweeper.sweep()
	}
	expect.Equal(t, "a byte of the idle block", idleBytes[1<<19], 0)
	expect.Equal(t, "the least byte of the held block", slices.Min(heldBytes), 7)
	expect.Equal(t, "the idle block can be taken again", idle.block.refs.Load(), 0)
	held.Release()
}
