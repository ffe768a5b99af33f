package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const comparisonArgs = "(x: T, y: T) -> (z: bool)"

// equatable is a type whose values == compares as TensorFlow does.
type equatable interface {
	kernelutil.Number | bool | string
}

func equalities[T equatable]() []kernelutil.Row {
	return []kernelutil.Row{equalityOp("Equal", equal[T], false), equalityOp("NotEqual", notEqual[T], true)}
}

func orderings[T kernelutil.Real]() []kernelutil.Row {
	return []kernelutil.Row{
		binaryOp("Greater"+comparisonArgs, 1, greater[T]),
		binaryOp("GreaterEqual"+comparisonArgs, 1, greaterEqual[T]),
		binaryOp("Less"+comparisonArgs, 1, less[T]),
		binaryOp("LessEqual"+comparisonArgs, 1, lessEqual[T]),
		binaryOp("Maximum"+binaryArgs, 1, maximum[T]),
		binaryOp("Minimum"+binaryArgs, 1, minimum[T]),
		clipOp(1, atMost[T], atLeast[T]),
	}
}

func equal[T equatable](z []bool, x, y []T)         { zip(func(a, b T) bool { return a == b })(z, x, y) }
func notEqual[T equatable](z []bool, x, y []T)      { zip(func(a, b T) bool { return a != b })(z, x, y) }
func greater[T kernelutil.Real](z []bool, x, y []T) { zip(func(a, b T) bool { return a > b })(z, x, y) }
func greaterEqual[T kernelutil.Real](z []bool, x, y []T) {
	zip(func(a, b T) bool { return a >= b })(z, x, y)
}
func less[T kernelutil.Real](z []bool, x, y []T)      { greater(z, y, x) }
func lessEqual[T kernelutil.Real](z []bool, x, y []T) { greaterEqual(z, y, x) }
func maximum[T kernelutil.Real](z, x, y []T)          { zip(func(a, b T) T { return max(a, b) })(z, x, y) }
func minimum[T kernelutil.Real](z, x, y []T)          { zip(func(a, b T) T { return min(a, b) })(z, x, y) }

// equalityOp returns the row for a comparison that can be told to give a scalar,
// ifIncompatible, rather than fail when the shapes don't broadcast.
func equalityOp[T equatable](name string, loop binaryLoop[T, bool], ifIncompatible bool) kernelutil.Row {
	signature := name + comparisonArgs + " {incompatible_shape_error: bool = true} commutative"
	return kernelutil.RowOf[T](signature, inferEquality, binaryCost[T](1), func(n *op.Node) (op.Kernel, error) {
		strict := binary[T, bool]{loop, 1}.kernel()
		if n.Bool("incompatible_shape_error") {
			return strict, nil
		}
		return func(c *op.Context) error {
			var dims [usualRank]int
			if _, ok := kernelutil.Broadcast(dims[:0], c.Inputs[0].Shape(), c.Inputs[1].Shape()); ok {
				return strict(c)
			}
			op.Output[bool](c, 0, nil)[0] = ifIncompatible
			return nil
		}, nil
	})
}

func inferEquality(in *op.Inference) error {
	err := inferBroadcast(in)
	if in.Bool("incompatible_shape_error") {
		return err
	}
	if err != nil {
		return op.ScalarShape(in)
	}
	x, y := in.Inputs[0].Shape.Dims, in.Inputs[1].Shape.Dims
	for back := min(len(x), len(y)); back > 0; back-- {
		if a, b := kernelutil.SizeFromEnd(x, back), kernelutil.SizeFromEnd(y, back); a != 1 && b != 1 && min(a, b) == tensor.Unknown {
			in.Outputs[0].Shape = tensor.PartialShape{} // The sizes may yet clash.
		}
	}
	return nil
}

func clipOp[T kernelutil.Number](cost int, atMost, atLeast binaryLoop[T, T]) kernelutil.Row {
	const signature = "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)"
	ceiling, floor := binary[T, T]{atMost, cost}, binary[T, T]{atLeast, cost}
	return kernelutil.RowOf[T](signature, op.SameShape, kernelutil.PerElement(2*cost), kernelutil.Plain(func(c *op.Context) error {
		x := c.Inputs[0]
		for _, bound := range c.Inputs[1:] {
			if bound.Rank() > 0 && !bound.Shape().Equal(x.Shape()) {
				return errs.Invalid("a bound must be a scalar or have the input's shape %v, but has shape %v", x.Shape(), bound.Shape())
			}
		}
		out := c.OverwriteInput(0, x.DType(), x.Shape(), x)
		if err := ceiling.flat(c, out, x, c.Inputs[2]); err != nil {
			return err
		}
		return floor.flat(c, out, out, c.Inputs[1])
	}))
}

// atMost and atLeast differ from minimum and maximum in that a bound that is NaN does nothing.
func atMost[T kernelutil.Real](z, x, y []T) {
	zip(func(a, bound T) T { return either(a > bound, bound, a) })(z, x, y)
}

func atLeast[T kernelutil.Real](z, x, y []T) {
	zip(func(a, bound T) T { return either(a < bound, bound, a) })(z, x, y)
}
