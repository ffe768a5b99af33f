// Package text holds the ops that make and parse strings.
package text

import (
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// About the nanoseconds that it takes to make or visit a short string, and to decide something about a byte.
const (
	stringCost = 32
	scanCost   = 4
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return slices.Concat(formatOps(), templateOps(), joinOps(), splitOps(), gramOps(), eachOps(), regexOps(), byteOps(), unicodeOps(), exampleOps())
}

// textCost is the cost of an op that does little with each byte of its string inputs.
func textCost(inputs []*tensor.Tensor) int {
	cost := 0
	for _, input := range inputs {
		if input.DType() == tensor.String {
			cost += stringCost*input.Size() + kernelutil.StringBytes(input)
		}
	}
	return cost
}

// textCostTimes is the cost of an op that is so many times slower than a copy.
func textCostTimes(slowness int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int { return slowness * textCost(inputs) }
}

// bytesOf returns a string's own bytes, which must only be read.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func totalLength(texts []string) int {
	total := 0
	for _, text := range texts {
		total += len(text)
	}
	return total
}
