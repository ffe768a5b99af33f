package nn

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const softmaxCost = 2

// exponentialsCost is that of so many logits. Only float32 has vector code.
func exponentialsCost(dtype tensor.DType, logits float64) int {
	if dtype != tensor.Float32 {
		logits *= 5
	}
	return kernelutil.BoundedCost(logits * softmaxCost)
}

func logitsCost(inputs []*tensor.Tensor) int {
	return exponentialsCost(inputs[0].DType(), float64(kernelutil.Linear(inputs)))
}

// lastAxisOp returns an op that maps each row of logits. A row is never empty, and
// may be the same slice as its result.
func lastAxisOp(signature string, single func(c *op.Context, y, x []float32), double func(c *op.Context, y, x []float64)) op.Op {
	return op.Op{
		Signature: signature,
		Shape: func(in *op.Inference) error {
			if logits := in.Inputs[0].Shape; logits.HasRank && len(logits.Dims) == 0 {
				return scalarLogits()
			}
			return op.SameShape(in)
		},
		Kernel: kernelutil.ByFloat(byRows(single), byRows(double)),
		Cost:   logitsCost,
	}
}

func scalarLogits() error { return errs.Invalid("the logits must have an axis, but are a scalar") }

func byRows[T kernelutil.Float](row func(c *op.Context, y, x []T)) kernelutil.Factory {
	rows := func(c *op.Context, y, x []T, width int) {
		for ; len(x) > 0; y, x = y[width:], x[width:] {
			row(c, y[:width], x[:width])
		}
	}
	return kernelutil.Plain(func(c *op.Context) error {
		logits := c.Inputs[0]
		if logits.Rank() == 0 {
			return scalarLogits()
		}
		y, x := tensor.MustData[T](c.OverwriteInput(0, logits.DType(), logits.Shape(), logits)), tensor.MustData[T](logits)
		width := logits.Shape()[logits.Rank()-1]
		if !kernelutil.WorthSharing(len(x), softmaxCost) {
			rows(c, y, x, width)
			return nil
		}
		return c.Parallel(len(x)/width, width*softmaxCost, func(first, end int) {
			rows(c, y[first*width:end*width], x[first*width:end*width], width)
		})
	})
}

func softmax[T kernelutil.Float](c *op.Context, y, x []T) {
	shiftToZero(c, y, x)
	exponentiate(c, y)
}

// exponentiate turns shifted logits into probabilities, and returns the sum that it divided by.
func exponentiate[T kernelutil.Float](c *op.Context, y []T) float64 {
	for first, end := range c.Chunks(len(y), 1) {
		kernelutil.Exp(y[first:end], y[first:end])
	}
	total := sum(y)
	if singles, ok := any(y).([]float32); ok {
		vector.Multiply(singles, singles, []float32{float32(1 / total)})
		return total
	}
	scale := T(1 / total)
	for i := range y {
		y[i] *= scale
	}
	return total
}

func logSoftmax[T kernelutil.Float](c *op.Context, y, x []T) {
	shiftToZero(c, y, x)
	var buffer [64]T
	total := 0.0
	for part := range slices.Chunk(y, len(buffer)) {
		c.Poll()
		kernelutil.Exp(buffer[:], part)
		total += sum(buffer[:len(part)])
	}
	shift := T(math.Log(total))
	for i := range y {
		y[i] -= shift
	}
}

func sum[T kernelutil.Float](x []T) (total float64) {
	if singles, ok := any(x).([]float32); ok {
		return vector.Sum(singles)
	}
	for _, value := range x {
		total += float64(value)
	}
	return total
}

// shiftToZero subtracts the largest logit from each, so that no exponential overflows.
func shiftToZero[T kernelutil.Float](c *op.Context, y, x []T) {
	if singles, ok := any(x).([]float32); ok {
		vector.Subtract(any(y).([]float32), singles, []float32{vector.Largest(singles)})
		return
	}
	largest := x[0]
	for _, logit := range x {
		if logit > largest {
			largest = logit
		}
	}
	c.Poll()
	for i, logit := range x[:len(y)] {
		y[i] = logit - largest
	}
}
