package kit

import "math"

// Exp sets each element of y to e to the power of that of x. They may be the same slice.
func Exp[T Float](y, x []T) {
	y = y[:len(x)]
	if _, single := any(T(0)).(float32); !single {
		for i, a := range x {
			y[i] = T(math.Exp(float64(a)))
		}
		return
	}
	for i, a := range x {
		fraction, k := splitExp(float32(a), 110)
		y[i] = T((1 + fraction) * powerOfTwo(k>>1) * powerOfTwo(k-k>>1)) // 2^k itself may be out of range.
	}
}

// TanhFloat32 sets each element of y to the hyperbolic tangent of that of x. They may be the same slice.
func TanhFloat32(y, x []float32) {
	y = y[:len(x)]
	for i, a := range x {
		fraction, k := splitExp(2*a, 20)
		scale := powerOfTwo(k)
		m := scale*fraction + (scale - 1) // e^2a - 1, with no cancellation near 0
		y[i] = m / (m + 2)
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
