package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

var doubleExp, doubleLog1p = vector.Find("Exp", tensor.Float64), vector.Find("Log1p", tensor.Float64)

// logOfSum returns log(e^a + e^b), with no exponential that could overflow.
func logOfSum[T kernelutil.Float](a, b T) T {
	low, high := float64(min(a, b)), float64(max(a, b))
	if math.IsInf(low, -1) {
		return T(high)
	}
	return T(high + math.Log1p(math.Exp(low-high)))
}

// runningLogOfSum is the [scanLoop] of [logOfSum]. Fewer than stride neighbours don't depend on each other, so it takes them in vectors.
func runningLogOfSum[T kernelutil.Float](y []T, stride int, reverse bool) {
	const narrowest, widest = 4, 512
	if stride < narrowest {
		running(logOfSum[T])(y, stride, reverse)
		return
	}
	room := make([]float64, min(stride, widest))
	for done := stride; done < len(y); done += len(room) {
		n, to, from := min(len(room), len(y)-done), done, done-stride
		if reverse {
			to, from = len(y)-done-n, len(y)-done-n+stride
		}
		logsOfSums(y[to:][:n], y[from:][:n], room[:n])
	}
}

// logsOfSums sets each of y to its [logOfSum] with that of x.
func logsOfSums[T kernelutil.Float](y, x []T, room []float64) {
	for i, a := range y {
		room[i] = -math.Abs(float64(a) - float64(x[i]))
	}
	vector.Unary(doubleExp, room, room)
	vector.Unary(doubleLog1p, room, room)
	for i, rest := range room {
		if math.IsNaN(rest) {
			y[i] = logOfSum(y[i], x[i])
		} else {
			y[i] = T(float64(max(y[i], x[i])) + rest)
		}
	}
}
