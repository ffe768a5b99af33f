package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// halfOps are the ops on float16 and bfloat16 in which it shows that TensorFlow rounds after each operation.
func halfOps() (rows []kernelutil.Row) {
	for _, half := range kernelutil.Halves() {
		round := half.Round
		sum := func(a, b float32) float32 { return round(a + b) }
		wholeQuotient := func(whole func(float64) float64) binaryLoop[float32, float32] {
			return zip(func(a, b float32) float32 { return float32(whole(float64(round(a / b)))) })
		}
		rows = append(rows, half.Rows(
			binaryOp("FloorDiv"+binaryArgs, 10, wholeQuotient(math.Floor)),
			binaryOp("TruncateDiv"+binaryArgs, 10, wholeQuotient(math.Trunc)),
			addNOp(zip(sum)),
			scanOp("Cumsum", 10, 0, running(sum)),
			scanOp("Cumprod", 10, 1, running(func(a, b float32) float32 { return round(a * b) })),
			rangeOp[float32](halfRange(round)),
		)...)
	}
	return rows
}

func halfRange(round func(float32) float32) op.Kernel {
	return func(c *op.Context) error {
		start, delta, length, err := readRange(c.Inputs, round)
		if err != nil {
			return err
		}
		out := op.Output[float32](c, 0, tensor.Shape{length})
		return c.Parallel(length, 10, func(first, end int) {
			for i := first; i < end; i++ {
				out[i] = start + round(round(float32(i))*delta)
			}
		})
	}
}
