package array

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// sliceOps take a regular part of a tensor, or put one back.
func sliceOps() []op.Op {
	const maskAttrs = "begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0"
	return []op.Op{{
		Signature: "StridedSlice(input: T, begin: Index, end: Index, strides: Index) -> (output: T) " +
			"{Index: int16|int32|int64, " + maskAttrs + "}",
		Shape: inferStridedSlice, Kernel: stridedSlice, Cost: copiesInputs,
	}, {
		Signature: "StridedSliceGrad(shape: Index, begin: Index, end: Index, strides: Index, dy: T) -> (output: T) " +
			"{Index: int32|int64, " + maskAttrs + "}",
		Shape: inferFromSizes, Kernel: stridedSliceGrad,
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(1, inputs[0], inputs[4].DType()) },
	}}
}

// selection returns the move that reads a slice of a tensor of shape dims, and the
// slice's shape, in the room given. Bounds are the inputs begin, end and strides.
func (m masks) selection(axes []stride, shape, dims []int, bounds []*tensor.Tensor) (move, tensor.Shape, error) {
	var room [3][usualRank]int
	var vectors [3][]int
	for i, name := range [...]string{"begin", "end", "strides"} {
		vector, err := readVector(room[i][:0], bounds[i], name)
		if err != nil {
			return move{}, nil, err
		}
		vectors[i] = vector
	}
	cuts, shape, err := m.resolve(make([]cut, 0, usualRank), shape, dims, subscripts{vectors[0], vectors[1], vectors[2]})
	if err != nil {
		return move{}, nil, err
	}
	selected := whole(axes, dims)
	for axis, part := range cuts {
		selected.narrow(axis, part)
	}
	return selected, shape, nil
}

func stridedSlice(n *op.Node) (op.Kernel, error) {
	m := masksOf(n)
	return func(c *op.Context) error {
		input := c.Inputs[0]
		selected, shape, err := m.selection(make([]stride, 0, usualRank), make([]int, 0, usualRank), input.Shape(), c.Inputs[1:])
		if err != nil {
			return err
		}
		return selected.output(c, 0, shape, input)
	}, nil
}

func inferStridedSlice(in *op.Inference) error {
	input := in.Inputs[0]
	s, ok := knownSubscripts(in.Inputs[1:])
	if !ok || !input.Shape.HasRank {
		return nil
	}
	cuts, dims, err := masksOf(in.Node).resolve(nil, nil, input.Shape.Dims, s)
	if err != nil {
		return err
	}
	in.Outputs[0].Shape = tensor.Ranked(dims...)
	if input.Ints != nil && len(cuts) == 1 && len(dims) <= 1 && cuts[0].count != tensor.Unknown {
		picked := make([]int, cuts[0].count)
		for i := range picked {
			picked[i] = input.Ints[cuts[0].start+i*cuts[0].step]
		}
		in.Outputs[0].Ints = picked
	}
	return nil
}

// knownSubscripts returns what is known of begin, end and strides, if the length of any is.
func knownSubscripts(bounds []op.Fact) (subscripts, bool) {
	for _, bound := range bounds {
		if some, ok := entries(bound); ok {
			read := func(fact op.Fact) []int {
				if values, ok := entries(fact); ok {
					return values
				}
				return unknownInts(len(some))
			}
			return subscripts{read(bounds[0]), read(bounds[1]), read(bounds[2])}, true
		}
	}
	return subscripts{}, false
}

func stridedSliceGrad(n *op.Node) (op.Kernel, error) {
	m := masksOf(n)
	return func(c *op.Context) error {
		dims, err := readVector(make([]int, 0, usualRank), c.Inputs[0], "shape")
		if err != nil {
			return err
		}
		if err := tensor.Shape(dims).Check(); err != nil {
			return err
		}
		selected, shape, err := m.selection(make([]stride, 0, usualRank), make([]int, 0, usualRank), dims, c.Inputs[1:])
		if err != nil {
			return err
		}
		dy := c.Inputs[4]
		if !shape.Equal(dy.Shape()) {
			return errs.Invalid("dy has shape %v, but the slice has shape %s", dy.Shape(), shape.String())
		}
		output := c.NewOutput(0, dy.DType(), dims)
		if selected.pack() < output.Size() {
			if err := zeroBytes(c, output); err != nil {
				return err
			}
		}
		return selected.inverse().run(c, output, dy)
	}, nil
}
