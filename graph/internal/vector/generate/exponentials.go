package main

import "math"

func (g generator) exponentials() {
	g.unary("Exp", floats, exp)
	g.unary("Expm1", floats, func(x vec) vec { return x.Greater(saturation(x)).Select(exp(x), smallExpm1(x)).Or(x.SignBit()) })
	g.unary("Tanh", floats, tanh)
	g.unary("Cosh", floats, func(x vec) vec {
		half := halfExp(x.Abs())
		return half.Add(x.Like(0.25).Div(half))
	})
	g.unary("Sinh", floats, func(x vec) vec {
		a, half := x.Abs(), halfExp(x.Abs())
		small := odd(a, 1, epsilon(x), func(k int) float64 { return 1 / factorial(2*k+1) })
		return a.Less(1).Select(small, half.Sub(x.Like(0.25).Div(half))).Or(x.SignBit())
	})
	g.binary("Pow", singles, func(x, y vec) vec { return pow(x, y, singlePower) }, inDoubles, declining)
	g.binary("Pow", doubles, func(x, y vec) vec { return pow(x, y, doublePower) }, declining)
}

func clamp(x vec, limit float64) vec { return x.AtMost(limit).AtLeast(-limit) }

// expm1Near0 is e^r - 1, for what is left of an argument after multiples of log 2.
func expm1Near0(r vec, tolerance float64) vec {
	const limit = 0.35
	return series(r, -limit, limit, tolerance/limit, func(k int) float64 { return 1 / factorial(k+2) }).MulAdd(square(r), r)
}

// splitExp returns the parts of e^x = mantissa × 2^k.
func splitExp(x vec, tolerance float64) (mantissa, k vec) {
	_, k, r := reduce(clamp(x, 0.85*float64(x.MaxExponent())), ln2, 2) // Beyond that, it is 0 or infinite.
	return expm1Near0(r, tolerance).Add(1), k
}

func exp(x vec) vec {
	mantissa, k := splitExp(x, 3*epsilon(x))
	return mantissa.Scale(k)
}

// halfExp is e^x / 2, which may be finite where e^x isn't.
func halfExp(x vec) vec {
	mantissa, k := splitExp(x, epsilon(x))
	return mantissa.Scale(k.Sub(1))
}

// saturation is where e^x has left 1 beyond its last place.
func saturation(x vec) float64 { return float64(x.FractionBits()+5) * math.Ln2 }

// powerOf2 takes a whole exponent plus the Rounder.
func powerOf2(shifted vec) vec {
	return shifted.Bits().Add(shifted.MaxExponent()).ShiftLeft(shifted.FractionBits()).AsFloat()
}

// smallExpm1 is e^x - 1, with x held within its saturation.
func smallExpm1(x vec) vec {
	shifted, _, r := reduce(clamp(x, saturation(x)), ln2, 2)
	scale := powerOf2(shifted)
	return expm1Near0(r, 2*epsilon(x)).MulAdd(scale, scale.Sub(1))
}

func tanh(x vec) vec {
	m := smallExpm1(x.Add(x))
	return m.Div(m.Add(2)).Or(x.SignBit()) // The sums lose the sign of -0.
}

// pow takes the power of a base that is not negative. It skips that for the squares and cubes that models mostly want.
func pow(x, y vec, power func(base, exponent vec) vec) vec {
	isSquare, isCube := y.Equal(2), y.Equal(3)
	isOther := isSquare.Or(isCube).Not()
	result := square(x).Mul(isCube.Select(x, 1)).Variable(max(x.Len(), y.Len()))
	x.Func().If(isOther.Any().Equal(0).Not(), func() {
		isWhole, half := y.Equal(y.Round()), y.Mul(0.5)
		signed := power(x.Abs(), y).Or(isWhole.And(half.NotEqual(half.Round())).Select(x.SignBit(), 0))
		result.Set(isOther.Select(declineUnless(isWhole.Or(x.GreaterEqual(0)), signed), result))
	})
	return result
}

// singlePower works in float64, with enough digits that a power which is exactly a float32 comes out so.
func singlePower(base, exponent vec) vec {
	mantissa, k := splitExp(exponent.Mul(logWithin(base, 0x1p-38, base.Like(0))), 0x1p-31)
	return exponent.Equal(0).Select(base.Like(1), mantissa.Scale(k))
}

// doublePower carries the logarithm as a sum of two floats. It declines the exponents whose powers are often exact.
func doublePower(base, exponent vec) vec {
	high, low := preciseLog(base)
	product := exponent.Mul(high)
	correction := exponent.MulAdd(low, exponent.MulAdd(high, product.Neg()))
	_, k, r := reduce(product, ln2, 2)
	twice, isPowerOf2 := exponent.Add(exponent), base.Bits().And(-1<<base.FractionBits()).AsFloat().Equal(base)
	mayBeExact := twice.Equal(twice.Round()).And(twice.Abs().Less(72).Or(isPowerOf2)) // 3^34 has too many digits.
	isValid := product.Abs().Less(720).And(base.GreaterEqual(minNormal(base))).And(isFinite(base)).And(mayBeExact.Not())
	return declineUnless(isValid, expm1Near0(r.Add(correction), epsilon(base)).Add(1).Scale(k))
}
