package indexed

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// worthVectors is the fewest indices that repay a call of a routine.
const worthVectors = 32

var (
	widen    = vector.FindCast(tensor.Int32, tensor.Int64)
	lowest   = vector.FindReduction("Min", tensor.Int64)
	greatest = vector.FindReduction("Max", tensor.Int64)
)

// Widen is [kernelutil.WideIndices], in vectors for the usual type.
func Widen(c *op.Context, t *tensor.Tensor) []int64 {
	if t.DType() != tensor.Int32 || t.Size() < worthVectors {
		return kernelutil.WideIndices(c, t)
	}
	wide, narrow := kernelutil.TempSlice[int64](c, t.Size()), tensor.MustData[int32](t)
	for first, end := range c.Chunks(len(wide), 1) {
		vector.Unary(widen, wide[first:end], narrow[first:end])
	}
	return wide
}

// Check is [kernelutil.CheckIndices], in vectors unless an index is bad.
func Check(c *op.Context, indices []int64, limit int, what string) error {
	if len(indices) >= worthVectors {
		ends, all := kernelutil.TempSlice[int64](c, 2), vector.Matrix(indices, 0, 1, len(indices))
		lowest.Rows(vector.Matrix(ends, 0, 1, 1), all, 1, len(indices))
		greatest.Rows(vector.Matrix(ends[1:], 0, 1, 1), all, 1, len(indices))
		if ends[0] >= 0 && ends[1] < int64(limit) {
			return nil
		}
	}
	return kernelutil.CheckIndices(indices, limit, what)
}
