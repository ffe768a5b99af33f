package kernelutil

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
	wide := TempSlice[int64](c, t.Size())
	if !WorthSharing(len(wide), 1) {
		return AppendInts(wide[:0], t)
	}
	for first, end := range c.Chunks(len(wide), 1) {
		AppendInts(wide[first:first], Part(t, first, end))
	}
	return wide
}

// Part returns a view of a tensor's elements from first to end-1, as a vector. Like a slice expression, it panics out of range.
func Part(t *tensor.Tensor, first, end int) *tensor.Tensor {
	part, err := t.View(first, tensor.Shape{end - first})
	if err != nil {
		panic(err)
	}
	return part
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

// OutputIndices sets an output of type int32 or int64 to indices that fit in it.
func OutputIndices(c *op.Context, i int, dtype tensor.DType, shape tensor.Shape, indices []int64) {
	if dtype == tensor.Int64 {
		Copy(c, op.Output[int64](c, i, shape), indices)
		return
	}
	narrow := op.Output[int32](c, i, shape)
	for j, index := range indices {
		c.Poll()
		narrow[j] = int32(index)
	}
}
