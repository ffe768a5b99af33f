package array

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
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
		Shape:     inferConcat, Kernel: kit.Plain(concat), Cost: copiesInputs,
	}}
}

// join sets the output to the parts, side by side on an axis of its shape.
func join(c *op.Context, shape tensor.Shape, axis int, parts []*tensor.Tensor) error {
	size := shape.Size()
	if shape.Check() == nil {
		for _, part := range parts {
			if part.Size() == size {
				return outputView(c, 0, shape, part, 0)
			}
		}
	}
	output := c.NewOutput(0, parts[0].DType(), shape)
	rows, to := shape[:axis].Size(), 0
	if rows == 1 && copyCost(size, output.DType()) <= op.ChunkCost {
		for _, part := range parts {
			tensor.Copy(output, to, part, 0, part.Size())
			to += part.Size()
		}
		return nil
	}
	for _, part := range parts {
		width := part.Size() / rows
		m := move{to: to, axes: []stride{{rows, width, size / rows}, {width, 1, 1}}}
		if err := m.run(c, output, part); err != nil {
			return err
		}
		to += width
	}
	return nil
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
		axis, err := kit.Axis(given, len(each)+1)
		if err != nil {
			return err
		}
		for i, input := range c.Inputs {
			if !input.Shape().Equal(each) {
				return errs.Invalid("all values must have one shape, but value 0 has %v and value %d has %v", each, i, input.Shape())
			}
		}
		return join(c, withAxis(make([]int, 0, usualRank), each, axis, len(c.Inputs)), axis, c.Inputs)
	}, nil
}

// withAxis returns dims with a new axis of the given size.
func withAxis(room, dims []int, axis, size int) []int {
	return append(append(append(room, dims[:axis]...), size), dims[axis:]...)
}

func inferPack(in *op.Inference) (err error) {
	var each tensor.PartialShape
	for _, input := range in.Inputs {
		if each, err = each.Merge(input.Shape); err != nil {
			return err
		}
	}
	if !each.HasRank {
		return nil
	}
	axis, err := kit.Axis(in.Int("axis"), len(each.Dims)+1)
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

func concat(c *op.Context) error {
	parts, given := c.Inputs[:len(c.Inputs)-1], c.Inputs[len(c.Inputs)-1]
	if err := checkSingle(given, "axis"); err != nil {
		return err
	}
	shape := append(make([]int, 0, usualRank), parts[0].Shape()...)
	axis, err := kit.Axis(readInts(make([]int, 0, 1), given)[0], len(shape))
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
		in.Outputs[0].Shape = tensor.OfRank(rank)
		return nil
	}
	axis, err := kit.Axis(given, rank)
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
