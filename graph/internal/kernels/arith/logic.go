package arith

import (
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func logic() []kernelutil.Row {
	const (
		pairArgs      = "(x: bool, y: bool) -> (z: bool) commutative"
		reductionArgs = "(input: bool, reduction_indices: Tidx) -> (output: bool)" + reductionAttrs
	)
	rows := []kernelutil.Row{
		binaryOp("LogicalAnd"+pairArgs, 1, and),
		binaryOp("LogicalOr"+pairArgs, 1, or),
		unaryOp("LogicalNot(x: bool) -> (y: bool)", 1, not),
		plainReducer(true, allOf).withSignature("All" + reductionArgs),
		plainReducer(false, anyOf).withSignature("Any" + reductionArgs),
	}
	for i := range rows {
		rows[i].Attr = ""
	}
	return rows
}

func and(z, x, y []bool) { zip(func(a, b bool) bool { return a && b })(z, x, y) }
func or(z, x, y []bool)  { zip(func(a, b bool) bool { return a || b })(z, x, y) }
func not(y, x []bool)    { each(func(a bool) bool { return !a })(y, x) }
func allOf(totals, x []bool) {
	fold(func(a bool) bool { return a }, func(a, b bool) bool { return a && b })(totals, x)
}
func anyOf(totals, x []bool) {
	fold(func(a bool) bool { return a }, func(a, b bool) bool { return a || b })(totals, x)
}

func bitwise[T kernelutil.Integer]() []kernelutil.Row {
	return []kernelutil.Row{
		binaryOp("BitwiseAnd"+binaryArgs+" commutative", 1, bitwiseAnd[T]),
		binaryOp("BitwiseOr"+binaryArgs+" commutative", 1, bitwiseOr[T]),
		binaryOp("BitwiseXor"+binaryArgs+" commutative", 1, bitwiseXor[T]),
		binaryOp("LeftShift"+binaryArgs, 1, shiftLeft[T]),
		binaryOp("RightShift"+binaryArgs, 1, shiftRight[T]),
		unaryOp("Invert"+unaryArgs, 1, invert[T]),
		unaryOp("PopulationCount(x: T) -> (y: uint8)", 1, countOnes[T]),
	}
}

func bitwiseAnd[T kernelutil.Integer](z, x, y []T) { zip(func(a, b T) T { return a & b })(z, x, y) }
func bitwiseOr[T kernelutil.Integer](z, x, y []T)  { zip(func(a, b T) T { return a | b })(z, x, y) }
func bitwiseXor[T kernelutil.Integer](z, x, y []T) { zip(func(a, b T) T { return a ^ b })(z, x, y) }
func invert[T kernelutil.Integer](y, x []T)        { each(func(a T) T { return ^a })(y, x) }

func bitsIn[T kernelutil.Integer]() T { return T(8 * tensor.DTypeOf[T]().Size()) }

// As in TensorFlow, a shift is by at least 0 and by less than the width.
func shiftLeft[T kernelutil.Integer](z, x, y []T) {
	maxShift := bitsIn[T]() - 1
	zip(func(a, b T) T { return a << min(max(b, 0), maxShift) })(z, x, y)
}

func shiftRight[T kernelutil.Integer](z, x, y []T) {
	maxShift := bitsIn[T]() - 1
	zip(func(a, b T) T { return a >> min(max(b, 0), maxShift) })(z, x, y)
}

func countOnes[T kernelutil.Integer](y []uint8, x []T) {
	extension := 64 - bitsIn[T]()
	each(func(a T) uint8 { return uint8(bits.OnesCount64(uint64(a) << extension)) })(y, x)
}
