package kit

import "math"

// CoarseExp returns e to the power x with a relative error below 1e-8, which is
// enough for a float32, in a fraction of the time of [math.Exp]. Beyond the range
// of a float32 it returns some number that rounds to zero or to infinity.
func CoarseExp(x float64) float64 {
	const (
		limit   = 150
		rounder = 3 << 51 // Adding it leaves the nearest integer in a float64's low bits.
	)
	if x > limit {
		x = limit
	} else if x < -limit {
		x = -limit
	}
	// With x = k ln 2 + r, the result is 2^k times a short Taylor series in r.
	rounded := x*math.Log2E + rounder
	r := x - (rounded-rounder)*math.Ln2
	r2 := r * r
	low := 1 + r + r2*(1.0/2+r*(1.0/6))
	high := 1.0/24 + r*(1.0/120) + r2*(1.0/720+r*(1.0/5040))
	return (low + r2*r2*high) * math.Float64frombits((math.Float64bits(rounded)+1023)<<52)
}

// Exp sets each element of y to e to the power of that of x. They may be the same slice.
func Exp[T Float](y, x []T) {
	y = y[:len(x)]
	if _, single := any(T(0)).(float32); single {
		for i, power := range x {
			y[i] = T(CoarseExp(float64(power)))
		}
		return
	}
	for i, power := range x {
		y[i] = T(math.Exp(float64(power)))
	}
}
