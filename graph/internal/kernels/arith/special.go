package arith

import "math"

// log is [math.Log], whose assembly would misread a subnormal that counts as zero.
func log(x float64) float64 {
	if x == 0 {
		return math.Inf(-1)
	}
	return math.Log(x)
}

// Past largeExponent, e^x may overflow where half of it doesn't.
const largeExponent = 709

func cosh(x float64) float64 {
	if math.Abs(x) > largeExponent {
		root := math.Exp(math.Abs(x) / 2)
		return root / 2 * root
	}
	return math.Cosh(x)
}

func sinh(x float64) float64 {
	if math.Abs(x) > largeExponent {
		return math.Copysign(cosh(x), x)
	}
	return math.Sinh(x)
}

// atan2 is [math.Atan2], which loses the sign of y if y/x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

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
