package vector

// Relu gives max(x, 0).
func Relu(y, x []float32) {
	if fast(y, x) {
		reluAVX2(y, x)
		return
	}
	each(func(a float32) float32 { return max(a, 0) })(y, x)
}

// Relu6 holds x between 0 and 6.
func Relu6(y, x []float32) {
	if fast(y, x) {
		relu6AVX2(y, x)
		return
	}
	each(func(a float32) float32 { return min(max(a, 0), 6) })(y, x)
}

// ReluGradient multiplies dy by 0 where x is not positive, so a dy that is not finite gives NaN there.
func ReluGradient(z, dy, x []float32) {
	if fastPair(z, dy, x) {
		reluGradientAVX2(z, dy, x)
		return
	}
	zip(func(dy, x float32) float32 {
		var slope uint32 // A branch on the sign would be mispredicted half the time.
		if x > 0 {
			slope = 1
		}
		return dy * float32(slope)
	})(z, dy, x)
}

// TanhGradient takes Tanh's result, y.
func TanhGradient(z, y, dy []float32) {
	if fastPair(z, y, dy) {
		tanhGradientAVX2(z, y, dy)
		return
	}
	zip(func(y, dy float32) float32 { return dy * (1 - float32(y*y)) })(z, y, dy)
}

// SigmoidGradient takes Sigmoid's result, y.
func SigmoidGradient(z, y, dy []float32) {
	if fastPair(z, y, dy) {
		sigmoidGradientAVX2(z, y, dy)
		return
	}
	zip(func(y, dy float32) float32 { return dy * y * (1 - y) })(z, y, dy)
}
