package vector

import "math"

// Sum adds up x in float64.
func Sum(x []float32) float64 {
	if hasAVX2 {
		return sumAVX2(x)
	}
	var a, b, c, d float64 // Four chains, so that no step waits for the one before.
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+float64(x[0]), b+float64(x[1]), c+float64(x[2]), d+float64(x[3])
	}
	for _, value := range x {
		a += float64(value)
	}
	return a + b + (c + d)
}

// Accumulate adds to each total its own element of x.
func Accumulate(totals []float64, x []float32) {
	x = x[:len(totals)]
	if hasAVX2 {
		accumulateAVX2(totals, x)
		return
	}
	for i, value := range x {
		totals[i] += float64(value)
	}
}

// Largest returns the greatest element that is not NaN, or -Inf if there is none.
func Largest(x []float32) float32 {
	if hasAVX2 {
		return largestAVX2(x)
	}
	largest := float32(math.Inf(-1))
	for _, value := range x {
		if value > largest {
			largest = value
		}
	}
	return largest
}
