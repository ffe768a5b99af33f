package array

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// padOps make a tensor larger, with a border or with copies of itself.
func padOps() []op.Op {
	return []op.Op{{
		Signature: "Pad(input: T, paddings: Tpaddings) -> (output: T) {Tpaddings: int32|int64 = int32}",
		Shape:     inferPad, Kernel: pad, Cost: padCost,
	}, {
		Signature: "PadV2(input: T, paddings: Tpaddings, constant_values: T) -> (output: T) {Tpaddings: int32|int64 = int32}",
		Shape:     inferPad, Kernel: kernelutil.Plain(padWithInput), Cost: padCost,
	}, {
		Signature: "Tile(input: T, multiples: Tmultiples) -> (output: T) {Tmultiples: int32|int64 = int32}",
		Shape:     inferTile, Kernel: kernelutil.Plain(tile),
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(inputs[0].Size(), inputs[1], inputs[0].DType()) },
	}}
}

func pad(n *op.Node) (op.Kernel, error) {
	zero, err := tensor.New(n.Type("T"), nil)
	if err != nil {
		return nil, err
	}
	return func(c *op.Context) error { return padWith(c, zero) }, nil
}

func padWithInput(c *op.Context) error {
	if err := kernelutil.CheckRank(c.Inputs[2], 0, "constant_values"); err != nil {
		return err
	}
	return padWith(c, c.Inputs[2])
}

// padWith surrounds the first input with a value, as widely as the second says. It writes each element once.
func padWith(c *op.Context, value *tensor.Tensor) error {
	input := c.Inputs[0]
	shape, margins, err := readPaddings(newDims(), make([]int, 0, 2*usualRank), input, c.Inputs[1])
	if err != nil {
		return err
	}
	if shape.Equal(input.Shape()) {
		c.SetOutput(0, input)
		return nil
	}
	output := c.NewOutput(0, input.DType(), shape)
	inside := whole(newAxes(), shape)
	for axis, size := range input.Shape() {
		before, after := margins[2*axis], margins[2*axis+1]
		for _, border := range [...]cut{{0, 1, before}, {before + size, 1, after}} {
			if err := inside.fillBorder(c, output, axis, border, value); err != nil {
				return err
			}
		}
		inside.narrow(axis, cut{before, 1, size})
	}
	inside.pack()
	return inside.inverse().run(c, output, input)
}

// fillBorder sets the elements that m would read, within a part of one axis, to value. It leaves m as it is.
func (m move) fillBorder(c *op.Context, t *tensor.Tensor, axis int, part cut, value *tensor.Tensor) error {
	if part.count == 0 {
		return nil
	}
	region := move{from: m.from, axes: newAxes()}
	for _, a := range m.axes {
		region.axes = append(region.axes, stride{count: a.count, from: a.from})
	}
	region.narrow(axis, part)
	return region.inverse().run(c, t, value)
}

// readPaddings returns the padded shape and the margins before and after each axis, in the room given.
func readPaddings(shape, margins []int, input, paddings *tensor.Tensor) (tensor.Shape, []int, error) {
	margins, err := readMargins(margins, paddings, input.Rank(), "paddings")
	if err != nil {
		return nil, nil, err
	}
	shape, err = padded(shape, input.Shape(), margins)
	return shape, margins, err
}

// readMargins returns a pair of widths for each of so many axes. The error calls them what.
func readMargins(room []int, t *tensor.Tensor, axes int, what string) ([]int, error) {
	if !t.Shape().Equal(tensor.Shape{axes, 2}) {
		return nil, errs.Invalid("%s must have shape [%d,2], a pair for each axis, but have %v", what, axes, t.Shape())
	}
	room = readInts(room, t)
	for i, margin := range room {
		if margin < 0 {
			return nil, errs.Invalid("%s must not be negative, but axis %d has %d", what, i/2, margin)
		}
	}
	return room, nil
}

func padded(room, dims, margins []int) (shape []int, err error) {
	for axis, size := range dims {
		for _, margin := range margins[2*axis:][:2] {
			if size, err = addSizes(size, margin); err != nil {
				return nil, err
			}
		}
		room = append(room, size)
	}
	return room, nil
}

// cropped undoes [padded].
func cropped(room, dims, margins []int) ([]int, error) {
	for axis, size := range dims {
		before, after := margins[2*axis], margins[2*axis+1]
		switch {
		case size == tensor.Unknown || before < 0 || after < 0:
			room = append(room, tensor.Unknown)
		case before > size || after > size-before:
			return nil, errs.Invalid("margins of %d and %d can't be cut from a size of %d", before, after, size)
		default:
			room = append(room, size-before-after)
		}
	}
	return room, nil
}

func inferPad(in *op.Inference) error { return inferMargins(in, padded) }

// inferMargins infers the shape of an op that resizes its first input by the margins in its second.
func inferMargins(in *op.Inference, resized func(room, dims, margins []int) ([]int, error)) error {
	input, paddings := in.Inputs[0].Shape, in.Inputs[1]
	rank := paddings.Shape.Dim(0)
	if input.HasRank {
		rank = len(input.Dims)
	}
	if rank == tensor.Unknown || rank > tensor.MaxRank {
		return nil
	}
	if _, err := paddings.Shape.Merge(tensor.Ranked(rank, 2)); err != nil {
		return errs.Invalid("paddings must have shape [%d,2], a pair for each axis, but have %v", rank, paddings.Shape)
	}
	if paddings.Value == nil || !input.HasRank {
		return setShape(in, tensor.OfRank(rank).Dims, nil)
	}
	dims, err := resized(nil, input.Dims, readInts(nil, paddings.Value))
	return setShape(in, dims, err)
}

func padCost(inputs []*tensor.Tensor) int {
	shape, _, err := readPaddings(newDims(), make([]int, 0, 2*usualRank), inputs[0], inputs[1])
	if err != nil || shape.Check() != nil {
		return 0
	}
	return copyCost(shape.Size(), inputs[0].DType())
}

func tile(c *op.Context) error {
	input := c.Inputs[0]
	multiples, err := readVector(newDims(), c.Inputs[1], "multiples")
	if err != nil {
		return err
	}
	shape, err := tiled(newDims(), input.Shape(), multiples)
	if err := cmp.Or(err, tensor.Shape(shape).Check()); err != nil {
		return err
	}
	axes := make([]stride, 0, 2*usualRank)
	for i, a := range whole(newAxes(), input.Shape()).axes {
		axes = append(axes, stride{count: multiples[i]}, a)
	}
	return move{axes: axes}.output(c, shape, input)
}

func tiled(room, dims, multiples []int) ([]int, error) {
	if len(multiples) != len(dims) {
		return nil, errs.Invalid("multiples must have an entry for each of %d axes, but have %d", len(dims), len(multiples))
	}
	for axis, multiple := range multiples {
		if multiple < 0 && multiple != op.UnknownInt {
			return nil, errs.Invalid("multiples must not be negative, but axis %d has %d", axis, multiple)
		}
		size, err := multiplySizes(dims[axis], multiple)
		if err != nil {
			return nil, err
		}
		room = append(room, size)
	}
	return room, nil
}

func inferTile(in *op.Inference) error {
	dims, multiples, ok := perAxis(in.Inputs[0], in.Inputs[1])
	if !ok {
		return nil
	}
	dims, err := tiled(nil, dims, multiples)
	return setShape(in, dims, err)
}
