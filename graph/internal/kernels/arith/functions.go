package arith

import (
	"math"
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
)

const gradientArgs = "(y: T, dy: T) -> (z: T)"

func floatFunctions[T kit.Float]() []row {
	return []row{
		unaryOp("Sqrt"+unaryArgs, 2, sqrt[T]),
		unaryOp("Rsqrt"+unaryArgs, 3, rsqrt[T]),
		unaryOp("Exp"+unaryArgs, 6, kit.Exp[T]),
		unaryOp("Sin"+unaryArgs, 10, inFloat64[T](math.Sin)),
		unaryOp("Cos"+unaryArgs, 10, inFloat64[T](math.Cos)),
		unaryOp("Tanh"+unaryArgs, 8, inFloat64[T](math.Tanh)),
		unaryOp("Sigmoid"+unaryArgs, 7, sigmoid[T]),
		gradientOp("TanhGrad"+gradientArgs, 1, tanhGradient[T]),
	}
}

func float32Functions() []row { return []row{unaryOp("Tanh"+unaryArgs, 5, kit.TanhFloat32)} }

func complexFunctions[T kit.Complex]() []row {
	return []row{
		complexOp[T]("Sqrt", cmplx.Sqrt),
		complexOp[T]("Rsqrt", func(a complex128) complex128 { return 1 / cmplx.Sqrt(a) }),
		complexOp[T]("Exp", cmplx.Exp),
		complexOp[T]("Sin", cmplx.Sin),
		complexOp[T]("Cos", cmplx.Cos),
		complexOp[T]("Tanh", complexTanh),
		complexOp[T]("Sigmoid", func(a complex128) complex128 { return 1 / (1 + cmplx.Exp(-a)) }),
		gradientOp("TanhGrad"+gradientArgs, 4, complexTanhGradient[T]),
	}
}

// inFloat64 returns the loop for a function that costs much more than the call to it.
func inFloat64[T kit.Float](f func(float64) float64) unaryLoop[T, T] {
	return each(func(a T) T { return T(f(float64(a))) })
}

func complexOp[T kit.Complex](name string, f func(complex128) complex128) row {
	return unaryOp(name+unaryArgs, 40, each(func(a T) T { return T(f(complex128(a))) }))
}

func sqrt[T kit.Float](y, x []T)  { each(func(a T) T { return T(math.Sqrt(float64(a))) })(y, x) }
func rsqrt[T kit.Float](y, x []T) { each(func(a T) T { return 1 / T(math.Sqrt(float64(a))) })(y, x) }

func sigmoid[T kit.Float](y, x []T) {
	negate(y, x)
	kit.Exp(y, y)
	each(func(e T) T { return 1 / (1 + e) })(y, y)
}

// complexTanh is [cmplx.Tanh], but for a real part so large that that would divide infinities.
func complexTanh(a complex128) complex128 {
	if math.Abs(real(a)) > 300 {
		return complex(math.Copysign(1, real(a)), 0)
	}
	return cmplx.Tanh(a)
}

func tanhGradient[T kit.Float](z, y, dy []T) {
	zip(func(y, dy T) T { return dy * (1 - y*y) })(z, y, dy)
}

func complexTanhGradient[T kit.Complex](z, y, dy []T) {
	zip(func(y, dy T) T { return dy * T(cmplx.Conj(complex128(1-y*y))) })(z, y, dy)
}
