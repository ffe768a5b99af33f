package arith

import (
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func complexFunctions[T kernelutil.Complex]() []kernelutil.Row {
	function := func(name string, f func(complex128) complex128) kernelutil.Row {
		return unaryOp(name+unaryArgs, 40, each(func(a T) T { return T(f(complex128(a))) }))
	}
	pair := func(signature string, f func(a, b complex128) complex128) kernelutil.Row {
		return binaryOp(signature, 60, zip(func(a, b T) T { return T(f(complex128(a), complex128(b))) }))
	}
	return []kernelutil.Row{
		function("Sqrt", cmplx.Sqrt), function("Exp", cmplx.Exp), function("Log", cmplx.Log),
		function("Expm1", complexExpm1), function("Log1p", complexLog1p),
		function("Sin", cmplx.Sin), function("Cos", cmplx.Cos), function("Tan", mirrored(complexTanh)),
		function("Asin", complexAsin), function("Acos", complexAcos), function("Atan", mirrored(complexAtanh)),
		function("Sinh", cmplx.Sinh), function("Cosh", cmplx.Cosh), function("Tanh", complexTanh),
		function("Asinh", mirrored(complexAsin)), function("Acosh", complexAcosh), function("Atanh", complexAtanh),
		function("Rsqrt", func(a complex128) complex128 { return 1 / cmplx.Sqrt(a) }),
		function("Sigmoid", func(a complex128) complex128 { return 1 / (1 + cmplx.Exp(-a)) }),
		function("Sign", func(a complex128) complex128 { return unlessZero(a, a/complex(cmplx.Abs(a), 0)) }),
		pair("Pow"+binaryArgs, func(a, b complex128) complex128 { return cmplx.Exp(b * cmplx.Log(a)) }),
		pair("Xlogy"+binaryArgs, func(a, b complex128) complex128 { return unlessZero(a, a*cmplx.Log(b)) }),
		pair("Xlog1py"+binaryArgs, func(a, b complex128) complex128 { return unlessZero(a, a*complexLog1p(b)) }),
		pair(squaredDifferenceSignature, func(a, b complex128) complex128 { return complex(squaredModulus(a-b), 0) }),
	}
}

// complexParts are the ops that take a complex number apart, or make one.
func complexParts[T kernelutil.Complex, Part kernelutil.Float]() []kernelutil.Row {
	const (
		partArgs  = "(input: T) -> (output: Tout)"
		partAttrs = " {T: complex64|complex128 = complex64, Tout: float32|float64 = float32}"
		joinAttrs = " {T: float32|float64 = float32, Tout: complex64|complex128 = complex64}"
	)
	return []kernelutil.Row{
		withOutputType[Part](unaryOp("Real"+partArgs+partAttrs, 1, realPart[T, Part])),
		withOutputType[Part](unaryOp("Imag"+partArgs+partAttrs, 1, imaginaryPart[T, Part])),
		withOutputType[Part](unaryOp("Angle"+partArgs+partAttrs, 20, each(func(a T) Part { return Part(atan2(imag(complex128(a)), real(complex128(a)))) }))),
		withOutputType[Part](unaryOp("ComplexAbs(x: T) -> (y: Tout)"+partAttrs, 8, modulus[T, Part])),
		withOutputType[T](binaryOp("Complex(real: T, imag: T) -> (out: Tout)"+joinAttrs, 1, joinParts[T, Part])),
		unaryOp("Conj(input: T) -> (output: T) {T: type = complex64}", 1, conjugate[T]),
	}
}

// withOutputType makes a row refuse a node whose attribute "Tout" is not R.
func withOutputType[R tensor.Element](r kernelutil.Row) kernelutil.Row {
	factory, want := r.Kernel, tensor.DTypeOf[R]()
	r.Kernel = func(n *op.Node) (op.Kernel, error) {
		if got := n.Type("Tout"); got != want {
			return nil, errs.Invalid("with T = %v, Tout must be %v, not %v", n.Type("T"), want, got)
		}
		return factory(n)
	}
	return r
}

func realPart[T kernelutil.Complex, Part kernelutil.Float](y []Part, x []T) {
	each(func(a T) Part { return Part(real(complex128(a))) })(y, x)
}

func imaginaryPart[T kernelutil.Complex, Part kernelutil.Float](y []Part, x []T) {
	each(func(a T) Part { return Part(imag(complex128(a))) })(y, x)
}

func modulus[T kernelutil.Complex, Part kernelutil.Float](y []Part, x []T) {
	each(func(a T) Part { return Part(cmplx.Abs(complex128(a))) })(y, x)
}

func joinParts[T kernelutil.Complex, Part kernelutil.Float](z []T, x, y []Part) {
	zip(func(a, b Part) T { return T(complex(float64(a), float64(b))) })(z, x, y)
}

func conjugate[T kernelutil.Complex](y, x []T) {
	each(func(a T) T { return T(cmplx.Conj(complex128(a))) })(y, x)
}

// byParts applies a loop to the real parts, and to the imaginary ones.
func byParts[T kernelutil.Complex](loop binaryLoop[float64, float64]) binaryLoop[T, T] {
	return func(z, x, y []T) {
		parts := make([]float64, 4)
		zip(func(a, b T) T {
			p, q := complex128(a), complex128(b)
			parts[0], parts[1], parts[2], parts[3] = real(p), imag(p), real(q), imag(q)
			loop(parts[:2], parts[:2], parts[2:])
			return T(complex(parts[0], parts[1]))
		})(z, x, y)
	}
}
