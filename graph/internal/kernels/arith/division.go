package arith

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/messages/errs"
)

// inexact is a type in which a division by zero is no error.
type inexact interface {
	kernelutil.Float | kernelutil.Complex
}

func integerDivision[T kernelutil.Integer]() []kernelutil.Row {
	return []kernelutil.Row{
		checkedOp("Div"+binaryArgs, 4, divide[T], noZeros[T]),
		checkedOp("TruncateDiv"+binaryArgs, 4, divide[T], noZeros[T]),
		checkedOp("FloorDiv"+binaryArgs, 4, floorDivideIntegers[T], noZeros[T]),
		checkedOp("Mod"+binaryArgs, 4, modIntegers[T], noZeros[T]),
		checkedOp("TruncateMod"+binaryArgs, 4, modIntegers[T], noZeros[T]),
		checkedOp("FloorMod"+binaryArgs, 4, floorModIntegers[T], noZeros[T]),
	}
}

func fieldDivision[T inexact](cost int) []kernelutil.Row {
	return []kernelutil.Row{
		binaryOp("Div"+binaryArgs, cost, divide[T]),
		binaryOp("RealDiv"+binaryArgs, cost, divide[T]),
		binaryOp("DivNoNan"+binaryArgs, cost, divideUnlessByZero[T]),
		binaryOp("MulNoNan"+binaryArgs, cost, multiplyUnlessByZero[T]),
		binaryOp("Xdivy"+binaryArgs, cost, divideUnlessZero[T]),
		unaryOp("Reciprocal"+unaryArgs, cost, reciprocal[T]),
		unaryOp("Inv"+unaryArgs, cost, reciprocal[T]),
	}
}

func floatDivision[T kernelutil.Float]() []kernelutil.Row {
	return []kernelutil.Row{
		binaryOp("TruncateDiv"+binaryArgs, 2, truncateDivideFloats[T]),
		binaryOp("FloorDiv"+binaryArgs, 2, floorDivideFloats[T]),
		binaryOp("Mod"+binaryArgs, 30, pairInFloat64[T](math.Mod)),
		binaryOp("TruncateMod"+binaryArgs, 30, pairInFloat64[T](math.Mod)),
		binaryOp("FloorMod"+binaryArgs, 30, floorModFloats[T]),
	}
}

func noZeros[T kernelutil.Integer](divisors []T) error {
	if slices.Contains(divisors, 0) {
		return errs.Invalid("integer division by zero")
	}
	return nil
}

func divide[T kernelutil.Number](z, x, y []T)       { zip(func(a, b T) T { return a / b })(z, x, y) }
func reciprocal[T inexact](y, x []T)                { each(func(a T) T { return 1 / a })(y, x) }
func modIntegers[T kernelutil.Integer](z, x, y []T) { zip(func(a, b T) T { return a % b })(z, x, y) }

func divideUnlessByZero[T inexact](z, x, y []T) {
	zip(func(a, b T) T { return unlessZero(b, a/b) })(z, x, y)
}
func multiplyUnlessByZero[T inexact](z, x, y []T) {
	zip(func(a, b T) T { return unlessZero(b, a*b) })(z, x, y)
}
func divideUnlessZero[T inexact](z, x, y []T) {
	zip(func(a, b T) T { return either(a == 0, a, a/b) })(z, x, y)
}

// unlessZero returns the result, which may be NaN, or 0 if the operand is 0.
func unlessZero[T inexact](operand, result T) T {
	if operand == 0 {
		return 0
	}
	return result
}

func truncateDivideFloats[T kernelutil.Float](z, x, y []T) {
	zip(func(a, b T) T { return T(math.Trunc(float64(a / b))) })(z, x, y)
}

func floorDivideIntegers[T kernelutil.Integer](z, x, y []T) {
	zip(func(a, b T) T {
		if a%b != 0 && (a < 0) != (b < 0) {
			return a/b - 1
		}
		return a / b
	})(z, x, y)
}

func floorDivideFloats[T kernelutil.Float](z, x, y []T) {
	zip(func(a, b T) T { return T(math.Floor(float64(a / b))) })(z, x, y)
}

func floorModIntegers[T kernelutil.Integer](z, x, y []T) {
	zip(func(a, b T) T { return floored(a%b, b) })(z, x, y)
}

func floorModFloats[T kernelutil.Float](z, x, y []T) {
	zip(func(a, b T) T { return floored(T(math.Mod(float64(a), float64(b))), b) })(z, x, y)
}

// floored turns the remainder of a division that rounds toward zero into that of one that rounds down.
func floored[T kernelutil.Real](remainder, divisor T) T {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}
