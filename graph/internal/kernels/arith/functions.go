package arith

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/messages/errs"
)

func floatFunctions[T kernelutil.Float]() []kernelutil.Row {
	function := func(name string, cost int, f func(float64) float64) kernelutil.Row {
		return unaryOp(name+unaryArgs, cost, inFloat64[T](f))
	}
	return []kernelutil.Row{
		unaryOp("Abs"+unaryArgs, 1, abs[T]), unaryOp("Sign"+unaryArgs, 1, sign[T]),
		unaryOp("Sqrt"+unaryArgs, 2, sqrt[T]),
		unaryOp("Rsqrt"+unaryArgs, 3, rsqrt[T]),
		unaryOp("Exp"+unaryArgs, 6, kernelutil.Exp[T]),
		unaryOp("Sigmoid"+unaryArgs, 7, sigmoid[T]),
		function("Expm1", 15, math.Expm1), function("Log", 12, log), function("Log1p", 15, math.Log1p),
		function("Sin", 10, math.Sin), function("Cos", 10, math.Cos), function("Tan", 12, math.Tan),
		function("Asin", 15, math.Asin), function("Acos", 15, math.Acos), function("Atan", 10, math.Atan),
		function("Sinh", 15, sinh), function("Cosh", 15, cosh), function("Tanh", 8, math.Tanh),
		function("Asinh", 25, math.Asinh), function("Acosh", 25, math.Acosh), function("Atanh", 20, math.Atanh),
		function("Erf", 10, math.Erf), function("Erfc", 10, math.Erfc), function("Erfinv", 20, math.Erfinv),
		function("Lgamma", 30, logGamma), function("Digamma", 40, digamma),
		binaryOp("Pow"+binaryArgs, 30, pairInFloat64[T](power)),
		binaryOp("Atan2(y: T, x: T) -> (z: T)", 20, pairInFloat64[T](atan2)),
		binaryOp("Xlogy"+binaryArgs, 15, pairInFloat64[T](func(x, y float64) float64 { return either(x == 0, x, x*log(y)) })),
		binaryOp("Xlog1py"+binaryArgs, 15, pairInFloat64[T](func(x, y float64) float64 { return either(x == 0, x, x*math.Log1p(y)) })),
	}
}

func integerFunctions[T kernelutil.Signed]() []kernelutil.Row {
	return []kernelutil.Row{
		unaryOp("Abs"+unaryArgs, 1, abs[T]), unaryOp("Sign"+unaryArgs, 1, sign[T]),
		checkedOp("Pow"+binaryArgs, 5, zip(integerPower[T]), noNegativePowers[T]),
		unaryOp("Round"+unaryArgs, 1, func(y, x []T) { copy(y, x) }),
	}
}

func roundings[T kernelutil.Float]() []kernelutil.Row {
	return []kernelutil.Row{
		unaryOp("Floor"+unaryArgs, 2, floor[T]),
		unaryOp("Ceil"+unaryArgs, 2, ceil[T]),
		unaryOp("Round"+unaryArgs, 2, round[T]),
		unaryOp("Rint"+unaryArgs, 2, round[T]),
	}
}

// inFloat64 returns the loop for a function that costs much more than the call to it.
func inFloat64[T kernelutil.Float](f func(float64) float64) unaryLoop[T, T] {
	return each(func(a T) T { return T(f(float64(a))) })
}

// pairInFloat64 is [inFloat64] for a function of two numbers.
func pairInFloat64[T kernelutil.Float](f func(a, b float64) float64) binaryLoop[T, T] {
	return zip(func(a, b T) T { return T(f(float64(a), float64(b))) })
}

func floor[T kernelutil.Float](y, x []T) {
	each(func(a T) T { return T(math.Floor(float64(a))) })(y, x)
}
func ceil[T kernelutil.Float](y, x []T) { each(func(a T) T { return T(math.Ceil(float64(a))) })(y, x) }
func round[T kernelutil.Float](y, x []T) {
	each(func(a T) T { return T(math.RoundToEven(float64(a))) })(y, x)
}
func sqrt[T kernelutil.Float](y, x []T) { each(func(a T) T { return T(math.Sqrt(float64(a))) })(y, x) }
func rsqrt[T kernelutil.Float](y, x []T) {
	each(func(a T) T { return 1 / T(math.Sqrt(float64(a))) })(y, x)
}

func sigmoid[T kernelutil.Float](y, x []T) {
	negate(y, x)
	kernelutil.Exp(y, y)
	each(func(e T) T { return 1 / (1 + e) })(y, y)
}

// power is [math.Pow], with a short way to the squares and cubes that models mostly want.
func power(base, exponent float64) float64 {
	switch exponent {
	case 2:
		return base * base
	case 3:
		return base * base * base
	}
	return math.Pow(base, exponent)
}

func integerPower[T kernelutil.Signed](base, exponent T) T {
	result := T(1)
	for ; exponent > 0; base, exponent = base*base, exponent>>1 {
		if exponent&1 == 1 {
			result *= base
		}
	}
	return result
}

func noNegativePowers[T kernelutil.Signed](exponents []T) error {
	if i := slices.IndexFunc(exponents, func(exponent T) bool { return exponent < 0 }); i >= 0 {
		return errs.Invalid("an integer can't be raised to the negative power %d", exponents[i])
	}
	return nil
}
