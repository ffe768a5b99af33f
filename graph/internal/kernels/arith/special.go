package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
)

// erfFloat32 uses erf x = tanh(x × p(x²)), where p is a minimax fit that keeps the
// relative error of erf below 1e-7 before rounding.
func erfFloat32(y, x []float32) {
	const saturated = 4.2 // From here on, erf rounds to 1.
	y = y[:len(x)]
	for i, a := range x {
		if a > saturated {
			a = saturated
		} else if a < -saturated {
			a = -saturated
		}
		s := a * a
		y[i] = a * (1.12837927 + s*(0.102769056+s*(-1.91830862e-4+s*(-6.19784814e-4+s*(8.76374534e-5+s*(-5.66850577e-6+s*1.41854412e-7))))))
	}
	kit.TanhFloat32(y, y)
}

// erfcFloat32 uses erfc |x| = e^(-x²) × t × p(t - ½), where t = 2 / (2 + |x|) and p is a
// minimax fit with a relative error below 5e-8. So the far tail keeps its leading digits.
func erfcFloat32(y, x []float32) {
	var buffer [64]float32
	for len(x) > 0 {
		gaussians := buffer[:min(len(x), len(buffer))]
		for i, a := range x[:len(gaussians)] {
			gaussians[i] = -a * a
		}
		kit.Exp(gaussians, gaussians)
		for i, gaussian := range gaussians {
			t := 2 / (2 + math.Float32frombits(math.Float32bits(x[i])&^(1<<31)))
			u := t - 0.5
			high := -0.171868028 + u*(-0.10300023+u*(0.095328113+u*(0.0483226834+u*-0.059093785)))
			tail := gaussian * t * (0.510791372 + u*(0.687160972+u*(0.558939239+u*(0.145740891+u*high))))
			y[i] = either(x[i] < 0, 2-tail, tail)
		}
		y, x = y[len(gaussians):], x[len(gaussians):]
	}
}

func logGamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	value, _ := math.Lgamma(x)
	return value
}

// digamma is the derivative of logGamma, and NaN at its poles.
func digamma(x float64) float64 {
	if x <= 0 {
		if x == math.Floor(x) {
			return math.NaN()
		}
		return digamma(1-x) - math.Pi/math.Tan(math.Pi*(x-math.Round(x)))
	}
	steps := 0.0
	for ; x < 12; x++ { // ψ(x) = ψ(x+1) - 1/x, up to where the asymptotic series is exact.
		steps += 1 / x
	}
	s := 1 / (x * x)
	series := s * (1.0/12 - s*(1.0/120-s*(1.0/252-s*(1.0/240-s*(1.0/132-s*(691.0/32760))))))
	return math.Log(x) - 0.5/x - series - steps
}
