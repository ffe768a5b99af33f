package array

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// reorderOps keep every element, in another order.
func reorderOps() []op.Op {
	return []op.Op{{
		Signature: "Transpose(x: T, perm: Tperm) -> (y: T) {Tperm: int32|int64 = int32}",
		Shape:     inferTranspose, Kernel: kernelutil.Plain(transpose), Cost: kernelutil.Linear,
	}, {
		Signature: "ReverseV2(tensor: T, axis: Tidx) -> (output: T) {Tidx: int32|int64 = int32}",
		Shape:     op.SameShape, Kernel: kernelutil.Plain(reverse), Cost: kernelutil.Linear,
	}, {
		Signature: "ConjugateTranspose(x: T, perm: Tperm) -> (y: T) {Tperm: int32|int64 = int32}",
		Shape:     inferTranspose, Kernel: kernelutil.Plain(conjugateTranspose), Cost: kernelutil.Linear,
	}, {
		Signature: "Reverse(tensor: T, dims: bool) -> (output: T)",
		Shape:     op.SameShape, Kernel: kernelutil.Plain(reverseMarked), Cost: kernelutil.Linear,
	}, {
		Signature: "ReverseSequence(input: T, seq_lengths: Tlen) -> (output: T) {seq_dim: int, batch_dim: int = 0, Tlen: int32|int64 = int64}",
		Shape:     op.SameShape, Kernel: reverseSequence, Cost: kernelutil.Linear,
	}, {
		Signature: "Roll(input: T, shift: Tshift, axis: Taxis) -> (output: T) {Tshift: int32|int64, Taxis: int32|int64}",
		Shape:     op.SameShape, Kernel: kernelutil.Plain(roll), Cost: kernelutil.Linear,
	}}
}

// axisSet holds axes of one tensor.
type axisSet [tensor.MaxRank/64 + 1]uint64

// add adds an axis, which may count from the end, and returns it counted from the start.
func (s *axisSet) add(given, rank int) (int, error) {
	axis, err := kernelutil.Axis(given, rank)
	if err != nil {
		return 0, err
	}
	word, bit := &s[axis/64], uint64(1)<<(axis%64)
	if *word&bit != 0 {
		return 0, errs.Invalid("axis %d is given twice", axis)
	}
	*word |= bit
	return axis, nil
}

// outputPermuted sets the output to source, seen as having sizes dims, with those axes in the order of perm.
func outputPermuted(c *op.Context, shape tensor.Shape, source *tensor.Tensor, dims, perm []int) error {
	original := whole(newAxes(), dims).axes
	axes := newAxes()
	for _, axis := range perm {
		if axis < 0 {
			axis += len(dims)
		}
		axes = append(axes, original[axis])
	}
	return move{axes: axes}.output(c, shape, source)
}

func transpose(c *op.Context) error { return outputTransposed(c, c.Inputs[0]) }

func conjugateTranspose(c *op.Context) error {
	x := c.Inputs[0]
	switch x.DType() {
	case tensor.Complex64:
		x = conjugated[complex64](c, x)
	case tensor.Complex128:
		x = conjugated[complex128](c, x)
	}
	return outputTransposed(c, x)
}

func conjugated[T kernelutil.Complex](c *op.Context, x *tensor.Tensor) *tensor.Tensor {
	t := c.Temp(x.DType(), x.Shape())
	conjugates := tensor.MustData[T](t)
	for i, z := range tensor.MustData[T](x) {
		c.Poll()
		conjugates[i] = T(cmplx.Conj(complex128(z)))
	}
	return t
}

// outputTransposed sets the output to x, with its axes in the order that the second input gives.
func outputTransposed(c *op.Context, x *tensor.Tensor) error {
	perm, err := readVector(newDims(), c.Inputs[1], "perm")
	if err != nil {
		return err
	}
	shape, err := permuted(newDims(), x.Shape(), perm)
	if err != nil {
		return err
	}
	return outputPermuted(c, shape, x, x.Shape(), perm)
}

func permuted(room, dims, perm []int) ([]int, error) {
	if len(perm) != len(dims) {
		return nil, errs.Invalid("perm must have an entry for each of %d axes, but has %d", len(dims), len(perm))
	}
	var seen axisSet
	for _, given := range perm {
		if given == op.UnknownInt {
			room = append(room, tensor.Unknown)
			continue
		}
		axis, err := seen.add(given, len(dims))
		if err != nil {
			return nil, err
		}
		room = append(room, dims[axis])
	}
	return room, nil
}

func inferTranspose(in *op.Inference) error {
	dims, perm, ok := perAxis(in.Inputs[0], in.Inputs[1])
	if !ok {
		return nil
	}
	dims, err := permuted(nil, dims, perm)
	return setShape(in, dims, err)
}

func reverse(c *op.Context) error {
	input := c.Inputs[0]
	if input.Rank() == 0 || input.Size() == 0 { // TensorFlow doesn't look at the axes of these.
		c.SetOutput(0, input)
		return nil
	}
	axes, err := readVector(newDims(), c.Inputs[1], "axis")
	if err != nil {
		return err
	}
	shape := input.Shape()
	m := whole(newAxes(), shape)
	var seen axisSet
	for _, given := range axes {
		axis, err := seen.add(given, len(shape))
		if err != nil {
			return err
		}
		m.narrow(axis, cut{shape[axis] - 1, -1, shape[axis]})
	}
	return m.output(c, shape, input)
}

func reverseMarked(c *op.Context) error {
	input, marks := c.Inputs[0], c.Inputs[1]
	shape := input.Shape()
	if len(shape) > 0 && !marks.Shape().Equal(tensor.Shape{len(shape)}) {
		return errs.Invalid("dims must have an entry for each of %d axes, but has shape %v", len(shape), marks.Shape())
	}
	m := whole(newAxes(), shape)
	for axis, size := range shape {
		if tensor.MustData[bool](marks)[axis] {
			m.narrow(axis, cut{size - 1, -1, size})
		}
	}
	return m.output(c, shape, input)
}

func reverseSequence(n *op.Node) (op.Kernel, error) {
	batch, time := n.Int("batch_dim"), n.Int("seq_dim")
	return func(c *op.Context) error {
		input := c.Inputs[0]
		shape := input.Shape()
		if batch == time || min(batch, time) < 0 || max(batch, time) >= len(shape) {
			return errs.Invalid("batch_dim and seq_dim must be two axes in [0, %d), but are %d and %d", len(shape), batch, time)
		}
		if !c.Inputs[1].Shape().Equal(shape[batch:][:1]) {
			return errs.Invalid("seq_lengths must have an entry for each of %d sequences, but has shape %v", shape[batch], c.Inputs[1].Shape())
		}
		lengths, err := checkedIndices(c, c.Inputs[1], shape[time]+1, "seq_lengths")
		if err != nil {
			return err
		}
		output := c.NewOutput(0, input.DType(), shape)
		for i, length := range lengths {
			rest, length := whole(newAxes(), shape), int(length)
			rest.carry(batch, cut{i, 1, 1}, i)
			sequence := rest.clone(newAxes())
			sequence.narrow(time, cut{length - 1, -1, length})
			rest.carry(time, cut{length, 1, shape[time] - length}, length)
			if err := cmp.Or(sequence.run(c, output, input), rest.run(c, output, input)); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func roll(c *op.Context) error {
	input, shift, axis := c.Inputs[0], c.Inputs[1], c.Inputs[2]
	if shift.Rank() > 1 || !shift.Shape().Equal(axis.Shape()) {
		return errs.Invalid("shift and axis must be scalars, or vectors of one length, but have shapes %v and %v", shift.Shape(), axis.Shape())
	}
	shape, amounts := input.Shape(), kernelutil.WideIndices(c, shift)
	shifts := append(newDims(), shape...)
	clear(shifts)
	for i, given := range kernelutil.WideIndices(c, axis) {
		c.Poll()
		axis, err := kernelutil.Axis(int(given), len(shape))
		if err != nil {
			return err
		}
		if size := shape[axis]; input.Size() > 0 {
			shifts[axis] = (shifts[axis] + int(amounts[i])%size + size) % size
		}
	}
	return whole(newAxes(), shape).rotate(c, c.NewOutput(0, input.DType(), shape), input, shifts)
}

// rotate runs m with its leading axes shifted. Each shift swaps the two parts of its axis.
func (m move) rotate(c *op.Context, target, source *tensor.Tensor, shifts []int) error {
	for axis, shift := range slices.Backward(shifts) {
		if shift == 0 {
			continue
		}
		stays := m.axes[axis].count - shift
		wrapped := m.clone(nil)
		wrapped.carry(axis, cut{stays, 1, shift}, 0)
		m.carry(axis, cut{0, 1, stays}, shift)
		if err := wrapped.rotate(c, target, source, shifts[:axis]); err != nil {
			return err
		}
	}
	return m.run(c, target, source)
}
