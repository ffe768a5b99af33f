package vector

import "math"

// Add gives x + y.
func Add(z, x, y []float32) {
	if fastPair(z, x, y) {
		addAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return a + b })(z, x, y)
}

// Subtract gives x - y.
func Subtract(z, x, y []float32) {
	if fastPair(z, x, y) {
		subtractAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return a - b })(z, x, y)
}

// Multiply gives x × y.
func Multiply(z, x, y []float32) {
	if fastPair(z, x, y) {
		multiplyAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return a * b })(z, x, y)
}

// Divide gives x / y.
func Divide(z, x, y []float32) {
	if fastPair(z, x, y) {
		divideAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return a / b })(z, x, y)
}

// SquaredDifference gives (x - y)².
func SquaredDifference(z, x, y []float32) {
	if fastPair(z, x, y) {
		squaredDifferenceAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return (a - b) * (a - b) })(z, x, y)
}

// Minimum gives the lesser of x and y, or NaN if either is.
func Minimum(z, x, y []float32) {
	if fastPair(z, x, y) {
		minimumAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return min(a, b) })(z, x, y)
}

// Maximum gives the greater of x and y, or NaN if either is.
func Maximum(z, x, y []float32) {
	if fastPair(z, x, y) {
		maximumAVX2(z, x, y)
		return
	}
	zip(func(a, b float32) float32 { return max(a, b) })(z, x, y)
}

// Negate gives -x.
func Negate(y, x []float32) {
	if fast(y, x) {
		negateAVX2(y, x)
		return
	}
	each(func(a float32) float32 { return -a })(y, x)
}

// Abs gives |x|.
func Abs(y, x []float32) {
	if fast(y, x) {
		absAVX2(y, x)
		return
	}
	each(abs)(y, x)
}

func abs(a float32) float32 { return math.Float32frombits(math.Float32bits(a) &^ (1 << 31)) }

// Square gives x².
func Square(y, x []float32) {
	if fast(y, x) {
		squareAVX2(y, x)
		return
	}
	each(func(a float32) float32 { return a * a })(y, x)
}

// Sqrt gives √x.
func Sqrt(y, x []float32) {
	if fast(y, x) {
		sqrtAVX2(y, x)
		return
	}
	each(func(a float32) float32 { return float32(math.Sqrt(float64(a))) })(y, x)
}

// Rsqrt gives 1 / √x.
func Rsqrt(y, x []float32) {
	if fast(y, x) {
		rsqrtAVX2(y, x)
		return
	}
	each(func(a float32) float32 { return 1 / float32(math.Sqrt(float64(a))) })(y, x)
}

// Reciprocal gives 1 / x.
func Reciprocal(y, x []float32) {
	if fast(y, x) {
		reciprocalAVX2(y, x)
		return
	}
	each(func(a float32) float32 { return 1 / a })(y, x)
}
