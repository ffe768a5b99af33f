package order

import (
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

// bound returns where a value would go in a list: before its equals or, if upper, after them. NaN counts as the
// equal of everything. It probes where TensorFlow does, and so agrees even if the list is out of order.
func bound[T kernelutil.Real](sorted []T, value T, upper bool) int {
	low, high := 0, len(sorted)
	for low < high {
		middle := (low + high) / 2
		if before, after := value < sorted[middle], value > sorted[middle]; after || upper && !before {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// ascends is false for a list with a NaN, unless that is all it has.
func ascends[T kernelutil.Real](list []T) bool {
	for i := 1; i < len(list); i++ {
		if inOrder := list[i-1] <= list[i]; !inOrder {
			return false
		}
	}
	return true
}

// locate sets the [bound] of each value. If they are enough to repay a check of the list, and it ascends, the
// searches take each step together and without a branch, so that none waits for a load or a wrong guess.
func locate[T kernelutil.Real](places []int64, sorted, values []T, upper bool) {
	const checksPerSearch = 16
	if len(sorted) == 0 || len(sorted) > checksPerSearch*len(values) || !ascends(sorted) {
		for i, value := range values {
			places[i] = int64(bound(sorted, value, upper))
		}
		return
	}
	clear(places)
	for left := len(sorted) + 1; left > 1; left -= left / 2 {
		advance(places, sorted[left/2-1:], values, int64(left/2), upper)
	}
}

// advance moves each place on by a step, if its value goes after that element of probes.
//
//go:noinline
func advance[T kernelutil.Real](places []int64, probes, values []T, step int64, upper bool) {
	places = places[:len(values)]
	if upper {
		for i, value := range values {
			places[i] += step & int64(oneIf(value < probes[places[i]])-1)
		}
		return
	}
	for i, value := range values {
		places[i] += step & -int64(oneIf(value > probes[places[i]]))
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
					stop := min((row+1)*width, end)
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
			const batch = 256
			var values [batch]Common
			var places [batch]int64
			for ; first < end; first += batch {
				some := x[first:min(first+batch, end)]
				for i, value := range some {
					values[i] = Common(value)
				}
				locate(places[:len(some)], edges, values[:len(some)], true)
				for i := range some {
					out[first+i] = int32(places[i])
				}
			}
		})
	}
}
