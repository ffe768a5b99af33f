package array

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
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
		Shape: kernelutil.ShapeFromInput(0), Kernel: stridedSliceGrad,
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(1, inputs[0], inputs[4].DType()) },
	}, {
		Signature: "TensorStridedSliceUpdate(input: T, begin: Index, end: Index, strides: Index, value: T) -> (output: T) " +
			"{Index: int32|int64, " + maskAttrs + "}",
		Shape: op.SameShape, Kernel: stridedSliceUpdate, Cost: copiesInputs,
	}, {
		Signature: "Slice(input: T, begin: Index, size: Index) -> (output: T) {Index: int32|int64}",
		Shape:     inferSlice, Kernel: kernelutil.Plain(slice), Cost: copiesInputs,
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

// leadingRows returns the rows that x[i] or x[i:j] selects, if the slice is a valid one
// of those. Most are, such as a size taken from a shape or a step from a sequence.
func (m masks) leadingRows(dims []int, bounds []*tensor.Tensor) (cut, bool) {
	if len(dims) == 0 || m.ellipsis|m.newAxis != 0 {
		return cut{}, false
	}
	var numbers [3]int
	for i, bound := range bounds {
		if bound.DType() != tensor.Int32 || bound.Rank() != 1 || bound.Size() != 1 {
			return cut{}, false
		}
		numbers[i] = int(tensor.MustData[int32](bound)[0])
	}
	begin, end, step := numbers[0], numbers[1], numbers[2]
	if m.shrink&1 == 0 {
		return indexRange(dims[0], begin, end, 1, m.begin&1 != 0, m.end&1 != 0), step == 1
	}
	part, err := oneIndex(dims[0], begin, 1, 0)
	return part, step == 1 && err == nil
}

func stridedSlice(n *op.Node) (op.Kernel, error) {
	m := masksOf(n)
	return func(c *op.Context) error {
		input := c.Inputs[0]
		if part, ok := m.leadingRows(input.Shape(), c.Inputs[1:]); ok {
			shape := append(newDims(), input.Shape()...)
			shape[0] = part.count
			return outputView(c, 0, shape[m.shrink&1:], input, part.start*shape[1:].Size())
		}
		selected, shape, err := m.selection(newAxes(), newDims(), input.Shape(), c.Inputs[1:])
		if err != nil {
			return err
		}
		return selected.output(c, shape, input)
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
		dims, err := readVector(newDims(), c.Inputs[0], "shape")
		if err := cmp.Or(err, tensor.Shape(dims).Check()); err != nil {
			return err
		}
		selected, shape, err := m.selection(newAxes(), newDims(), dims, c.Inputs[1:])
		if err != nil {
			return err
		}
		dy := c.Inputs[4]
		if !shape.Equal(dy.Shape()) {
			return errs.Invalid("dy has shape %v, but the slice has shape %s", dy.Shape(), shape.String())
		}
		output := c.NewOutput(0, dy.DType(), dims)
		if selected.pack() < output.Size() {
			zeroBytes(c, output)
		}
		return selected.inverse().run(c, output, dy)
	}, nil
}

func stridedSliceUpdate(n *op.Node) (op.Kernel, error) {
	m := masksOf(n)
	return func(c *op.Context) error {
		input := c.Inputs[0]
		selected, shape, err := m.selection(newAxes(), newDims(), input.Shape(), c.Inputs[1:])
		if err != nil {
			return err
		}
		value, err := broadcastValue(c, c.Inputs[4], shape)
		if err != nil {
			return err
		}
		selected.pack()
		return selected.inverse().run(c, outputCopy(c, input), value)
	}, nil
}

// broadcastValue returns the elements that assigning value to a slice of this shape writes.
func broadcastValue(c *op.Context, value *tensor.Tensor, shape tensor.Shape) (*tensor.Tensor, error) {
	dims := value.Shape()
	for len(dims) > len(shape) && dims[0] == 1 {
		dims = dims[1:]
	}
	m, err := broadcastMove(newAxes(), dims, shape)
	if err != nil || value.Size() == shape.Size() {
		return value, err
	}
	full := c.Temp(value.DType(), shape)
	return full, m.run(c, full, value)
}

func slice(c *op.Context) error {
	input := c.Inputs[0]
	begin, beginErr := readVector(newDims(), c.Inputs[1], "begin")
	sizes, sizesErr := readVector(newDims(), c.Inputs[2], "size")
	if err := cmp.Or(beginErr, sizesErr); err != nil {
		return err
	}
	shape, err := sliced(newDims(), input.Shape(), begin, sizes)
	if err != nil {
		return err
	}
	m := whole(newAxes(), input.Shape())
	for axis, size := range shape {
		m.narrow(axis, cut{begin[axis], 1, size})
	}
	return m.output(c, shape, input)
}

// sliced returns the sizes of a slice, with each -1 replaced by all that is left of its axis.
func sliced(room, dims, begin, sizes []int) ([]int, error) {
	if len(begin) != len(dims) || len(sizes) != len(dims) {
		return nil, errs.Invalid("begin and size must have an entry for each of %d axes, but have %d and %d", len(dims), len(begin), len(sizes))
	}
	for axis, size := range sizes {
		if start := begin[axis]; start != op.UnknownInt && size != op.UnknownInt && dims[axis] != tensor.Unknown {
			if start < 0 || start > dims[axis] || size < -1 || size > dims[axis]-start {
				return nil, errs.Invalid("a slice of size %d from index %d is outside axis %d, which has size %d", size, start, axis, dims[axis])
			}
			if size == -1 {
				size = dims[axis] - start
			}
		}
		room = append(room, max(size, tensor.Unknown))
	}
	return room, nil
}

func inferSlice(in *op.Inference) error {
	input := in.Inputs[0]
	dims, sizes, ok := perAxis(input, in.Inputs[2])
	if !ok {
		return nil
	}
	begin, ok := entries(in.Inputs[1])
	if !ok {
		begin = unknownInts(len(dims))
	}
	shape, err := sliced(nil, dims, begin, sizes)
	if len(shape) == 1 && shape[0] > 0 && begin[0] >= 0 && input.Ints != nil {
		in.Outputs[0].Ints = input.Ints[begin[0]:][:shape[0]:shape[0]]
	}
	return setShape(in, shape, err)
}
