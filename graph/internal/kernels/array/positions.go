package array

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// positionOps work out where elements are, rather than move them.
func positionOps() []op.Op {
	return []op.Op{{
		Signature: "Where(input: T) -> (index: int64) {T: type = bool}",
		Shape:     inferWhere, Cost: kernelutil.Linear,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Bool: where(markBytes),
			tensor.Int8: where(markBytes), tensor.Uint8: where(markBytes),
			tensor.Int16: where(markNonzero[uint16]), tensor.Uint16: where(markNonzero[uint16]),
			tensor.Int32: where(markNonzero[uint32]), tensor.Uint32: where(markNonzero[uint32]),
			tensor.Int64: where(markNonzero[uint64]), tensor.Uint64: where(markNonzero[uint64]),
			tensor.Float32: where(markNonzero[float32]), tensor.Complex64: where(markNonzero[complex64]),
			tensor.Float64: where(markNonzero[float64]), tensor.Complex128: where(markNonzero[complex128]),
		}),
	}, {
		Signature: "InvertPermutation(x: T) -> (y: T) {T: int32|int64 = int32}",
		Shape:     op.SameShape, Kernel: kernelutil.Plain(invertPermutation), Cost: kernelutil.PerElement(2),
	}, {
		Signature: "UnravelIndex(indices: Tidx, dims: Tidx) -> (output: Tidx) {Tidx: int32|int64 = int32}",
		Shape:     inferUnravelIndex, Kernel: kernelutil.Plain(unravelIndex), Cost: kernelutil.PerElement(16),
	}}
}

func invertPermutation(c *op.Context) error {
	x := c.Inputs[0]
	order, err := checkedIndices(c, x, x.Size(), "the permutation")
	if err := cmp.Or(kernelutil.CheckRank(x, 1, "the permutation"), err); err != nil {
		return err
	}
	inverse := kernelutil.TempSlice[int64](c, len(order))
	kernelutil.Fill(c, inverse, noRow)
	for i, index := range order {
		c.Poll()
		if inverse[index] != noRow {
			return errs.Invalid("the permutation has %d twice, as elements %d and %d", index, inverse[index], i)
		}
		inverse[index] = int64(i)
	}
	kernelutil.OutputIndices(c, 0, x.DType(), x.Shape(), inverse)
	return nil
}

func unravelIndex(c *op.Context) error {
	indices := c.Inputs[0]
	if indices.Rank() > 1 {
		return errs.Invalid("indices must be a scalar or a vector, but have shape %v", indices.Shape())
	}
	dims, err := readVector(newDims(), c.Inputs[1], "dims")
	if err := cmp.Or(err, tensor.Shape(dims).Check()); err != nil {
		return err
	}
	offsets, err := checkedIndices(c, indices, tensor.Shape(dims).Size(), "indices")
	if err != nil {
		return err
	}
	coordinates := kernelutil.TempSlice[int64](c, len(dims)*len(offsets))
	for i, offset := range offsets {
		c.Poll()
		for axis, size := range slices.Backward(dims) {
			coordinates[axis*len(offsets)+i], offset = offset%int64(size), offset/int64(size)
		}
	}
	kernelutil.OutputIndices(c, 0, indices.DType(), withAxis(make([]int, 0, 2), indices.Shape(), 0, len(dims)), coordinates)
	return nil
}

func inferUnravelIndex(in *op.Inference) error {
	if indices := in.Inputs[0].Shape; indices.HasRank {
		return setShape(in, withAxis(nil, indices.Dims, 0, in.Inputs[1].Shape.Dim(0)), nil)
	}
	return nil
}
