package kernelutil

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/vector"
)

// Exp sets each element of y to e to the power of that of x. They may be the same slice.
func Exp[T Float](y, x []T) {
	if singles, ok := any(x).([]float32); ok {
		vector.Exp(any(y).([]float32), singles)
		return
	}
	for i, a := range x {
		y[i] = T(exp64(float64(a)))
	}
}

// exp64 is [math.Exp], which on amd64 overflows from 709.44, though the result fits up to 709.78.
func exp64(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}
