package vector

import (
	"math"
	"math/cmplx"
)

// Package cmplx overflows for large arguments, loses digits for small ones, and takes the wrong side of some
// branch cuts. The inverse functions here follow Kahan, "Branch cuts for complex elementary functions".

// onePlus and oneMinus keep the sign of a zero imaginary part, which chooses the side of a cut.
func onePlus(a complex128) complex128  { return complex(1+real(a), imag(a)) }
func oneMinus(a complex128) complex128 { return complex(1-real(a), -imag(a)) }

// mirrored turns an odd circular function into its hyperbolic counterpart, or the reverse.
func mirrored(f func(complex128) complex128) func(complex128) complex128 {
	return func(a complex128) complex128 {
		b := f(complex(imag(a), real(a)))
		return complex(imag(b), real(b))
	}
}

func complexAsin(a complex128) complex128 {
	m, p := cmplx.Sqrt(oneMinus(a)), cmplx.Sqrt(onePlus(a))
	return complex(Atan2(real(a), real(m)*real(p)-imag(m)*imag(p)), math.Asinh(real(m)*imag(p)-imag(m)*real(p)))
}

func complexAcos(a complex128) complex128 {
	m, p := cmplx.Sqrt(oneMinus(a)), cmplx.Sqrt(onePlus(a))
	return complex(2*Atan2(real(m), real(p)), math.Asinh(real(p)*imag(m)-imag(p)*real(m)))
}

func complexAcosh(a complex128) complex128 {
	b := complexAcos(a)
	return complex(math.Abs(imag(b)), math.Copysign(real(b), imag(a)))
}

func complexAtanh(a complex128) complex128 {
	x, y := math.Abs(real(a)), imag(a)
	if modulus := math.Hypot(x, y); modulus > 1e150 { // Its square would overflow.
		return complex(real(a)/modulus/modulus, math.Copysign(math.Pi/2, y))
	}
	return complex(math.Copysign(math.Log1p(4*x/((1-x)*(1-x)+y*y))/4, real(a)), Atan2(2*y, (1-x)*(1+x)-y*y)/2)
}

// complexTanh is [cmplx.Tanh], but for a real part so large that that would divide infinities.
func complexTanh(a complex128) complex128 {
	if math.Abs(real(a)) > 300 {
		return complex(math.Copysign(1, real(a)), 0)
	}
	return cmplx.Tanh(a)
}

func complexExpm1(a complex128) complex128 {
	sin, cos := math.Sincos(imag(a))
	half := math.Sin(imag(a) / 2)
	return complex(math.Expm1(real(a))*cos-2*half*half, math.Exp(real(a))*sin)
}

func complexLog1p(a complex128) complex128 {
	if cmplx.Abs(a) < 0.5 { // Adding 1 would lose digits.
		return complex(math.Log1p(2*real(a)+squaredModulus(a))/2, cmplx.Phase(onePlus(a)))
	}
	return cmplx.Log(onePlus(a))
}

func squaredModulus(a complex128) float64 { return real(a)*real(a) + imag(a)*imag(a) }
