package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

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
	shape, ok := broadcast(dims[:0], inputs[0].Shape(), inputs[1].Shape())
	if count = kernelutil.Product(shape...); !ok || count == 0 {
		return 0, 0
	}
	for _, input := range inputs {
		length += (kernelutil.StringBytes(input) + input.Size() - 1) / input.Size()
	}
	return length, count
}
