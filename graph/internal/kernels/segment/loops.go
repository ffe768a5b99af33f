package segment

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// fill is [fillHere] on several threads.
func fill[T kernelutil.Number](c *op.Context, out []T, value T) {
	const block, blockCost = 1024, 256
	if !kernelutil.WorthSharing(len(out)/block, blockCost) {
		fillHere(c, out, value)
	} else if c.Parallel((len(out)+block-1)/block, blockCost, func(first, end int) {
		fillHere(c, out[first*block:min(end*block, len(out))], value)
	}) != nil {
		c.Poll()
	}
}

// fillHere sets every element to a value. Beyond the first few, it copies those that it has set.
func fillHere[T kernelutil.Number](c *op.Context, out []T, value T) {
	const few, most = 16, 2048
	c.Poll()
	kernelutil.SetAll(out[:min(len(out), few)], value)
	for done := few; done < len(out); c.Poll() {
		done += copy(out[done:], out[:min(done, most)])
	}
}

func divideReals[T kernelutil.Real](row []T, count int) {
	divisor := T(count)
	if isInteger := T(1)/2 == 0; isInteger && int(divisor) != count {
		clear(row) // No sum in so narrow a type reaches the count.
		return
	}
	divideBy(row, divisor)
}

var divideSingles = vector.Find("Div", tensor.Float32)

func divideBy[T kernelutil.Number](row []T, divisor T) {
	const worthVectors = 16
	if singles, ok := any(row).([]float32); ok && len(row) >= worthVectors {
		first := row[0] / divisor
		row[0] = divisor // The row lends the divisor an address, which spares an allocation.
		vector.Binary(divideSingles, singles[1:], singles[1:], singles[:1])
		row[0] = first
		return
	}
	for i := range row {
		row[i] /= divisor
	}
}

func divideComplex[T kernelutil.Complex](row []T, count int) {
	divideBy(row, T(complex(float64(count), 0)))
}

func divideByRoot[T kernelutil.Float](row []T, count int) {
	divideBy(row, T(math.Sqrt(float64(count))))
}
