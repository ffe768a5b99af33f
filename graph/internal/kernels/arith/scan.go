package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func scans[T kernelutil.Number]() []kernelutil.Row {
	return []kernelutil.Row{scanOp("Cumsum", 2, 0, runningSum[T]), scanOp("Cumprod", 2, 1, runningProduct[T])}
}

func runningSum[T kernelutil.Number](y []T, stride int, reverse bool) {
	running(func(a, b T) T { return a + b })(y, stride, reverse)
}

func runningProduct[T kernelutil.Number](y []T, stride int, reverse bool) {
	running(func(a, b T) T { return a * b })(y, stride, reverse)
}

// scan is an op that gives the running totals along an axis.
type scan[T kernelutil.Number] struct {
	identity           T
	loop               scanLoop[T]
	cost               int // nanoseconds for an element
	exclusive, reverse bool
}

func scanOp[T kernelutil.Number](name string, cost int, identity T, loop scanLoop[T]) kernelutil.Row {
	signature := name + "(x: T, axis: Tidx) -> (out: T) {exclusive: bool = false, reverse: bool = false, Tidx: int32|int64 = int32}"
	return kernelutil.RowOf[T](signature, op.SameShape, kernelutil.PerElement(cost), func(n *op.Node) (op.Kernel, error) {
		s := &scan[T]{identity, loop, cost, n.Bool("exclusive"), n.Bool("reverse")}
		return s.run, nil
	})
}

func (s *scan[T]) run(c *op.Context) error {
	input := c.Inputs[0]
	axis, err := kernelutil.AxisIn(c.Inputs[1], input.Rank(), "axis")
	if err != nil {
		return err
	}
	size, stride := input.Shape()[axis:].Size(), input.Shape()[axis+1:].Size()
	isLong, reusable := kernelutil.WorthSharing(min(size, input.Size()), s.cost), c.Inputs[:1]
	if isLong && s.exclusive { // One piece would overwrite the input of the next.
		reusable = nil
	}
	y, x := tensor.MustData[T](c.OverwriteInput(0, input.DType(), input.Shape(), reusable...)), tensor.MustData[T](input)
	if isLong {
		return c.Each(len(x)/size, func(_, i int) { s.longSlab(c, y[i*size:][:size], x[i*size:][:size], stride) })
	}
	if kernelutil.WorthSharing(len(x), s.cost) {
		return c.Parallel(len(x)/size, size*s.cost, func(first, end int) {
			s.slabs(y[first*size:end*size], x[first*size:end*size], size, stride)
		})
	}
	s.slabs(y, x, size, stride)
	return nil
}

// slabs scans each size elements of x, in which a step along the axis moves by stride.
// An exclusive scan is an inclusive one of the input shifted by a step.
func (s *scan[T]) slabs(y, x []T, size, stride int) {
	for ; len(x) > 0; y, x = y[size:], x[size:] {
		switch {
		case !s.exclusive:
			copy(y[:size], x)
		case s.reverse:
			copy(y, x[stride:size])
			kernelutil.SetAll(y[size-stride:size], s.identity)
		default:
			copy(y[stride:size], x)
			kernelutil.SetAll(y[:stride], s.identity)
		}
		s.loop(y[:size], stride, s.reverse)
	}
}

// longSlab scans one slab a piece at a time, so that it can stop at an abort.
func (s *scan[T]) longSlab(c *op.Context, y, x []T, stride int) {
	rest := len(y) - stride
	start, to := 0, stride // of the first step along the axis, and of the others
	if s.reverse {
		start, to = rest, 0
	}
	from := either(s.exclusive, stride-to, to)
	for first, end := range c.Chunks(stride, 1) {
		if s.exclusive {
			kernelutil.SetAll(y[start+first:start+end], s.identity)
		} else {
			copy(y[start+first:start+end], x[start+first:])
		}
	}
	for first, end := range c.Chunks(rest, s.cost) {
		if s.reverse {
			first, end = rest-end, rest-first
		}
		copy(y[to+first:to+end], x[from+first:])
		s.loop(y[first:end+stride], stride, s.reverse)
	}
}

// scanLoop combines each element, in turn, with the one that is stride before it,
// or in reverse with the one that is stride after it.
type scanLoop[T any] = func(y []T, stride int, reverse bool)

func running[T any](combine func(a, b T) T) scanLoop[T] {
	return func(y []T, stride int, reverse bool) {
		later := y[stride:]
		earlier := y[:len(later)]
		if reverse {
			for i := len(later) - 1; i >= 0; i-- {
				earlier[i] = combine(later[i], earlier[i])
			}
			return
		}
		for i := range later {
			later[i] = combine(earlier[i], later[i])
		}
	}
}
