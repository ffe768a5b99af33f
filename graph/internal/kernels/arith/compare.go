package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const comparisonArgs = "(x: T, y: T) -> (z: bool)"

// equatable is a type whose values == compares as TensorFlow does.
type equatable interface{ kit.Number | bool | string }

func equalities[T equatable]() []row {
	return []row{equalityOp("Equal", equal[T], false)}
}

func orderings[T kit.Real]() []row {
	return []row{
		binaryOp("Greater"+comparisonArgs, 1, greater[T]),
		binaryOp("GreaterEqual"+comparisonArgs, 1, greaterEqual[T]),
		binaryOp("Less"+comparisonArgs, 1, less[T]),
		binaryOp("Maximum"+binaryArgs, 1, maximum[T]),
	}
}

func logic() []row {
	rows := []row{binaryOp("LogicalAnd(x: bool, y: bool) -> (z: bool) commutative", 1, and)}
	for i := range rows {
		rows[i].attr = ""
	}
	return rows
}

func equal[T equatable](z []bool, x, y []T)       { zip(func(a, b T) bool { return a == b })(z, x, y) }
func greater[T kit.Real](z []bool, x, y []T)      { zip(func(a, b T) bool { return a > b })(z, x, y) }
func greaterEqual[T kit.Real](z []bool, x, y []T) { zip(func(a, b T) bool { return a >= b })(z, x, y) }
func less[T kit.Real](z []bool, x, y []T)         { greater(z, y, x) }
func maximum[T kit.Real](z, x, y []T)             { zip(func(a, b T) T { return max(a, b) })(z, x, y) }
func and(z, x, y []bool)                          { zip(func(a, b bool) bool { return a && b })(z, x, y) }

// equalityOp returns the row for a comparison that can be told to give a scalar,
// ifIncompatible, rather than fail when the shapes don't broadcast.
func equalityOp[T equatable](name string, loop binaryLoop[T, bool], ifIncompatible bool) row {
	signature := name + comparisonArgs + " {incompatible_shape_error: bool = true} commutative"
	return rowOf[T](signature, inferEquality, broadcastCost(1), func(n *op.Node) (op.Kernel, error) {
		strict := binary[T, bool]{loop, 1}.kernel()
		if n.Bool("incompatible_shape_error") {
			return strict, nil
		}
		return func(c *op.Context) error {
			var dims [usualRank]int
			if _, ok := broadcast(dims[:0], c.Inputs[0].Shape(), c.Inputs[1].Shape()); ok {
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
		if a, b := dimFromEnd(x, back), dimFromEnd(y, back); a != 1 && b != 1 && min(a, b) == tensor.Unknown {
			in.Outputs[0].Shape = tensor.PartialShape{} // The sizes may yet clash.
		}
	}
	return nil
}
