package main

import "math"

func (g generator) trigonometry() {
	g.unary("Sin", floats, func(x vec) vec { return newAngle(x).sine(0).Xor(x.SignBit()) }, declining)
	g.unary("Cos", floats, func(x vec) vec { return newAngle(x).sine(1) }, declining)
	g.unary("Tan", floats, func(x vec) vec {
		a := newAngle(x)
		return a.sine(0).Div(a.sine(1)).Xor(x.SignBit())
	}, declining)
	g.unary("Atan", floats, func(x vec) vec { return acuteAngle(x.Abs(), x.Like(1)).Or(x.SignBit()) })
	g.unary("Asin", floats, func(x vec) vec { return acuteAngle(x.Abs(), otherSide(x)).Or(x.SignBit()) })
	g.unary("Acos", floats, func(x vec) vec { return upperAngle(otherSide(x), x) })
	g.binary("Atan2", floats, func(y, x vec) vec {
		size := y.Abs().Add(x.Abs())
		return declineUnless(size.Greater(1e-25).And(size.Less(1e25)), upperAngle(y.Abs(), x).Or(y.SignBit()))
	}, declining)
}

// angle is some quarter turns, and the sine and cosine of what is left.
type angle struct{ quarters, sin, cos vec }

// newAngle reduces |x|. It declines one that would take more digits of π.
func newAngle(x vec) angle {
	const limit = 0.8
	a := x.Abs()
	shifted, _, r := reduce(declineUnless(a.Less(math.Ldexp(1, x.FractionBits()*3/4)), a), halfPi, 3)
	cos := series(square(r), 0, limit*limit, epsilon(x), func(k int) float64 { return alternating(k+1) / factorial(2*k+2) }).MulAdd(square(r), 1)
	return angle{shifted.Bits(), odd(r, limit, epsilon(x), func(k int) float64 { return alternating(k) / factorial(2*k+1) }), cos}
}

// sine returns that of the angle plus some quarter turns.
func (a angle) sine(more int) vec {
	quarters := a.quarters
	if more > 0 {
		quarters = quarters.Add(more)
	}
	sign := quarters.ShiftLeft(8*quarters.Type().Size() - 2).AsFloat().SignBit()
	return quarters.And(1).Equal(0).Select(a.sin, a.cos).Xor(sign)
}

// otherSide is √(1 - x²).
func otherSide(x vec) vec { return x.Like(1).SubProduct(x, x).Sqrt() }

// acuteAngle is atan(y / x), where neither is negative. It measures from the nearest multiple of π/4.
func acuteAngle(y, x vec) vec {
	const limit = math.Sqrt2 - 1
	isLow, isHigh := y.LessEqual(x.Mul(limit)), y.Mul(limit).Greater(x)
	choose := func(low vec, middle, high any) vec { return isLow.Select(low, isHigh.Select(y.Like(high), middle)) }
	tangent := choose(y, y.Sub(x), x.Neg()).Div(choose(x, y.Add(x), y))
	rest := odd(tangent, limit, epsilon(y), func(k int) float64 { return alternating(k) / float64(2*k+1) })
	quarters, parts := choose(y.Like(0), 0.5, 1), pieces(y, halfPi, 2)
	return quarters.MulAdd(parts[0], quarters.MulAdd(parts[1], rest))
}

// upperAngle is the angle of a point whose y is not negative.
func upperAngle(y, x vec) vec {
	acute := acuteAngle(y, x.Abs())
	return x.Less(0).Select(x.Like(math.Pi).Sub(acute), acute)
}
