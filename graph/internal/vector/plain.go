package vector

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// addInGo adds the functions that have no formula, but for those of complex numbers.
func (t table) addInGo() {
	for name, f := range map[string]func(float64) float64{"Erf": math.Erf, "Erfc": math.Erfc, "Erfinv": math.Erfinv, "Lgamma": LogGamma, "Digamma": Digamma} {
		t.add(name, unary(20, f))
	}
	addDivisions[int64](t)
	addDivisions[uint64](t)
	addPower[int32](t)
	addPower[int64](t)
	t.addUint64()
	t.add("Cast", unary(0, func(a complex64) complex128 { return complex128(a) }))
	t.add("Cast", unary(0, func(a complex128) complex64 { return complex64(a) }))

	t.add("Add", binary(30, func(a, b string) string { return a + b }))
	t.add("Equal", binary(0, func(a, b string) bool { return a == b }))
	t.add("NotEqual", binary(0, func(a, b string) bool { return a != b }))
	addMoves[string](t)
	addMoves[tensor.Handle](t)
	addMoves[tensor.Box](t)
	addMoves[complex128](t)
}

func (t table) addUint64() {
	for name, f := range map[string]func(a, b uint64) uint64{
		"Minimum": func(a, b uint64) uint64 { return min(a, b) }, "AtMost": func(a, b uint64) uint64 { return min(a, b) },
		"Maximum": func(a, b uint64) uint64 { return max(a, b) }, "AtLeast": func(a, b uint64) uint64 { return max(a, b) },
		"RightShift": func(a, count uint64) uint64 { return a >> min(count, 63) },
		"ReluGrad":   func(dy, x uint64) uint64 { return dy * min(x, 1) },
		"Relu6Grad":  func(dy, x uint64) uint64 { return dy * min(x, 1) * (1 - min(x/6, 1)) },
	} {
		t.add(name, binary(0, f))
	}
	for name, f := range map[string]func(a, b uint64) bool{
		"Greater": func(a, b uint64) bool { return a > b }, "GreaterEqual": func(a, b uint64) bool { return a >= b },
		"Less": func(a, b uint64) bool { return a < b }, "LessEqual": func(a, b uint64) bool { return a <= b },
	} {
		t.add(name, binary(0, f))
	}
	t.add("Relu", unary(0, func(a uint64) uint64 { return a }))
	t.add("Relu6", unary(0, func(a uint64) uint64 { return min(a, 6) }))
	t.add("PopulationCount", FromUnary(OperationsPerNanosecond, countOnes))
	t.add("Cast", unary(0, func(a uint64) float32 { return float32(a) }))
	t.add("Cast", unary(0, func(a uint64) float64 { return float64(a) }))
	t.add("Cast", unary(0, func(a float64) uint64 { return uint64(a) }))
}

func countOnes(y []uint8, x []uint64) {
	each(func(a uint64) uint8 { return uint8(bits.OnesCount64(a)) })(y, x)
}

func addDivisions[T int64 | uint64](t table) {
	noZeros := func(divisors []T) error {
		if slices.Contains(divisors, 0) {
			return DivisionByZero()
		}
		return nil
	}
	for name, loop := range map[string]func(z, x, y []T){"Div": divide[T], "Mod": remainder[T], "FloorDiv": floorDivide[T], "FloorMod": floorRemainder[T]} {
		t.add(name, FromBinary(4*OperationsPerNanosecond, loop, noZeros))
	}
}

func divide[T int64 | uint64](z, x, y []T)    { zip(func(a, b T) T { return a / b })(z, x, y) }
func remainder[T int64 | uint64](z, x, y []T) { zip(func(a, b T) T { return a % b })(z, x, y) }

// roundsUp is 1 if a division that left a remainder has rounded up, and otherwise 0. A branch would be mispredicted.
func roundsUp[T int64 | uint64](remainder, divisor T) (is T) {
	if remainder^divisor < 0 {
		is = 1
	}
	if remainder == 0 {
		is = 0
	}
	return is
}

func floorDivide[T int64 | uint64](z, x, y []T) {
	zip(func(a, b T) T { return a/b - roundsUp(a%b, b) })(z, x, y)
}

func floorRemainder[T int64 | uint64](z, x, y []T) {
	zip(func(a, b T) T { return a%b + b*roundsUp(a%b, b) })(z, x, y)
}

func addPower[T int32 | int64](t table) {
	power := t[key{name: "UnsignedPow", in: tensor.DTypeOf[T]()}]
	t.add("Pow", FromBinary(2*OperationsPerNanosecond, func(z, x, y []T) { Binary(power, z, x, y) }, func(exponents []T) error {
		if least := slices.Min(exponents); least < 0 {
			return errs.Invalid("an integer can't be raised to the negative power %d", least)
		}
		return nil
	}))
}
