package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// broadcastOps stretch a tensor along its axes of size 1, or say how shapes would stretch.
func broadcastOps() []op.Op {
	return []op.Op{{
		Signature: "BroadcastTo(input: T, shape: Tidx) -> (output: T) {Tidx: int32|int64 = int32}",
		Shape:     inferBroadcastTo, Kernel: kernelutil.Plain(broadcastTo),
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(1, inputs[1], inputs[0].DType()) },
	}, {
		Signature: "BroadcastArgs(s0: T, s1: T) -> (r0: T) {T: int32|int64 = int32}",
		Shape:     inferBroadcastArgs, Kernel: kernelutil.Plain(broadcastArgs), Cost: kernelutil.Free,
	}, {
		Signature: "BroadcastGradientArgs(s0: T, s1: T) -> (r0: T, r1: T) {T: int32|int64 = int32}",
		Shape:     inferVectors, Kernel: kernelutil.Plain(broadcastGradientArgs), Cost: kernelutil.Free,
	}}
}

// stretched returns the move that fills a tensor of the given shape from one of shape dims.
func stretched(room []stride, dims, shape tensor.Shape) (move, error) {
	if err := shape.Check(); err != nil {
		return move{}, err
	}
	m, step := whole(room, shape), 1
	fits := len(dims) <= len(shape)
	for back := 1; back <= len(shape); back++ {
		a, size := &m.axes[len(shape)-back], sizeFromEnd(dims, back)
		if a.from = 0; size != 1 {
			a.from, fits = step, fits && size == a.count
		}
		step *= size
	}
	if !fits {
		return move{}, errs.Invalid("shape %s doesn't broadcast to %s", dims.String(), shape.String())
	}
	return m, nil
}

// sizeFromEnd returns the size of an axis, where 1 is the last. Those before the first have size 1.
func sizeFromEnd(dims []int, back int) int {
	if back <= len(dims) {
		return dims[len(dims)-back]
	}
	return 1
}

func broadcastTo(c *op.Context) error {
	shape, err := readVector(make([]int, 0, usualRank), c.Inputs[1], "shape")
	if err != nil {
		return err
	}
	m, err := stretched(make([]stride, 0, usualRank), c.Inputs[0].Shape(), shape)
	if err != nil {
		return err
	}
	return m.output(c, shape, c.Inputs[0])
}

func inferBroadcastTo(in *op.Inference) error {
	shape := in.Inputs[1].AsShape()
	for back := 1; back <= len(shape.Dims); back++ {
		if size := sizeFromEnd(in.Inputs[0].Shape.Dims, back); size > 1 && shape.Dim(-back) == tensor.Unknown {
			shape.Dims[len(shape.Dims)-back] = size
		}
	}
	in.Outputs[0].Shape = shape
	return nil
}

// readBroadcastable returns the shapes that the two inputs spell, in the room given.
func readBroadcastable(c *op.Context, x, y tensor.Shape) (_, _ tensor.Shape, err error) {
	if x, err = readVector(x, c.Inputs[0], "s0"); err != nil {
		return nil, nil, err
	}
	if y, err = readVector(y, c.Inputs[1], "s1"); err != nil {
		return nil, nil, err
	}
	for back := 1; back <= min(len(x), len(y)); back++ {
		if a, b := x[len(x)-back], y[len(y)-back]; a != b && a != 1 && b != 1 {
			return nil, nil, errs.Invalid("shapes %s and %s don't broadcast together", x.String(), y.String())
		}
	}
	return x, y, nil
}

// commonSizes returns the sizes that x and y broadcast to, given that they do. Any may be [op.UnknownInt].
func commonSizes(room, x, y []int) []int {
	for back := max(len(x), len(y)); back > 0; back-- {
		size, other := sizeFromEnd(x, back), sizeFromEnd(y, back)
		if size == 1 || size == op.UnknownInt && other != 1 {
			size = other
		}
		room = append(room, size)
	}
	return room
}

func broadcastArgs(c *op.Context) error {
	x, y, err := readBroadcastable(c, make([]int, 0, usualRank), make([]int, 0, usualRank))
	if err != nil {
		return err
	}
	sizes := commonSizes(make([]int, 0, usualRank), x, y)
	return kernelutil.IntOutput(c, 0, c.Inputs[0].DType(), tensor.Shape{len(sizes)}, sizes...)
}

func inferBroadcastArgs(in *op.Inference) error {
	x, knowX := entries(in.Inputs[0])
	y, knowY := entries(in.Inputs[1])
	if !knowX || !knowY {
		return inferVectors(in)
	}
	sizes := commonSizes(nil, x, y)
	in.Outputs[0] = op.Fact{Shape: tensor.Ranked(len(sizes)), Ints: sizes}
	return nil
}

// broadcastGradientArgs lists, for each operand, the axes over which its gradient
// is summed: those where it has size 1, unless the shapes are equal.
func broadcastGradientArgs(c *op.Context) error {
	x, y, err := readBroadcastable(c, make([]int, 0, usualRank), make([]int, 0, usualRank))
	if err != nil {
		return err
	}
	rank, equal := max(len(x), len(y)), x.Equal(y)
	for i, dims := range [...]tensor.Shape{x, y} {
		axes := make([]int, 0, usualRank)
		for axis := range rank {
			if !equal && sizeFromEnd(dims, rank-axis) == 1 {
				axes = append(axes, axis)
			}
		}
		if err := kernelutil.IntOutput(c, i, c.Inputs[0].DType(), tensor.Shape{len(axes)}, axes...); err != nil {
			return err
		}
	}
	return nil
}
