package vector

import "math"

// Exp gives e to the power of x.
func Exp(y, x []float32) {
	if fast(y, x) {
		expAVX2(y, x)
		return
	}
	y = y[:len(x)]
	for i, a := range x {
		fraction, k := splitExp(a, 110)
		y[i] = (1 + fraction) * powerOfTwo(k>>1) * powerOfTwo(k-k>>1) // 2^k itself may be out of range.
	}
}

// Sigmoid gives 1 / (1 + e^-x).
func Sigmoid(y, x []float32) {
	if fast(y, x) {
		sigmoidAVX2(y, x)
		return
	}
	Negate(y, x)
	y = y[:len(x)]
	Exp(y, y)
	each(func(e float32) float32 { return 1 / (1 + e) })(y, y)
}

// Tanh gives the hyperbolic tangent.
func Tanh(y, x []float32) {
	if fast(y, x) {
		tanhAVX2(y, x)
		return
	}
	y = y[:len(x)]
	for i, a := range x {
		fraction, k := splitExp(2*a, 20)
		scale := powerOfTwo(k)
		m := scale*fraction + (scale - 1)       // e^2a - 1, with no cancellation near 0
		sign := math.Float32bits(a) & (1 << 31) // The sums lose that of -0.
		y[i] = math.Float32frombits(math.Float32bits(m/(m+2)) | sign)
	}
}

// Erf uses erf x = tanh(x × p(x²)), where p is a minimax fit that keeps the
// relative error of erf below 1e-7 before rounding.
func Erf(y, x []float32) {
	if fast(y, x) {
		erfAVX2(y, x)
		return
	}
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
	Tanh(y, y)
}

// Erfc uses erfc |x| = e^(-x²) × t × p(t - ½), where t = 2 / (2 + |x|) and p is a
// minimax fit with a relative error below 5e-8. So the far tail keeps its leading digits.
func Erfc(y, x []float32) {
	if fast(y, x) {
		erfcAVX2(y, x)
		return
	}
	var buffer [64]float32
	for len(x) > 0 {
		gaussians := buffer[:min(len(x), len(buffer))]
		for i, a := range x[:len(gaussians)] {
			gaussians[i] = -a * a
		}
		Exp(gaussians, gaussians)
		for i, gaussian := range gaussians {
			t := 2 / (2 + abs(x[i]))
			u := t - 0.5
			high := -0.171868028 + u*(-0.10300023+u*(0.095328113+u*(0.0483226834+u*-0.059093785)))
			tail := gaussian * t * (0.510791372 + u*(0.687160972+u*(0.558939239+u*(0.145740891+u*high))))
			y[i] = [2]float32{tail, 2 - tail}[math.Float32bits(x[i])>>31]
		}
		y, x = y[len(gaussians):], x[len(gaussians):]
	}
}

// splitExp returns the parts of e^x = (1 + fraction) × 2^k, with x held within ±limit.
// It stays in float32, since on amd64 a conversion makes each element wait for the last.
func splitExp(x, limit float32) (fraction float32, k int32) {
	const (
		rounder = 3 << 22     // Adding it leaves the nearest integer in a float32's low bits.
		ln2High = 355.0 / 512 // so short that its product with k is exact
	)
	if x > limit {
		x = limit
	} else if x < -limit {
		x = -limit
	}
	rounded := x*math.Log2E + rounder
	whole := rounded - rounder
	r := x - whole*ln2High - whole*(math.Ln2-ln2High)
	r2 := r * r
	series := 1.0/2 + r*(1.0/6) + r2*(1.0/24+r*(1.0/120)+r2*(1.0/720+r*(1.0/5040)))
	return r + r2*series, int32(math.Float32bits(rounded) - math.Float32bits(rounder))
}

func powerOfTwo(k int32) float32 { return math.Float32frombits(uint32(k+127) << 23) }
