package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const comparisonArgs = "(x: T, y: T) -> (z: bool)"

func comparisons() []*entry {
	const equalityArgs = comparisonArgs + " {incompatible_shape_error: bool = true} commutative"
	return slices.Concat(
		allNamed(comparisonArgs, reals, "Greater", "GreaterEqual", "Less", "LessEqual"),
		allNamed(binaryArgs, reals, "Maximum", "Minimum"),
		allNamed("(x: T) -> (y: bool)", floats, "IsNan", "IsInf", "IsFinite"),
		allNamed("(x: bool, y: bool) -> (z: bool) commutative", 0, "LogicalAnd", "LogicalOr"),
		[]*entry{
			named("LogicalNot(x: bool) -> (y: bool)", 0),
			{signature: "Equal" + equalityArgs, types: numbers | bools | texts, function: "Equal", shape: inferEquality},
			{signature: "NotEqual" + equalityArgs, types: numbers | bools | texts, function: "NotEqual", shape: inferEquality},
			{
				signature: "ApproximateEqual" + comparisonArgs + " {tolerance: float = 1e-5} commutative", types: floats,
				accepts: tensor.Shape.Equal, shape: inferCommonShape,
				compute: func(n *op.Node, x []value) value {
					distance := x[0].Widened().Sub(x[1].Widened()).Apply("Abs")
					return distance.Apply("LessEqual", distance.Number(float64(n.Float("tolerance"))))
				},
			},
			{signature: "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)", types: numbers, shape: op.SameShape, compute: clip},
		},
	)
}

// clip does nothing for a bound that is NaN.
func clip(n *op.Node, x []value) value {
	for _, bound := range x[1:] {
		if len(bound.Shape) > 0 && !bound.Shape.Equal(x[0].Shape) {
			formula.Check(errs.Invalid("a bound must be a scalar or have the input's shape %v, but has shape %v", x[0].Shape, bound.Shape))
		}
	}
	if complexes.has(x[0].DType) {
		part := func(name string) value { return clip(n, []value{x[0].Apply(name), x[1].Apply(name), x[2].Apply(name)}) }
		return part("Real").Apply("Complex", part("Imag"))
	}
	return x[0].Apply("AtMost", x[2]).Apply("AtLeast", x[1])
}

// isLenient reports whether a comparison must give a scalar, rather than fail, if its shapes don't broadcast.
func isLenient(n *op.Node) bool {
	attr := n.Attrs["incompatible_shape_error"]
	return attr != nil && !attr.GetB() && slices.Contains([]string{"Equal", "NotEqual"}, n.Def.Proto.GetName())
}

func leniently(strict op.Kernel, ifIncompatible bool) op.Kernel {
	return func(c *op.Context) error {
		var dims [usualRank]int
		if _, ok := kernelutil.Broadcast(dims[:0], c.Inputs[0].Shape(), c.Inputs[1].Shape()); ok {
			return strict(c)
		}
		op.Output[bool](c, 0, nil)[0] = ifIncompatible
		return nil
	}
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
