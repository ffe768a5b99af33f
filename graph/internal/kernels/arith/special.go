package arith

import "math"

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
