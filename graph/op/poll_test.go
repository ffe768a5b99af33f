package op_test

import (
	"errors"
	"testing"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestChunksCoverARangeAndEndTheKernelAtAnAbort(t *testing.T) {
	var ranges [][2]int
	c := newContext(1)
	err := c.Call(func(c *op.Context) error {
		for range 2 {
			for first, end := range c.Chunks(5, op.ChunkCost/2) {
				ranges = append(ranges, [2]int{first, end})
				c.Aborted.Store(len(ranges) == 4)
			}
		}
		return nil
	}, nil, nil)
	expect.Equal(t, "aborted", errors.Is(err, op.ErrAborted), true)
	expect.Equal(t, "ranges", ranges, [][2]int{{0, 2}, {2, 4}, {4, 5}, {0, 2}})
}
