package sparse

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// layoutOps lay a sparse tensor's values out anew.
func layoutOps() []op.Op {
	return []op.Op{{
		Signature: "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T) -> (dense: T) " +
			"{validate_indices: bool = true, Tindices: int32|int64}",
		Shape:  kernelutil.ShapeFromInput(1),
		Kernel: toDense,
		Cost:   func(inputs []*tensor.Tensor) int { return 4*kernelutil.Linear(inputs) + fillCost(inputs[1]) },
	}, {
		Signature: "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64) -> (output_indices: int64, output_shape: int64)",
		Shape: func(in *op.Inference) error {
			rank := in.Inputs[2].Shape.Dim(0)
			return kernelutil.SetShapes(in, tensor.Ranked(in.Inputs[0].Shape.Dim(0), rank), tensor.Ranked(rank))
		},
		Kernel: kernelutil.Plain(reshape), Cost: kernelutil.PerElement(8),
	}, {
		Signature: "SparseReorder(input_indices: int64, input_values: T, input_shape: int64) -> (output_indices: int64, output_values: T)",
		Shape:     func(in *op.Inference) error { return kernelutil.SetShapes(in, in.Inputs[0].Shape, in.Inputs[1].Shape) },
		Kernel:    kernelutil.Plain(reorder), Cost: kernelutil.PerElement(10),
	}}
}

// fillCost is the cost of filling a tensor of the given sizes, which may be invalid.
func fillCost(sizes *tensor.Tensor) int {
	if sizes.Size() > tensor.MaxRank {
		return 0
	}
	elements := 1.0
	for _, size := range kernelutil.Ints(sizes) {
		elements = min(elements*math.Abs(float64(size)), tensor.MaxBytes)
	}
	return int(elements)
}

// offsetsOf returns where each of count rows of coordinates lies in a tensor of this shape.
func offsetsOf(c *op.Context, coordinates []int64, count int, shape tensor.Shape) ([]int64, error) {
	offsets := kernelutil.TempSlice[int64](c, count)
	for i := range offsets {
		c.Poll()
		at, offset := coordinates[i*len(shape):][:len(shape)], int64(0)
		for axis, size := range shape {
			if uint64(at[axis]) >= uint64(size) {
				return nil, errs.Invalid("index %d is %v, which is outside shape %v", i, at, shape)
			}
			offset = offset*int64(size) + at[axis]
		}
		offsets[i] = offset
	}
	return offsets, nil
}

func toDense(n *op.Node) (op.Kernel, error) {
	mustAscend := n.Bool("validate_indices")
	return func(c *op.Context) error {
		indices, sizes, values, fallback := c.Inputs[0], c.Inputs[1], c.Inputs[2], c.Inputs[3]
		if err := cmp.Or(kernelutil.CheckRank(sizes, 1, "output_shape"), kernelutil.CheckPerAxis(sizes, "output_shape"), kernelutil.CheckRank(fallback, 0, "default_value")); err != nil {
			return err
		}
		asMatrix := slices.Concat(indices.Shape(), []int{1, 1})
		count, shape := asMatrix[0], tensor.Shape(kernelutil.Ints(sizes))
		switch {
		case indices.Rank() > 2 || asMatrix[1] != len(shape):
			return errs.Invalid("sparse_indices must have a row of %d coordinates for each value, but have shape %v", len(shape), indices.Shape())
		case values.Rank() != 0 && !values.Shape().Equal(tensor.Shape{count}):
			return errs.Invalid("sparse_values must be a scalar or a vector of %d, but have shape %v", count, values.Shape())
		}
		dense := outputFilled(c, 0, shape, fallback)
		offsets, err := offsetsOf(c, kernelutil.WideIndices(c, indices), count, shape)
		if err != nil {
			return err
		}
		for i := 1; mustAscend && i < count; i++ {
			if offsets[i] <= offsets[i-1] {
				return errs.Invalid("index %d is repeated or out of order; SparseReorder sorts the indices", i)
			}
		}
		if values.Rank() == 1 {
			place(c, dense, values, offsets)
			return nil
		}
		for _, offset := range offsets {
			kernelutil.CopyElements(c, dense, int(offset), values, 0, 1)
		}
		return nil
	}, nil
}

// reshape doesn't check the indices against the shape. Nor does TensorFlow.
func reshape(c *op.Context) error {
	indices := c.Inputs[0]
	if err := cmp.Or(kernelutil.CheckRank(indices, 2, "input_indices"), kernelutil.CheckRank(c.Inputs[1], 1, "input_shape"), kernelutil.CheckRank(c.Inputs[2], 1, "new_shape"),
		kernelutil.CheckPerAxis(c.Inputs[1], "input_shape"), kernelutil.CheckPerAxis(c.Inputs[2], "new_shape")); err != nil {
		return err
	}
	from, to := tensor.Shape(kernelutil.Ints(c.Inputs[1])), tensor.Shape(kernelutil.Ints(c.Inputs[2]))
	count := indices.Shape()[0]
	if indices.Shape()[1] != len(from) || count > 0 && from.Size() == 0 {
		return errs.Invalid("input_indices of shape %v can't be those of a tensor of shape %v", indices.Shape(), from)
	}
	if err := complete(to, from); err != nil {
		return err
	}
	if err := kernelutil.IntOutput(c, 1, tensor.Int64, tensor.Shape{len(to)}, to...); err != nil || to.Equal(from) {
		c.SetOutput(0, indices)
		return err
	}
	old, moved := tensor.MustData[int64](indices), op.Output[int64](c, 0, tensor.Shape{count, len(to)})
	if len(to) == 0 {
		return nil
	}
	return c.Parallel(count, len(from)+4*len(to), func(first, end int) {
		for i := first; i < end; i++ {
			var offset int64
			for axis, size := range from {
				offset = offset*int64(size) + old[i*len(from)+axis]
			}
			at := moved[i*len(to):]
			for axis := len(to) - 1; axis > 0; axis-- {
				at[axis], offset = offset%int64(to[axis]), offset/int64(to[axis])
			}
			at[0] = offset
		}
	})
}

// complete replaces a -1 in shape so that it has as many elements as from, and checks that it has.
func complete(shape, from tensor.Shape) error {
	known, open := slices.Clone(shape), slices.Index(shape, -1)
	if open >= 0 {
		known[open] = 1
	}
	if err := cmp.Or(from.Check(), known.Check()); err != nil {
		return err
	}
	switch size := known.Size(); {
	case open >= 0 && size > 0 && from.Size()%size == 0:
		shape[open] = from.Size() / size
	case open >= 0 || size != from.Size():
		return errs.Invalid("a sparse tensor of shape %v can't take shape %v", from, shape)
	}
	return nil
}
