package array

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// joinOps make one tensor of several.
func joinOps() []op.Op {
	return []op.Op{{
		Signature: "Pack(values: N * T) -> (output: T) {N: int >= 1, axis: int = 0}",
		Shape:     inferPack, Kernel: pack, Cost: copiesInputs,
	}, {
		Signature: "ConcatV2(values: N * T, axis: Tidx) -> (output: T) {N: int >= 2, Tidx: int32|int64 = int32}",
		Shape:     inferConcat, Cost: copiesInputs,
		Kernel: kernelutil.Plain(func(c *op.Context) error { return concat(c, c.Inputs[:len(c.Inputs)-1], c.Inputs[len(c.Inputs)-1]) }),
	}, {
		Signature: "Concat(concat_dim: int32, values: N * T) -> (output: T) {N: int >= 2}",
		Shape: func(in *op.Inference) error {
			return inferWith(in, inferConcat, slices.Concat(in.Inputs[1:], in.Inputs[:1])...)
		},
		Kernel: kernelutil.Plain(func(c *op.Context) error { return concat(c, c.Inputs[1:], c.Inputs[0]) }), Cost: copiesInputs,
	}, {
		Signature: "ConcatOffset(concat_dim: int32, shape: N * shape_type) -> (offset: N * shape_type) {N: int >= 2, shape_type: int32|int64 = int32}",
		Shape:     func(in *op.Inference) error { return inferWith(in, op.SameShape, in.Inputs[1]) },
		Kernel:    kernelutil.Plain(concatOffset), Cost: kernelutil.Free,
	}}
}

// join sets the output to the parts, side by side on an axis of its shape.
func join(c *op.Context, shape tensor.Shape, axis int, parts []*tensor.Tensor) error {
	size := shape.Size()
	for _, part := range parts {
		if part.Size() == size && shape.Check() == nil {
			return outputView(c, 0, shape, part, 0)
		}
	}
	return sideBySide{whole: c.NewOutput(0, parts[0].DType(), shape), rows: shape[:axis].Size()}.run(c, parts)
}

// joinedEntries returns the entries of a vector that is made of parts, or nil if they can't be followed.
func joinedEntries(parts []op.Fact) []int {
	if !slices.ContainsFunc(parts, func(part op.Fact) bool { return part.Ints != nil }) {
		return nil
	}
	var joined []int
	for _, part := range parts {
		values, ok := entries(part)
		if joined = append(joined, values...); !ok || len(joined) > tensor.MaxRank {
			return nil
		}
	}
	return joined
}

func pack(n *op.Node) (op.Kernel, error) {
	given := n.Int("axis")
	return func(c *op.Context) error {
		each := c.Inputs[0].Shape()
		axis, err := kernelutil.Axis(given, len(each)+1)
		if err != nil {
			return err
		}
		for i, input := range c.Inputs {
			if !input.Shape().Equal(each) {
				return errs.Invalid("all values must have one shape, but value 0 has %v and value %d has %v", each, i, input.Shape())
			}
		}
		return join(c, withAxis(newDims(), each, axis, len(c.Inputs)), axis, c.Inputs)
	}, nil
}

// withAxis returns dims with a new axis of the given size.
func withAxis(room, dims []int, axis, size int) []int {
	return append(append(append(room, dims[:axis]...), size), dims[axis:]...)
}

func inferPack(in *op.Inference) error {
	each, err := kernelutil.MergeShapes(tensor.PartialShape{}, in.Inputs)
	if err != nil || !each.HasRank {
		return err
	}
	axis, err := kernelutil.Axis(in.Int("axis"), len(each.Dims)+1)
	if err != nil {
		return err
	}
	in.Outputs[0].Shape = tensor.Ranked(withAxis(nil, each.Dims, axis, len(in.Inputs))...)
	if len(each.Dims) == 0 {
		scalars := slices.Clone(in.Inputs)
		for i := range scalars {
			scalars[i].Shape = each
		}
		in.Outputs[0].Ints = joinedEntries(scalars)
	}
	return nil
}

func concat(c *op.Context, parts []*tensor.Tensor, given *tensor.Tensor) error {
	if err := checkSingle(given, "axis"); err != nil {
		return err
	}
	shape := append(newDims(), parts[0].Shape()...)
	axis, err := kernelutil.Axis(readInts(make([]int, 0, 1), given)[0], len(shape))
	if err != nil {
		return err
	}
	for _, part := range parts[1:] {
		if err := extend(shape, part.Shape(), axis); err != nil {
			return err
		}
	}
	return join(c, shape, axis, parts)
}

// extend changes dims to the shape that results from joining a part to them on an axis.
func extend(dims, part []int, axis int) (err error) {
	if len(part) != len(dims) {
		return errs.Invalid("all values must have one rank, but there are ranks %d and %d", len(dims), len(part))
	}
	for i, size := range part {
		if i == axis {
			continue
		}
		both, ok := mergeSizes(dims[i], size)
		if !ok {
			return errs.Invalid("values joined on axis %d must agree on axis %d, but have sizes %d and %d", axis, i, dims[i], size)
		}
		dims[i] = both
	}
	dims[axis], err = addSizes(dims[axis], part[axis])
	return err
}

func inferConcat(in *op.Inference) error {
	parts := in.Inputs[:len(in.Inputs)-1]
	ranked := slices.IndexFunc(parts, func(part op.Fact) bool { return part.Shape.HasRank })
	if ranked < 0 {
		return nil
	}
	rank := len(parts[ranked].Shape.Dims)
	given, ok := in.Inputs[len(parts)].Int()
	if !ok && rank != 1 {
		return kernelutil.SetShapes(in, tensor.OfRank(rank))
	}
	axis, err := kernelutil.Axis(given, rank)
	if err != nil {
		return err
	}
	dims := tensor.OfRank(rank).Dims
	dims[axis] = 0
	for i := range parts {
		part, err := in.InputOfRank(i, rank)
		if err != nil {
			return err
		}
		if err := extend(dims, part.Dims, axis); err != nil {
			return err
		}
	}
	in.Outputs[0].Shape = tensor.Ranked(dims...)
	if rank == 1 {
		in.Outputs[0].Ints = joinedEntries(parts)
	}
	return nil
}

// concatOffset gives the coordinates at which each part starts in the joined tensor.
func concatOffset(c *op.Context) error {
	shapes := c.Inputs[1:]
	joined, err := readVector(newDims(), shapes[0], "each shape")
	if err != nil {
		return err
	}
	axis, err := kernelutil.AxisIn(c.Inputs[0], len(joined), "concat_dim")
	if err != nil {
		return err
	}
	joined[axis] = 0
	offset := append(newDims(), joined...)
	clear(offset)
	for i, shape := range shapes {
		part, err := readVector(newDims(), shape, "each shape")
		if err != nil {
			return err
		}
		offset[axis] = joined[axis]
		if err := cmp.Or(tensor.Shape(part).Check(), extend(joined, part, axis)); err != nil {
			return err
		}
		if err := kernelutil.IntOutput(c, i, shape.DType(), shape.Shape(), offset...); err != nil {
			return err
		}
	}
	return nil
}
