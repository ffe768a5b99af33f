package main

import (
	"math"
	"math/big"
	"slices"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Polynomials are derived here from Taylor series, so one formula serves any precision.
// Products are converted explicitly, or Go could fuse them and the generated files would depend on the machine.

// epsilon is the error that is allowed to an approximation: an eighth of a last place.
func epsilon(x vec) float64 { return math.Ldexp(1, -x.FractionBits()-3) }

// polynomial takes its coefficients from the constant term up.
func polynomial(x vec, coefficients ...float64) vec {
	sum := x.Like(coefficients[len(coefficients)-1])
	for _, coefficient := range slices.Backward(coefficients[:len(coefficients)-1]) {
		sum = sum.MulAdd(x, coefficient)
	}
	return sum
}

// series returns the sum of coefficient(k) × x^k, to within a tolerance if x is between low and high. It uses
// Chebyshev's economization: subtracting a multiple of his polynomial cancels the last term with the least error.
func series(x vec, low, high, tolerance float64, coefficient func(k int) float64) vec {
	const terms = 28
	middle, radius := (low+high)/2, (high-low)/2
	monic, peaks := [][]float64{{2}, {-middle, 1}}, []float64{2, radius}
	coefficients := []float64{coefficient(0), coefficient(1)}
	for k := 2; k < terms; k++ {
		next := slices.Concat([]float64{0}, monic[k-1])
		for i, c := range monic[k-1] {
			next[i] -= float64(middle * c)
		}
		for i, c := range monic[k-2] {
			next[i] -= float64(radius * radius / 4 * c)
		}
		monic, peaks, coefficients = append(monic, next), append(peaks, peaks[k-1]*radius/2), append(coefficients, coefficient(k))
	}
	for k := terms - 1; k > 1; k-- {
		last := coefficients[k]
		if tolerance -= float64(math.Abs(last) * peaks[k]); tolerance < 0 {
			break
		}
		for i, c := range monic[k] {
			coefficients[i] -= float64(last * c)
		}
		coefficients = coefficients[:k]
	}
	return polynomial(x, coefficients...)
}

// odd returns x plus the sum of coefficient(k) × x^(2k+1) from k = 1, with a relative tolerance if |x| is within a limit.
func odd(x vec, limit, tolerance float64, coefficient func(k int) float64) vec {
	s := square(x)
	return series(s, 0, limit*limit, tolerance/(limit*limit), func(k int) float64 { return coefficient(k + 1) }).Mul(s).MulAdd(x, x)
}

func factorial(n int) float64 {
	if n == 0 {
		return 1
	}
	return float64(n) * factorial(n-1)
}

func alternating(k int) float64 { return float64(1 - k%2*2) }

// Constants with more digits than a float64 has.
const (
	ln2    = "0.6931471805599453094172321214581765680755001343602552541206800"
	halfPi = "1.5707963267948966192313216916397514420985846996875529104874723"
)

// pieces returns floats of x's type whose sum is ever nearer to a constant.
func pieces(x vec, constant string, count int) []float64 {
	rest, _ := new(big.Float).SetPrec(200).SetString(constant)
	all := make([]float64, count)
	for i := range all {
		if all[i], _ = rest.Float64(); x.Type() == tensor.Float32 {
			all[i] = float64(float32(all[i]))
		}
		rest.Sub(rest, big.NewFloat(all[i]))
	}
	return all
}

// reduce returns the multiple of a constant that is nearest to x, plus x's Rounder and without, and what is left of x.
func reduce(x vec, constant string, count int) (shifted, multiple, rest vec) {
	parts := pieces(x, constant, count)
	shifted = x.MulAdd(1/parts[0], x.Rounder())
	multiple = shifted.Sub(x.Rounder())
	for _, part := range parts {
		x = multiple.MulAdd(-part, x)
	}
	return shifted, multiple, x
}
