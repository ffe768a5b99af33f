package vector

import (
	"math/cmplx"
	"sync"
	"unsafe"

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
	t.add("Exp", complexExp[T, Part](t))
	t.add("ComplexAbs", unary(6, func(a T) Part { return Part(cmplx.Abs(complex128(a))) }))
	t.add("Real", FromUnary(OperationsPerNanosecond, realParts[T, Part]))
	t.add("Imag", FromUnary(OperationsPerNanosecond, imaginaryParts[T, Part]))
	t.add("Complex", FromBinary(OperationsPerNanosecond, joinParts[T, Part], nil))
	t.add("Add", byParts(t[key{name: "Add", in: tensor.DTypeOf[Part]()}], addWhole[T]))
	t.add("Sub", byParts(t[key{name: "Sub", in: tensor.DTypeOf[Part]()}], subtractWhole[T]))
}

func multiplyComplex[T complex64 | complex128](z, x, y []T) {
	zip(func(a, b T) T { return a * b })(z, x, y)
}

func addWhole[T complex64 | complex128](z, x, y []T) {
	zip(func(a, b T) T { return a + b })(z, x, y)
}

func subtractWhole[T complex64 | complex128](z, x, y []T) {
	zip(func(a, b T) T { return a - b })(z, x, y)
}

// complexBlock is how many complex numbers a function with several steps takes through them at once.
const complexBlock = 256

// addComplexDivisions divides complex64s as complex128s, in which their products need no scaling.
func (t table) addComplexDivisions() {
	widen, narrow := t[key{"Cast", tensor.Float32, tensor.Float64}], t[key{"Cast", tensor.Float64, tensor.Float32}]
	rooms := sync.Pool{New: func() any { return new([3][complexBlock]complex128) }}
	t.add("Div", binary(8, func(a, b complex128) complex128 { return a / b }))
	t.add("Div", FromBinary(3*OperationsPerNanosecond, func(z, x, y []complex64) {
		room, _ := rooms.Get().(*[3][complexBlock]complex128)
		defer rooms.Put(room)
		for first := 0; first < len(z); first += complexBlock {
			n := min(complexBlock, len(z)-first)
			widened := func(to []complex128, from []complex64) []complex128 {
				from = from[min(first, len(from)-1):][:min(n, len(from))]
				Unary(widen, partsOf[float64](to), partsOf[float32](from))
				for i := len(from); i < n; i++ {
					to[i] = to[0]
				}
				return to
			}
			divideUnscaled(room[0][:n], widened(room[1][:], x), widened(room[2][:], y))
			Unary(narrow, partsOf[float32](z[first:]), partsOf[float64](room[0][:n]))
		}
	}, nil))
}

// divideUnscaled leaves infinities and zero divisors to Go.
func divideUnscaled(z, x, y []complex128) {
	x, y = x[:len(z)], y[:len(z)]
	sum := 0.0
	for i, a := range x {
		b := y[i]
		scale := 1 / squaredModulus(b)
		re, im := (real(a)*real(b)+imag(a)*imag(b))*scale, (imag(a)*real(b)-real(a)*imag(b))*scale
		z[i] = complex(re, im)
		sum += re + im
	}
	for i := 0; sum*0 != 0 && i < len(z); i++ {
		if (real(z[i])+imag(z[i]))*0 != 0 {
			z[i] = x[i] / y[i]
		}
	}
}

// complexExp takes e^re × (cos im, sin im) in vectors. It leaves to Go whatever is not finite that way.
func complexExp[T complex64 | complex128, Part float32 | float64](t table) *Function {
	find := func(name string) *Function { return t[key{name: name, in: tensor.DTypeOf[Part]()}] }
	exp, sin, cos := find("Exp"), find("Sin"), find("Cos")
	rooms := sync.Pool{New: func() any { return new([4][complexBlock]Part) }}
	return FromUnary(5*OperationsPerNanosecond, func(y, x []T) {
		room, _ := rooms.Get().(*[4][complexBlock]Part)
		defer rooms.Put(room)
		for first := 0; first < len(x); first += complexBlock {
			n := min(complexBlock, len(x)-first)
			to, from := partsOf[Part](y[first:][:n]), partsOf[Part](x[first:][:n])
			moduli, angles, sines, cosines := room[0][:n], room[1][:n], room[2][:n], room[3][:n]
			for i := range n {
				moduli[i], angles[i] = from[2*i], from[2*i+1]
			}
			Unary(exp, moduli, moduli)
			Unary(sin, sines, angles)
			Unary(cos, cosines, angles)
			for i, modulus := range moduli {
				if re := modulus * cosines[i]; re*0 == 0 {
					to[2*i], to[2*i+1] = re, modulus*sines[i]
				} else {
					y[first+i] = T(cmplx.Exp(complex128(x[first+i])))
				}
			}
		}
	})
}

func partsOf[Part float32 | float64, T complex64 | complex128](z []T) []Part {
	return unsafe.Slice((*Part)(unsafe.Pointer(&z[0])), 2*len(z))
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
func byParts[T complex64 | complex128](onParts *Function, whole func(z, x, y []T)) *Function {
	f := FromBinary(callOperations, whole, nil)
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
		"Sqrt": cmplx.Sqrt, "Log": cmplx.Log, "Expm1": complexExpm1, "Log1p": complexLog1p,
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
