// Package text holds the ops that make and parse strings.
package text

import (
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// stringCost is about the nanoseconds that it takes to make or visit a short string.
const stringCost = 32

// Ops returns the family's ops.
func Ops() []op.Op {
	return slices.Concat(formatOps(), templateOps(), joinOps(), splitOps(), gramOps(), eachOps(), regexOps(), byteOps(), unicodeOps(), exampleOps())
}

// checkRoom refuses an output of so many strings of this length, if it is more than a tensor may take.
func checkRoom(count, length int) error {
	if length > 0 && count > tensor.MaxBytes/length {
		return errs.New(codes.ResourceExhausted, "%d strings of %d bytes are over the limit of %d GiB", count, length, tensor.MaxBytes>>30)
	}
	return nil
}

// textCost is the cost of an op that does little with each byte of its string inputs.
func textCost(inputs []*tensor.Tensor) int {
	cost := 0
	for _, input := range inputs {
		if input.DType() == tensor.String {
			cost += stringCost*input.Size() + totalLength(tensor.MustData[string](input))
		}
	}
	return cost
}

func totalLength(texts []string) int {
	total := 0
	for _, text := range texts {
		total += len(text)
	}
	return total
}
