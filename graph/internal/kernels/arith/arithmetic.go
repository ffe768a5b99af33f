package arith

import "github.com/tensortroupe/troupe/graph/internal/kernelutil"

const (
	unaryArgs  = "(x: T) -> (y: T)"
	binaryArgs = "(x: T, y: T) -> (z: T)"

	squaredDifferenceSignature = "SquaredDifference" + binaryArgs + " commutative"
)

func arithmetic[T kernelutil.Number]() []kernelutil.Row {
	return []kernelutil.Row{
		binaryOp("Add"+binaryArgs, 1, add[T]),
		binaryOp("AddV2"+binaryArgs+" commutative aggregate", 1, add[T]),
		binaryOp("Sub"+binaryArgs, 1, subtract[T]),
		binaryOp("Mul"+binaryArgs+" commutative", 1, multiply[T]),
		unaryOp("Neg"+unaryArgs, 1, negate[T]),
		unaryOp("Square"+unaryArgs, 1, square[T]),
		addNOp(add[T]), plainReducer(1, product[T]).named("Prod"),
		biasAddOp("BiasAdd"+biasArgs+formatAttr, add[T]),
		biasAddOp("BiasAddV1"+biasArgs, add[T]),
	}
}

func add[T kernelutil.Number | string](z, x, y []T) { zip(func(a, b T) T { return a + b })(z, x, y) }
func subtract[T kernelutil.Number](z, x, y []T)     { zip(func(a, b T) T { return a - b })(z, x, y) }
func multiply[T kernelutil.Number](z, x, y []T)     { zip(func(a, b T) T { return a * b })(z, x, y) }
func negate[T kernelutil.Number](y, x []T)          { each(func(a T) T { return -a })(y, x) }
func square[T kernelutil.Number](y, x []T)          { each(func(a T) T { return a * a })(y, x) }

func squaredDifference[T kernelutil.Real](z, x, y []T) {
	zip(func(a, b T) T { return (a - b) * (a - b) })(z, x, y)
}

func abs[T kernelutil.Signed | kernelutil.Float](y, x []T) {
	each(func(a T) T { return max(a, -a) })(y, x)
}

func sign[T kernelutil.Signed | kernelutil.Float](y, x []T) {
	each(func(a T) T {
		if isNaN(a) {
			return a
		}
		return T(int(bit(a > 0)) - int(bit(a < 0)))
	})(y, x)
}
