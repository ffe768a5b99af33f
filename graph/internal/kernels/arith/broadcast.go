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

// broadcastCost goes by the size of the output, which may far exceed the inputs'.
func broadcastCost(nanoseconds int) kernelutil.CostFunc {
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

// broadcastAxis is an axis of an output, with how far a step along it moves in
// each input: 0 where that input is repeated.
type broadcastAxis struct{ size, x, y int }

// mergeBroadcastAxes appends the output's axes, innermost first. It drops those of
// size 1 and joins neighbors that repeat the same input, so that runs are long.
func mergeBroadcastAxes(axes []broadcastAxis, out, x, y tensor.Shape) []broadcastAxis {
	strideX, strideY := 1, 1
	for back := 1; back <= len(out); back++ {
		axis := broadcastAxis{size: out[len(out)-back]}
		if axis.size == 1 {
			continue
		}
		if kernelutil.SizeFromEnd(x, back) != 1 {
			axis.x, strideX = strideX, strideX*axis.size
		}
		if kernelutil.SizeFromEnd(y, back) != 1 {
			axis.y, strideY = strideY, strideY*axis.size
		}
		if last := len(axes) - 1; last >= 0 && (axes[last].x == 0) == (axis.x == 0) && (axes[last].y == 0) == (axis.y == 0) {
			axes[last].size *= axis.size
		} else {
			axes = append(axes, axis)
		}
	}
	return axes
}

const stringBytesPerNanosecond = 4

// binaryCost is [broadcastCost], which for strings also goes by their lengths.
func binaryCost[T tensor.Element](nanoseconds int) kernelutil.CostFunc {
	perElement := broadcastCost(nanoseconds)
	if tensor.DTypeOf[T]() != tensor.String {
		return perElement
	}
	return func(inputs []*tensor.Tensor) int {
		cost := perElement(inputs)
		if cost < op.ChunkCost {
			length, count := operandBytes(inputs)
			cost += kernelutil.Product(length, count) / stringBytesPerNanosecond
		}
		return cost
	}
}

// operandBytes returns the mean length of a pair of strings, rounded up, and how many pairs two inputs broadcast to.
func operandBytes(inputs []*tensor.Tensor) (length, count int) {
	var dims [usualRank]int
	shape, ok := kernelutil.Broadcast(dims[:0], inputs[0].Shape(), inputs[1].Shape())
	if count = kernelutil.Product(shape...); !ok || count == 0 {
		return 0, 0
	}
	for _, input := range inputs {
		length += (kernelutil.StringBytes(input) + input.Size() - 1) / input.Size()
	}
	return length, count
}
