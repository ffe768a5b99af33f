package kit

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
		y[i] = T(math.Exp(float64(a)))
	}
}
