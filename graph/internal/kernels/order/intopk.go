package order

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func inTopKOps() []op.Op {
	kernel := kernelutil.ByType("T", kernelutil.Factories{tensor.Int32: inTopK[int32], tensor.Int64: inTopK[int64]})
	return kernelutil.Versions(op.Op{Shape: inferInTopK, Kernel: kernel, Cost: kernelutil.Linear},
		"InTopK(predictions: float32, targets: T) -> (precision: bool) {k: int, T: int32|int64 = int32}",
		"InTopKV2(predictions: float32, targets: T, k: T) -> (precision: bool) {T: int32|int64 = int32}")
}

func inTopK[T int32 | int64](n *op.Node) (op.Kernel, error) {
	count := countOf(n, 2)
	return func(c *op.Context) error {
		k, err := count(c)
		if err != nil {
			return err
		}
		shape, batch := c.Inputs[0].Shape(), c.Inputs[1].Shape()
		if len(shape) != 2 || !batch.Equal(shape[:1]) {
			return errs.Invalid("the predictions must be a matrix with a row for each target, but the shapes are %v and %v", shape, batch)
		}
		scores, targets, out := tensor.MustData[float32](c.Inputs[0]), tensor.MustData[T](c.Inputs[1]), op.Output[bool](c, 0, batch)
		classes := shape[1]
		return c.Parallel(len(out), classes, func(first, end int) {
			for i := first; i < end; i++ {
				out[i] = isInTop(c, scores[i*classes:][:classes], int(targets[i]), k)
			}
		})
	}, nil
}

// isInTop reports whether fewer than k scores beat the target's. It is false if
// there is no such target, or if a score is not finite.
func isInTop(c *op.Context, scores []float32, target, k int) bool {
	if target < 0 || target >= len(scores) {
		return false
	}
	better, own := 0, scores[target]
	for first, end := range c.Chunks(len(scores), 1) {
		for _, score := range scores[first:end] {
			if score*0 != 0 {
				return false
			}
			if score > own {
				better++
			}
		}
	}
	return better < k
}

func inferInTopK(in *op.Inference) error {
	predictions, err := in.InputOfRank(0, 2)
	if err == nil {
		in.Outputs[0].Shape, err = tensor.Ranked(predictions.Dims[0]).Merge(in.Inputs[1].Shape)
	}
	return err
}
