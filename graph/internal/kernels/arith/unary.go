package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// unary is an op that maps each element of its input.
type unary[T, R tensor.Element] struct {
	loop unaryLoop[T, R]
	cost int // nanoseconds for an element
}

func unaryOp[T, R tensor.Element](signature string, cost int, loop unaryLoop[T, R]) kernelutil.Row {
	u := unary[T, R]{loop, cost}
	row := kernelutil.RowOf[T](signature, op.SameShape, kernelutil.PerElement(cost), kernelutil.Plain(u.kernel()))
	row.Replayer = u.replay
	return row
}

func (u unary[T, R]) kernel() op.Kernel {
	dtype := tensor.DTypeOf[R]()
	return func(c *op.Context) error {
		x := c.Inputs[0]
		return applyLoop(c, u.loop, u.cost, c.OverwriteInput(0, dtype, x.Shape(), x), x)
	}
}

func applyLoop[T, R tensor.Element](c *op.Context, loop unaryLoop[T, R], cost int, to, from *tensor.Tensor) error {
	y, x := tensor.MustData[R](to), tensor.MustData[T](from)
	if kernelutil.WorthSharing(len(y), cost) {
		return c.Parallel(len(y), cost, func(first, end int) { loop(y[first:end], x[first:end]) })
	}
	if len(y) > 0 {
		loop(y, x)
	}
	return nil
}
