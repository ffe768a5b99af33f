package vector

import (
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// addComplex adds the functions of complex numbers that are made of two Parts.
func addComplex[T complex64 | complex128, Part float32 | float64](t table) {
	for name, f := range complexFunctions() {
		t.add(name, unary(40, func(a T) T { return T(f(complex128(a))) }))
	}
	for name, f := range complexPairings() {
		t.add(name, binary(8, func(a, b T) T { return T(f(complex128(a), complex128(b))) }))
	}
	t.add("Pow", binary(60, func(a, b T) T { return T(cmplx.Exp(complex128(b) * cmplx.Log(complex128(a)))) }))
	t.add("Equal", binary(0, func(a, b T) bool { return a == b }))
	t.add("NotEqual", binary(0, func(a, b T) bool { return a != b }))
	t.add("Neg", unary(0, func(a T) T { return -a }))
	t.add("Mul", FromBinary(2*OperationsPerNanosecond, multiplyComplex[T], nil))
	t.add("ComplexAbs", unary(6, func(a T) Part { return Part(cmplx.Abs(complex128(a))) }))
	t.add("Real", FromUnary(OperationsPerNanosecond, realParts[T, Part]))
	t.add("Imag", FromUnary(OperationsPerNanosecond, imaginaryParts[T, Part]))
	t.add("Complex", FromBinary(OperationsPerNanosecond, joinParts[T, Part], nil))
	t.add("Add", byParts(t[key{name: "Add", in: tensor.DTypeOf[Part]()}], func(a, b T) T { return a + b }))
	t.add("Sub", byParts(t[key{name: "Sub", in: tensor.DTypeOf[Part]()}], func(a, b T) T { return a - b }))
}

func multiplyComplex[T complex64 | complex128](z, x, y []T) {
	zip(func(a, b T) T { return a * b })(z, x, y)
}

func realParts[T complex64 | complex128, Part float32 | float64](y []Part, x []T) {
	each(func(a T) Part { return Part(real(complex128(a))) })(y, x)
}

func imaginaryParts[T complex64 | complex128, Part float32 | float64](y []Part, x []T) {
	each(func(a T) Part { return Part(imag(complex128(a))) })(y, x)
}

func joinParts[T complex64 | complex128, Part float32 | float64](z []T, x, y []Part) {
	zip(func(a, b Part) T { return T(complex(float64(a), float64(b))) })(z, x, y)
}

// byParts returns a function that takes complex numbers as twice as many real ones, unless an operand is repeated.
func byParts[T complex64 | complex128](onParts *Function, whole func(a, b T) T) *Function {
	f := binary(0, whole)
	inGo := f.loop
	f.loop = func(a Args) error {
		if a.X.Step == 0 || a.Y.Step == 0 {
			return inGo(a)
		}
		a.Z.Step, a.X.Step, a.Y.Step, a.Cols = a.Z.Step/2, a.X.Step/2, a.Y.Step/2, 2*a.Cols
		return onParts.Call(&a)
	}
	return f
}

func complexFunctions() map[string]func(complex128) complex128 {
	return map[string]func(complex128) complex128{
		"Sqrt": cmplx.Sqrt, "Exp": cmplx.Exp, "Log": cmplx.Log, "Expm1": complexExpm1, "Log1p": complexLog1p,
		"Sin": cmplx.Sin, "Cos": cmplx.Cos, "Tan": mirrored(complexTanh), "Asin": complexAsin, "Acos": complexAcos, "Atan": mirrored(complexAtanh),
		"Sinh": cmplx.Sinh, "Cosh": cmplx.Cosh, "Tanh": complexTanh, "Asinh": mirrored(complexAsin), "Acosh": complexAcosh, "Atanh": complexAtanh,
		"Square":     func(a complex128) complex128 { return a * a },
		"Reciprocal": func(a complex128) complex128 { return 1 / a },
		"Rsqrt":      func(a complex128) complex128 { return 1 / cmplx.Sqrt(a) },
		"Sigmoid":    func(a complex128) complex128 { return 1 / (1 + cmplx.Exp(-a)) },
		"Sign":       func(a complex128) complex128 { return unlessZero(a, 0, a/complex(cmplx.Abs(a), 0)) },
	}
}

func complexPairings() map[string]func(a, b complex128) complex128 {
	return map[string]func(a, b complex128) complex128{
		"Div":               func(a, b complex128) complex128 { return a / b },
		"DivNoNan":          func(a, b complex128) complex128 { return unlessZero(b, 0, a/b) },
		"MulNoNan":          func(a, b complex128) complex128 { return unlessZero(b, 0, a*b) },
		"Xdivy":             func(a, b complex128) complex128 { return unlessZero(a, a, a/b) },
		"Xmuly":             func(a, b complex128) complex128 { return unlessZero(a, 0, a*b) },
		"SquaredDifference": func(a, b complex128) complex128 { return complex(squaredModulus(a-b), 0) },

		// These are the real formulas at the conjugate of y. For Tanh and Sigmoid, TensorFlow leaves it to the graph to conjugate.
		"TanhGrad":       func(y, dy complex128) complex128 { return dy * (1 - y*y) },
		"SigmoidGrad":    func(y, dy complex128) complex128 { return dy * y * (1 - y) },
		"SqrtGrad":       func(y, dy complex128) complex128 { return unlessZero(dy, 0, 0.5*dy/cmplx.Conj(y)) },
		"RsqrtGrad":      func(y, dy complex128) complex128 { return unlessZero(dy, 0, -0.5*dy*cmplx.Conj(y*y*y)) },
		"ReciprocalGrad": func(y, dy complex128) complex128 { return unlessZero(dy, 0, -dy*cmplx.Conj(y*y)) },
	}
}

func unlessZero(operand, ifZero, otherwise complex128) complex128 {
	if operand == 0 {
		return ifZero
	}
	return otherwise
}

// complexProduct is the reduction that no formula of real numbers can stand for.
func complexProduct[T complex64 | complex128]() Reduction {
	dtype := tensor.DTypeOf[T]()
	return Reduction{Name: "Prod", In: dtype, Total: dtype, loop: func(a Args) {
		for i := range a.Rows {
			totals := rowOf[T](a.Z, i, a.Cols)
			for j := 0; j < len(totals) && (a.Z.Step == 0 || i == 0 && a.continues == 0); j++ {
				totals[j] = 1
			}
			for j, value := range rowOf[T](a.X, i, a.Cols) {
				totals[min(j, len(totals)-1)] *= value
			}
		}
	}}
}
