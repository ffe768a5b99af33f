package arith

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// usualRank sizes the buffers that spare a kernel an allocation. Higher ranks spill to the heap.
const usualRank = 8

// dimFromEnd returns the size of an axis, where 1 is the last. Missing axes have size 1.
func dimFromEnd(dims []int, back int) int {
	if back > len(dims) {
		return 1
	}
	return dims[len(dims)-back]
}

// broadcast appends the shape that x and y broadcast to, if they do. Sizes may be unknown.
func broadcast(shape, x, y []int) ([]int, bool) {
	for back := max(len(x), len(y)); back > 0; back-- {
		switch a, b := dimFromEnd(x, back), dimFromEnd(y, back); {
		case a == b || b == 1:
			shape = append(shape, a)
		case a == 1 || a == tensor.Unknown:
			shape = append(shape, b)
		case b == tensor.Unknown:
			shape = append(shape, a)
		default:
			return nil, false
		}
	}
	return shape, true
}

func notBroadcastable(x, y fmt.Stringer) error {
	return errs.Invalid("shapes %v and %v don't broadcast together", x, y)
}

func inferBroadcast(in *op.Inference) error {
	shape := tensor.Ranked()
	for _, input := range in.Inputs {
		if !input.Shape.HasRank {
			return nil
		}
		dims, ok := broadcast(nil, shape.Dims, input.Shape.Dims)
		if !ok {
			return notBroadcastable(shape, input.Shape)
		}
		shape = tensor.Ranked(dims...)
	}
	in.Outputs[0].Shape = shape
	return nil
}

// broadcastCost goes by the size of the output, which may far exceed the inputs'.
func broadcastCost(nanoseconds int) func([]*tensor.Tensor) int {
	return func(inputs []*tensor.Tensor) int {
		rank := 0
		for _, input := range inputs {
			rank = max(rank, input.Rank())
		}
		cost := float64(nanoseconds)
		for back := rank; back > 0; back-- {
			size := 0
			for _, input := range inputs {
				size = max(size, dimFromEnd(input.Shape(), back))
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
		if dimFromEnd(x, back) != 1 {
			axis.x, strideX = strideX, strideX*axis.size
		}
		if dimFromEnd(y, back) != 1 {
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
