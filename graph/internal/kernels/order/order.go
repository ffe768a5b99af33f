// Package order holds the ops that compare elements to find their places: the
// extremes along an axis, the largest few, and positions in sorted lists.
package order

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go here, and an error from the first product.
var path, _ = simd.Chosen()

// call is the arguments of a routine. Most find the first largest element in each of some rows or columns.
type call struct {
	x                      unsafe.Pointer
	found                  *int32
	flip                   uint64 // The bits to invert, so that one routine serves both directions and both signednesses.
	count, length, rowSize int
}

// Ops returns the family's ops.
func Ops() []op.Op {
	return append(kernelutil.MergeRows(slices.Concat(
		rows[int8](), rows[int16](), rows[int32](), rows[int64](),
		rows[uint8](), rows[uint16](), rows[uint32](), rows[uint64](),
		rows[float32](), rows[float64](),
		extremes(tensor.Bool, (*tensor.Tensor).Bytes),
	)), inTopKOps()...)
}

func rows[T kernelutil.Real]() []kernelutil.Row {
	return slices.Concat(extremes(tensor.DTypeOf[T](), tensor.MustData[T]), topKs[T](), searches[T]())
}

// usualRank sizes the buffers that spare a kernel an allocation. Higher ranks spill to the heap.
const usualRank = 8

// checkPositions returns an error unless a type of output can hold every position up to last.
func checkPositions(dtype tensor.DType, last int) error {
	limit := math.MaxInt
	switch dtype {
	case tensor.Int16:
		limit = math.MaxInt16
	case tensor.Uint16:
		limit = math.MaxUint16
	case tensor.Int32:
		limit = math.MaxInt32
	}
	if last > limit {
		return errs.Invalid("positions up to %d don't fit in %v", last, dtype)
	}
	return nil
}

var narrow = vector.FindCast(tensor.Int64, tensor.Int32)

// outputPositions sets an output from positions, which kernels work out as int64.
func outputPositions(c *op.Context, i int, dtype tensor.DType, positions *tensor.Tensor) {
	switch dtype {
	case tensor.Int16:
		outputNarrowed[int16](c, i, positions)
	case tensor.Uint16:
		outputNarrowed[uint16](c, i, positions)
	case tensor.Int32:
		out, wide := op.Output[int32](c, i, positions.Shape()), tensor.MustData[int64](positions)
		for first, end := range c.Chunks(len(out), 1) {
			vector.Unary(narrow, out[first:end], wide[first:end])
		}
	default:
		c.SetOutput(i, positions)
	}
}

func outputNarrowed[T kernelutil.Integer](c *op.Context, i int, positions *tensor.Tensor) {
	out, wide := op.Output[T](c, i, positions.Shape()), tensor.MustData[int64](positions)
	for first, end := range c.Chunks(len(out), 1) {
		for j := first; j < end; j++ {
			out[j] = T(wide[j])
		}
	}
}
