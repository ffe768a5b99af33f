package arith

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	unaryArgs  = "(x: T) -> (y: T)"
	binaryArgs = "(x: T, y: T) -> (z: T)"
)

func arithmetic[T kit.Number]() []row {
	return []row{
		binaryOp("Add"+binaryArgs, 1, add[T]),
		binaryOp("AddV2"+binaryArgs+" commutative aggregate", 1, add[T]),
		binaryOp("Sub"+binaryArgs, 1, subtract[T]),
		binaryOp("Mul"+binaryArgs+" commutative", 1, multiply[T]),
		unaryOp("Neg"+unaryArgs, 1, negate[T]),
		unaryOp("Square"+unaryArgs, 1, square[T]),
		addNOp(add[T]),
		biasAddOp(add[T]),
	}
}

func stringArithmetic() []row { return []row{binaryOp("Add"+binaryArgs, 30, add[string])} }

func add[T kit.Number | string](z, x, y []T) { zip(func(a, b T) T { return a + b })(z, x, y) }
func subtract[T kit.Number](z, x, y []T)     { zip(func(a, b T) T { return a - b })(z, x, y) }
func multiply[T kit.Number](z, x, y []T)     { zip(func(a, b T) T { return a * b })(z, x, y) }
func negate[T kit.Number](y, x []T)          { each(func(a T) T { return -a })(y, x) }
func square[T kit.Number](y, x []T)          { each(func(a T) T { return a * a })(y, x) }

func integerDivision[T kit.Integer]() []row {
	return []row{
		checkedOp("FloorDiv"+binaryArgs, 4, floorDivideIntegers[T], noZeros[T]),
		checkedOp("FloorMod"+binaryArgs, 4, floorModIntegers[T], noZeros[T]),
	}
}

func floatDivision[T kit.Float]() []row {
	return []row{
		binaryOp("RealDiv"+binaryArgs, 1, divide[T]),
		binaryOp("FloorDiv"+binaryArgs, 2, floorDivideFloats[T]),
		binaryOp("FloorMod"+binaryArgs, 30, floorModFloats[T]),
	}
}

func complexDivision[T kit.Complex]() []row {
	return []row{binaryOp("RealDiv"+binaryArgs, 8, divide[T])}
}

func noZeros[T kit.Integer](divisors []T) error {
	if slices.Contains(divisors, 0) {
		return errs.Invalid("integer division by zero")
	}
	return nil
}

func divide[T kit.Number](z, x, y []T) { zip(func(a, b T) T { return a / b })(z, x, y) }

func floorDivideIntegers[T kit.Integer](z, x, y []T) {
	zip(func(a, b T) T {
		if a%b != 0 && (a < 0) != (b < 0) {
			return a/b - 1
		}
		return a / b
	})(z, x, y)
}

func floorDivideFloats[T kit.Float](z, x, y []T) {
	zip(func(a, b T) T { return T(math.Floor(float64(a / b))) })(z, x, y)
}

func floorModIntegers[T kit.Integer](z, x, y []T) {
	zip(func(a, b T) T { return floored(a%b, b) })(z, x, y)
}

func floorModFloats[T kit.Float](z, x, y []T) {
	zip(func(a, b T) T { return floored(T(math.Mod(float64(a), float64(b))), b) })(z, x, y)
}

// floored turns the remainder of a division that rounds toward zero into that of one that rounds down.
func floored[T kit.Real](remainder, divisor T) T {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}
