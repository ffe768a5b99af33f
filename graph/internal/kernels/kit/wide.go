package kit

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// WideIndices returns the elements of a tensor of indices. They last until the
// kernel returns, and it must not change them.
func WideIndices(c *op.Context, t *tensor.Tensor) []int64 {
	if t.DType() == tensor.Int64 {
		return tensor.MustData[int64](t)
	}
	return AppendInts(TempSlice[int64](c, t.Size())[:0], t)
}

// CheckIndices returns an error unless every index is in [0, limit). The error calls them what.
func CheckIndices(indices []int64, limit int, what string) error {
	for i, index := range indices {
		if index < 0 || index >= int64(limit) {
			return BadIndex(what, i, index, limit)
		}
	}
	return nil
}

// BadIndex returns the error for element i of some indices, which is not in [0, limit).
func BadIndex(what string, i int, index int64, limit int) error {
	return errs.Invalid("%s[%d] is %d, which is not in [0, %d)", what, i, index, limit)
}
