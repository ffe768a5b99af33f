package order

import (
	"math/bits"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const searchCost = 16

func searches[T kernelutil.Real]() []kernelutil.Row {
	const args = "(sorted_inputs: T, values: T) -> (output: out_type) {out_type: int32|int64 = int32}"
	cost := func(inputs []*tensor.Tensor) int { return searchCost * inputs[len(inputs)-1].Size() }
	return []kernelutil.Row{
		kernelutil.RowOf[T]("LowerBound"+args, inferBound, cost, bounds[T](false)),
		kernelutil.RowOf[T]("UpperBound"+args, inferBound, cost, bounds[T](true)),
		kernelutil.RowOf[T]("Bucketize(input: T) -> (output: int32) {T: int32|int64|float32|float64, boundaries: list(float)}",
			op.SameShape, cost, bucketize[T]),
	}
}

// searchBatch is how many values are looked for together.
const searchBatch = 64

// locate sets where each value would go in a sorted list: before its equals or, if upper, after them. NaN counts as
// the equal of everything. The searches take each step together and without a branch, so none waits for a load or a wrong guess.
func locate[T kernelutil.Real, P int32 | int64](places []P, sorted, values []T, upper bool) {
	var lows, lengths [searchBatch]int
	for i := range values {
		lengths[i] = len(sorted)
	}
	// Each step leaves at least (n-1)/2 of n elements, so only the last may find a search finished.
	for range bits.Len(uint(len(sorted)+1)) - 1 {
		if upper {
			for i, value := range values {
				half := lengths[i] >> 1
				right := 1 - oneIf(value < sorted[lows[i]+half])
				lows[i], lengths[i] = lows[i]+(half+1)&-right, (lengths[i]-right)>>1
			}
			continue
		}
		for i, value := range values {
			half := lengths[i] >> 1
			right := oneIf(value > sorted[lows[i]+half])
			lows[i], lengths[i] = lows[i]+(half+1)&-right, (lengths[i]-right)>>1
		}
	}
	for i, value := range values {
		if places[i] = P(lows[i]); lows[i] < len(sorted) {
			right := oneIf(value > sorted[lows[i]]) | oneIf(upper)&^oneIf(value < sorted[lows[i]])
			places[i] += P(right & lengths[i])
		}
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func bounds[T kernelutil.Real](upper bool) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		outputType := n.Type("out_type")
		return func(c *op.Context) error {
			lists, shape := c.Inputs[0].Shape(), c.Inputs[1].Shape()
			if len(lists) != 2 || len(shape) != 2 || lists[0] != shape[0] {
				return errs.Invalid("sorted_inputs and values must be matrices with the same number of rows, but have shapes %v and %v", lists, shape)
			}
			length, width := lists[1], shape[1]
			if err := checkPositions(outputType, length); err != nil {
				return err
			}
			positions := c.Temp(tensor.Int64, shape)
			sorted, values, out := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[1]), tensor.MustData[int64](positions)
			err := c.Parallel(len(out), searchCost, func(first, end int) {
				for first < end {
					row := first / width
					stop := min(first+searchBatch, (row+1)*width, end)
					locate(out[first:stop], sorted[row*length:][:length], values[first:stop], upper)
					first = stop
				}
			})
			outputPositions(c, 0, outputType, positions)
			return err
		}, nil
	}
}

func inferBound(in *op.Inference) (err error) {
	if _, err = in.InputOfRank(0, 2); err == nil {
		in.Outputs[0].Shape, err = in.InputOfRank(1, 2)
	}
	return err
}

func bucketize[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	boundaries := n.Floats("boundaries")
	if !slices.IsSorted(boundaries) {
		return nil, errs.Invalid("the boundaries must be sorted, but are %v", boundaries)
	}
	if n.Type("T") == tensor.Float64 {
		return bucketKernel[T, float64](boundaries), nil
	}
	return bucketKernel[T, float32](boundaries), nil
}

// bucketKernel compares in type Common. For integers TensorFlow uses float32, although that rounds them.
func bucketKernel[T kernelutil.Real, Common kernelutil.Float](boundaries []float32) op.Kernel {
	edges := make([]Common, len(boundaries))
	for i, boundary := range boundaries {
		edges[i] = Common(boundary)
	}
	return func(c *op.Context) error {
		x, out := tensor.MustData[T](c.Inputs[0]), op.Output[int32](c, 0, c.Inputs[0].Shape())
		return c.Parallel(len(x), searchCost, func(first, end int) {
			var values [searchBatch]Common
			for ; first < end; first += searchBatch {
				some := x[first:min(first+searchBatch, end)]
				for i, value := range some {
					values[i] = Common(value)
				}
				locate(out[first:], edges, values[:len(some)], true)
			}
		})
	}
}
