package arith

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// usualRank sizes the buffers that spare a kernel an allocation. Higher ranks spill to the heap.
const usualRank = 8

func notBroadcastable(x, y fmt.Stringer) error {
	return errs.Invalid("shapes %v and %v don't broadcast together", x, y)
}

func inferBroadcast(in *op.Inference) error {
	shape := tensor.Ranked()
	for _, input := range in.Inputs {
		if !input.Shape.HasRank {
			return nil
		}
		dims, ok := kernelutil.Broadcast(nil, shape.Dims, input.Shape.Dims)
		if !ok {
			return notBroadcastable(shape, input.Shape)
		}
		shape = tensor.Ranked(dims...)
	}
	return kernelutil.SetShapes(in, shape)
}

// BroadcastCost goes by the size of the output, which may far exceed the inputs'.
func BroadcastCost(nanoseconds int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int {
		rank := 0
		for _, input := range inputs {
			rank = max(rank, input.Rank())
		}
		cost := float64(nanoseconds)
		for back := rank; back > 0; back-- {
			size := 0
			for _, input := range inputs {
				size = max(size, kernelutil.SizeFromEnd(input.Shape(), back))
			}
			cost *= float64(size)
		}
		if cost < tensor.MaxBytes {
			return int(cost)
		}
		return tensor.MaxBytes
	}
}
