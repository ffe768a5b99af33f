package arith

import (
	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const stringBytesPerNanosecond = 4

// stringCost is [BroadcastCost], and also goes by the strings' lengths.
func stringCost(nanoseconds int) kernelutil.CostFunc {
	perElement := BroadcastCost(nanoseconds)
	return func(inputs []*tensor.Tensor) int {
		cost := perElement(inputs)
		if cost < op.ChunkCost {
			length, count := operandBytes(inputs)
			cost += kernelutil.Product(length, count) / stringBytesPerNanosecond
		}
		return cost
	}
}

// onStrings returns the kernel of a function of two strings, whose cost depends on each call's.
func onStrings(f *vector.Function) op.Kernel {
	return func(c *op.Context) error {
		length, count := operandBytes(c.Inputs)
		if f.Out == tensor.String {
			c.Reserve(count, length)
		}
		costed := *f
		costed.Operations += length / stringBytesPerNanosecond * vector.OperationsPerNanosecond
		if shape, ok := formula.FlatShape(c.Inputs); ok {
			return formula.RunFlat(c, &costed, shape)
		}
		return formula.New(func(x []value) []value { return []value{x[0].Call(&costed, x[1])} }).Run(c)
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
