package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// binary is an op that combines the elements of two inputs.
type binary[T, R tensor.Element] struct {
	loop binaryLoop[T, R]
	cost int // nanoseconds for an element
}

// binaryOp returns the row for an op that broadcasts its inputs.
func binaryOp[T, R tensor.Element](signature string, cost int, loop binaryLoop[T, R]) kernelutil.Row {
	b := binary[T, R]{loop, cost}
	row := kernelutil.RowOf[T](signature, inferBroadcast, binaryCost[T](cost), kernelutil.Plain(b.kernel()))
	if row.DType.IsPlain() {
		row.Replayer = b.replay
	}
	return row
}

// checkedOp is binaryOp for a loop that can't take every y. Check refuses those that it can't.
func checkedOp[T tensor.Element](signature string, cost int, loop binaryLoop[T, T], check func(y []T) error) kernelutil.Row {
	kernel := binary[T, T]{loop, cost}.kernel()
	return kernelutil.RowOf[T](signature, inferBroadcast, broadcastCost(cost), kernelutil.Plain(func(c *op.Context) error {
		if c.Inputs[0].Size() > 0 {
			if err := check(tensor.MustData[T](c.Inputs[1])); err != nil {
				return err
			}
		}
		return kernel(c)
	}))
}

// gradientOp returns the row for an op that pairs up the elements of two inputs of one size.
func gradientOp[T tensor.Element](signature string, cost int, loop binaryLoop[T, T]) kernelutil.Row {
	kernel := binary[T, T]{loop, cost}.pairingKernel(func(x, y tensor.Shape) bool { return x.Size() == y.Size() })
	return kernelutil.RowOf[T](signature, op.SameShape, kernelutil.PerElement(cost), kernelutil.Plain(kernel))
}

// pairingKernel is for inputs that are not broadcast, and whose shapes must match.
func (b binary[T, R]) pairingKernel(match func(x, y tensor.Shape) bool) op.Kernel {
	dtype := tensor.DTypeOf[R]()
	return func(c *op.Context) error {
		x, y := c.Inputs[0], c.Inputs[1]
		if !match(x.Shape(), y.Shape()) {
			return mismatch(x, y)
		}
		return b.flat(c, c.OverwriteInput(0, dtype, x.Shape(), x, y), x, y)
	}
}

func mismatch(x, y *tensor.Tensor) error {
	return errs.Invalid("the inputs must have one shape, but have %v and %v", x.Shape(), y.Shape())
}

func (b binary[T, R]) kernel() op.Kernel {
	if tensor.DTypeOf[T]() != tensor.String {
		return b.broadcastingKernel()
	}
	return func(c *op.Context) error {
		length, count := operandBytes(c.Inputs)
		if tensor.DTypeOf[R]() == tensor.String {
			c.Reserve(count, length)
		}
		return binary[T, R]{b.loop, b.cost + length/stringBytesPerNanosecond}.broadcastingKernel()(c)
	}
}

func (b binary[T, R]) broadcastingKernel() op.Kernel {
	dtype := tensor.DTypeOf[R]()
	return func(c *op.Context) error {
		x, y := c.Inputs[0], c.Inputs[1]
		switch {
		case y.Rank() == 0 || x.Shape().Equal(y.Shape()):
			return b.flat(c, c.OverwriteInput(0, dtype, x.Shape(), x, y), x, y)
		case x.Rank() == 0:
			return b.flat(c, c.OverwriteInput(0, dtype, y.Shape(), y), x, y)
		}
		var dims [usualRank]int
		shape, ok := kernelutil.Broadcast(dims[:0], x.Shape(), y.Shape())
		if !ok {
			return notBroadcastable(x.Shape(), y.Shape())
		}
		return b.strided(c, c.OverwriteInput(0, dtype, shape, x, y), x, y, y.Shape())
	}
}

// flat sets out from inputs that each have its size or one element.
func (b binary[T, R]) flat(c *op.Context, out, left, right *tensor.Tensor) error {
	z, x, y := tensor.MustData[R](out), tensor.MustData[T](left), tensor.MustData[T](right)
	if kernelutil.WorthSharing(len(z), b.cost) {
		return c.Parallel(len(z), b.cost, func(first, end int) { b.loop(z[first:end], part(x, first, end), part(y, first, end)) })
	}
	if len(z) > 0 {
		b.loop(z, x, y)
	}
	return nil
}

func part[T any](operand []T, first, end int) []T {
	if len(operand) == 1 {
		return operand
	}
	return operand[first:end]
}

// strided sets out from inputs that broadcast to its shape, the right one as if it had rightShape.
func (b binary[T, R]) strided(c *op.Context, out, left, right *tensor.Tensor, rightShape tensor.Shape) error {
	if out.Size() <= 1 {
		return b.flat(c, out, left, right)
	}
	var buffer [usualRank]broadcastAxis
	axes := mergeBroadcastAxes(buffer[:0], out.Shape(), left.Shape(), rightShape)
	z, x, y := tensor.MustData[R](out), tensor.MustData[T](left), tensor.MustData[T](right)
	if kernelutil.WorthSharing(len(z), b.cost) {
		shared := append([]broadcastAxis(nil), axes...) // Keeps the buffer on the stack.
		return c.Parallel(len(z), b.cost, func(first, end int) { b.rows(shared, z[first:end], x, y, first) })
	}
	b.rows(axes, z, x, y, 0)
	return nil
}

// rows sets z, which is the output from the element at first, with a call of the
// loop for each run along the innermost axis.
func (b binary[T, R]) rows(axes []broadcastAxis, z []R, x, y []T, first int) {
	inner, outer := axes[0], axes[1:]
	var buffer [usualRank]int
	index, column, atX, atY := buffer[:0], first%inner.size, 0, 0
	rest := first / inner.size
	for _, axis := range outer {
		i := rest % axis.size
		index, rest = append(index, i), rest/axis.size
		atX, atY = atX+i*axis.x, atY+i*axis.y
	}
	for ; len(z) > 0; column = 0 {
		n := min(inner.size-column, len(z))
		last := column + n - 1
		b.loop(z[:n], x[atX+column*inner.x:atX+last*inner.x+1], y[atY+column*inner.y:atY+last*inner.y+1])
		z = z[n:]
		for k, axis := range outer {
			index[k], atX, atY = index[k]+1, atX+axis.x, atY+axis.y
			if index[k] < axis.size {
				break
			}
			index[k], atX, atY = 0, atX-axis.size*axis.x, atY-axis.size*axis.y
		}
	}
}
