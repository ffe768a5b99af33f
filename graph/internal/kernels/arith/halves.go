package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// halfRows are the scans and ranges on float16 and bfloat16 in which it shows that TensorFlow rounds after each operation.
func halfRows() (rows []kernelutil.Row) {
	for _, half := range kernelutil.Halves() {
		round := half.Round
		sum := func(a, b float32) float32 { return round(a + b) }
		rows = append(rows, half.Rows(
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
