package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// axisSet says which axes are reduced.
type axisSet [tensor.MaxRank]bool

// add marks axes of a tensor of this rank, which may count from the end.
func (s *axisSet) add(axes []int, rank int) error {
	for _, given := range axes {
		axis, err := kernelutil.Axis(given, rank)
		if err != nil {
			return err
		}
		if s[axis] {
			return errs.Invalid("axis %d is listed twice", axis)
		}
		s[axis] = true
	}
	return nil
}

// appendShape appends what the reduction leaves of a shape.
func (s *axisSet) appendShape(shape tensor.Shape, dims []int, keepDims bool) tensor.Shape {
	for axis, size := range dims {
		if !s[axis] {
			shape = append(shape, size)
		} else if keepDims {
			shape = append(shape, 1)
		}
	}
	return shape
}

func inferReduction(in *op.Inference) error {
	input, axes, keepDims := in.Inputs[0].Shape, in.Inputs[1], in.Bool("keep_dims")
	rank := len(input.Dims)
	if !input.HasRank || rank > tensor.MaxRank {
		return nil
	}
	indices, counted := axes.Shape.Full()
	switch {
	case axes.Ints != nil && !slices.Contains(axes.Ints, op.UnknownInt):
		var reduced axisSet
		if err := reduced.add(axes.Ints, rank); err != nil {
			return err
		}
		in.Outputs[0].Shape = tensor.Ranked(reduced.appendShape(nil, input.Dims, keepDims)...)
	case keepDims:
		in.Outputs[0].Shape = input.Relax(tensor.Ranked(slices.Repeat([]int{1}, rank)...))
	case counted && indices.Check() == nil && indices.Size() <= rank:
		in.Outputs[0].Shape = tensor.OfRank(rank - indices.Size())
	}
	return nil
}
