package array

import (
	"cmp"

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
		Shape:     kernelutil.VectorShapes, Kernel: kernelutil.Plain(broadcastGradientArgs), Cost: kernelutil.Free,
	}}
}

// broadcastMove returns the move that fills a tensor of the given shape from one of shape dims.
func broadcastMove(room []stride, dims, shape tensor.Shape) (move, error) {
	if err := shape.Check(); err != nil {
		return move{}, err
	}
	m, step := whole(room, shape), 1
	fits := len(dims) <= len(shape)
	for back := 1; back <= len(shape); back++ {
		a, size := &m.axes[len(shape)-back], kernelutil.SizeFromEnd(dims, back)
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

func broadcastTo(c *op.Context) error {
	shape, err := readVector(newDims(), c.Inputs[1], "shape")
	if err != nil {
		return err
	}
	m, err := broadcastMove(newAxes(), c.Inputs[0].Shape(), shape)
	if err != nil {
		return err
	}
	return m.output(c, shape, c.Inputs[0])
}

func inferBroadcastTo(in *op.Inference) error {
	shape := in.Inputs[1].AsShape()
	for back := 1; back <= len(shape.Dims); back++ {
		if size := kernelutil.SizeFromEnd(in.Inputs[0].Shape.Dims, back); size > 1 && shape.Dim(-back) == tensor.Unknown {
			shape.Dims[len(shape.Dims)-back] = size
		}
	}
	return kernelutil.SetShapes(in, shape)
}

// readBroadcastable returns the shapes that the two inputs hold, in the room given.
func readBroadcastable(c *op.Context, x, y tensor.Shape) (_, _ tensor.Shape, _ error) {
	x, xErr := readVector(x, c.Inputs[0], "s0")
	y, yErr := readVector(y, c.Inputs[1], "s1")
	if err := cmp.Or(xErr, yErr); err != nil {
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
		size, other := kernelutil.SizeFromEnd(x, back), kernelutil.SizeFromEnd(y, back)
		if size == 1 || size == op.UnknownInt && other != 1 {
			size = other
		}
		room = append(room, size)
	}
	return room
}

func broadcastArgs(c *op.Context) error {
	x, y, err := readBroadcastable(c, newDims(), newDims())
	if err != nil {
		return err
	}
	sizes := commonSizes(newDims(), x, y)
	return kernelutil.IntOutput(c, 0, c.Inputs[0].DType(), tensor.Shape{len(sizes)}, sizes...)
}

func inferBroadcastArgs(in *op.Inference) error {
	x, knowX := entries(in.Inputs[0])
	y, knowY := entries(in.Inputs[1])
	if !knowX || !knowY {
		return kernelutil.VectorShapes(in)
	}
	sizes := commonSizes(nil, x, y)
	in.Outputs[0] = op.Fact{Shape: tensor.Ranked(len(sizes)), Ints: sizes}
	return nil
}

// broadcastGradientArgs lists, for each operand, the axes over which its gradient
// is summed: those where it has size 1, unless the shapes are equal.
func broadcastGradientArgs(c *op.Context) error {
	x, y, err := readBroadcastable(c, newDims(), newDims())
	if err != nil {
		return err
	}
	rank, equal := max(len(x), len(y)), x.Equal(y)
	for i, dims := range [...]tensor.Shape{x, y} {
		axes := newDims()
		for axis := range rank {
			if !equal && kernelutil.SizeFromEnd(dims, rank-axis) == 1 {
				axes = append(axes, axis)
			}
		}
		if err := kernelutil.IntOutput(c, i, c.Inputs[0].DType(), tensor.Shape{len(axes)}, axes...); err != nil {
			return err
		}
	}
	return nil
}
