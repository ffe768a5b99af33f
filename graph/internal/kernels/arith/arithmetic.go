package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	unaryArgs  = "(x: T) -> (y: T)"
	binaryArgs = "(x: T, y: T) -> (z: T)"
)

func arithmetic() []*entry {
	return []*entry{
		named("Add"+binaryArgs, numbers|texts),
		{signature: "AddV2" + binaryArgs + " commutative aggregate", types: numbers, function: "Add"},
		named("Sub"+binaryArgs, numbers),
		named("Mul"+binaryArgs+" commutative", numbers),
		named("SquaredDifference"+binaryArgs+" commutative", numbers),
		named("Neg"+unaryArgs, numbers),
		named("Square"+unaryArgs, numbers),
		named("Abs"+unaryArgs, signedIntegers|floats),
		named("Sign"+unaryArgs, signedIntegers|inexact),
		{signature: "Pow" + binaryArgs, types: signedIntegers | inexact, function: "Pow", failsFor: integers},
	}
}

func divisions() []*entry {
	// A quotient of floats is rounded to their type before it is made whole.
	whole := func(signature, ofIntegers, rounding string) *entry {
		return &entry{signature: signature, types: reals, failsFor: integers, weight: 4, compute: func(_ *op.Node, x []value) value {
			if integers.has(x[0].DType) {
				return x[0].Apply(ofIntegers, x[1])
			}
			return x[0].Div(x[1]).Apply(rounding)
		}}
	}
	return append(allNamed(binaryArgs, inexact, "DivNoNan", "MulNoNan", "Xdivy"),
		&entry{signature: "Div" + binaryArgs, types: numbers, function: "Div", failsFor: integers},
		&entry{signature: "RealDiv" + binaryArgs, types: inexact, function: "Div"},
		whole("TruncateDiv"+binaryArgs, "Div", "Trunc"),
		whole("FloorDiv"+binaryArgs, "FloorDiv", "Floor"),
		&entry{signature: "Mod" + binaryArgs, types: reals, function: "Mod", failsFor: integers},
		&entry{signature: "TruncateMod" + binaryArgs, types: reals, function: "Mod", failsFor: integers},
		&entry{signature: "FloorMod" + binaryArgs, types: reals, function: "FloorMod", failsFor: integers},
		named("Reciprocal"+unaryArgs, inexact),
		&entry{signature: "Inv" + unaryArgs, types: inexact, function: "Reciprocal"},
	)
}

func functions() []*entry {
	timesLog := func(name, log string) *entry {
		return &entry{signature: name + binaryArgs, types: inexact, weight: 5, compute: func(_ *op.Node, x []value) value {
			return x[0].Widened().Apply("Xmuly", x[1].Widened().Apply(log)).Cast(x[0].DType)
		}}
	}
	return slices.Concat(
		allNamed(unaryArgs, inexact, "Sqrt", "Rsqrt", "Exp", "Expm1", "Log", "Log1p", "Sigmoid",
			"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
		allNamed(unaryArgs, floats, "Erf", "Erfc", "Erfinv", "Lgamma", "Digamma", "Floor", "Ceil"),
		[]*entry{
			named("Atan2(y: T, x: T) -> (z: T)", floats), timesLog("Xlogy", "Log"), timesLog("Xlog1py", "Log1p"),
			{signature: "Rint" + unaryArgs, types: floats, function: "Round"},
			{signature: "Round" + unaryArgs, types: signedIntegers | floats, function: "Round", compute: func(_ *op.Node, x []value) value {
				if integers.has(x[0].DType) {
					return x[0]
				}
				return x[0].Apply("Round")
			}},
		},
	)
}

func bitwise() []*entry {
	// As in TensorFlow, a shift is by at least 0 and by less than the width. The functions know only their own.
	shift := func(name string) *entry {
		return &entry{signature: name + binaryArgs, types: integers, compute: func(_ *op.Node, x []value) value {
			return x[0].Apply(name, x[1].Apply("AtMost", x[1].Number(float64(8*x[1].DType.Size()-1))))
		}}
	}
	return append(allNamed(binaryArgs+" commutative", integers, "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
		shift("LeftShift"), shift("RightShift"), named("Invert"+unaryArgs, integers),
		&entry{signature: "PopulationCount(x: T) -> (y: uint8)", types: integers, compute: func(_ *op.Node, x []value) value {
			unsigned := [...]tensor.DType{1: tensor.Uint8, 2: tensor.Uint16, 4: tensor.Uint32, 8: tensor.Uint64}[x[0].DType.Size()]
			return x[0].Bitcast(unsigned).Cast(tensor.Uint64).Apply("PopulationCount")
		}},
	)
}
