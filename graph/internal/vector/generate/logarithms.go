package main

import "math"

func (g generator) logarithms() {
	g.unary("Log", floats, ln)
	g.unary("Log1p", floats, log1p)
	// A square that overflows gives NaN, and so is declined.
	g.unary("Asinh", floats, func(x vec) vec {
		s := square(x)
		return log1p(x.Abs().Add(s.Div(s.Add(1).Sqrt().Add(1)))).Or(x.SignBit())
	}, declining)
	g.unary("Acosh", floats, func(x vec) vec {
		t := x.Sub(1)
		return declineUnless(t.GreaterEqual(0).And(t.Less(1e15)), log1p(t.Add(t.MulAdd(t, t.Add(t)).Sqrt())))
	}, declining)
	g.unary("Atanh", floats, func(x vec) vec {
		a := x.Abs()
		return log1p(a.Add(a).Div(x.Like(1).Sub(a))).Mul(0.5).Or(x.SignBit())
	})
}

func minNormal(x vec) float64 { return math.Ldexp(1, 1-x.MaxExponent()) }

// splitLog returns the parts of x = mantissa × 2^k, with the mantissa between √½ and √2.
func splitLog(x vec) (mantissa, k vec) {
	fraction, least := x.FractionBits(), x.Like(math.Sqrt2/2).Bits()
	moved := x.Bits().Add(x.MaxExponent() << fraction).Sub(least)
	biased := moved.ShiftRight(fraction).AsFloat().Or(x.Rounder())
	return moved.And(1<<fraction - 1).Add(least).AsFloat(), biased.Sub(x.Rounder() + float64(x.MaxExponent()))
}

// atanhTail is 2 atanh(s) / s - 2, for the s = (m - 1) / (m + 1) of a mantissa. Log m is 2 atanh(s).
func atanhTail(s vec, tolerance float64) vec {
	const limit = 0.0295 // of s²
	return series(square(s), 0, limit, 2*tolerance/limit, func(k int) float64 { return 2 / float64(2*k+3) }).Mul(square(s))
}

// logWithin is log x plus a small correction. Like TensorFlow's kernels, it takes subnormals for zeros.
func logWithin(x vec, tolerance float64, correction vec) vec {
	mantissa, k := splitLog(x)
	f, parts := mantissa.Sub(1), pieces(x, ln2, 2)
	s := f.Div(f.Add(2))
	small := k.MulAdd(parts[1], correction).SubProduct(s, f.Sub(atanhTail(s, tolerance))) // 2s is f - s×f.
	result := x.Less(math.Inf(1)).Select(k.MulAdd(parts[0], f.Add(small)), x)
	return x.Less(minNormal(x)).Select(x.Less(0).Select(x.Like(math.NaN()), math.Inf(-1)), result)
}

func ln(x vec) vec { return logWithin(x, epsilon(x), x.Like(0)) }

// log1p makes up for what rounding 1 + x loses.
func log1p(x vec) vec {
	sum := x.Add(1)
	return logWithin(sum, epsilon(x), x.Sub(sum.Sub(1)).Div(sum)).Or(x.SignBit())
}

// preciseLog returns the logarithm of a normal float64 as a sum of two.
func preciseLog(x vec) (high, low vec) {
	const ln2High = 0x1.62e42fefa38p-1 // so short that its product with an exponent is exact
	mantissa, k := splitLog(x)
	f, divisor := mantissa.Sub(1), mantissa.Add(1)
	s := f.Div(divisor)
	lost := f.SubProduct(s, divisor).SubProduct(s, mantissa.Sub(divisor.Sub(1))).Div(divisor)
	tail := s.MulAdd(atanhTail(s, 0x1p-62), k.MulAdd(math.Ln2-ln2High, lost.Mul(square(s).MulAdd(2, 2))))
	high, low = exactSum(k.Mul(ln2High), s.Add(s))
	return exactSum(high, low.Add(tail))
}

// exactSum returns a sum and what rounding took from it. The first term must be the larger, or 0.
func exactSum(a, b vec) (sum, lost vec) {
	sum = a.Add(b)
	return sum, a.Sub(sum).Add(b)
}
