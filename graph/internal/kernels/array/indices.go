package array

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// readInts returns an integer tensor's elements, in room. The one value that would
// pass for [op.UnknownInt] becomes its neighbor, which is just as far out of any range.
func readInts(room []int, t *tensor.Tensor) []int {
	room = kernelutil.AppendInts(room, t)
	for i, value := range room {
		room[i] = max(value, op.UnknownInt+1)
	}
	return room
}

// readVector is [readInts] for an input that must be a vector, with at most an entry for each axis. The error calls it what.
func readVector(room []int, t *tensor.Tensor, what string) ([]int, error) {
	if t.Rank() != 1 || t.Size() > tensor.MaxRank {
		return nil, cmp.Or(kernelutil.CheckRank(t, 1, what), kernelutil.CheckPerAxis(t, what))
	}
	return readInts(room, t), nil
}

// readSizes is [readVector], but takes a scalar as a vector of one, as old graphs expect.
func readSizes(room []int, t *tensor.Tensor, what string) ([]int, error) {
	if t.Rank() == 0 {
		return readInts(room, t), nil
	}
	return readVector(room, t, what)
}

// checkSingle accepts a scalar or, as old graphs expect, a vector of one element.
func checkSingle(t *tensor.Tensor, what string) error {
	if t.Rank() > 1 || t.Size() != 1 {
		return errs.Invalid("%s must be a scalar, but has shape %v", what, t.Shape())
	}
	return nil
}

// entries returns what is known of each entry of a short scalar or vector, if their number is known.
func entries(fact op.Fact) ([]int, bool) {
	if fact.Ints != nil {
		return fact.Ints, true
	}
	shape, ok := fact.Shape.Full()
	if !ok || len(shape) > 1 || shape.Size() > tensor.MaxRank {
		return nil, false
	}
	return unknownInts(shape.Size()), true
}

func unknownInts(count int) []int { return slices.Repeat([]int{op.UnknownInt}, count) }

// perAxis returns the sizes of a tensor and the entries of a vector that has one
// for each of its axes. If either's number is known, so is the other's.
func perAxis(input, vector op.Fact) (dims, values []int, ok bool) {
	values, ok = entries(vector)
	switch {
	case input.Shape.HasRank && ok:
		return input.Shape.Dims, values, true
	case input.Shape.HasRank:
		return input.Shape.Dims, unknownInts(len(input.Shape.Dims)), true
	}
	return tensor.OfRank(len(values)).Dims, values, ok
}

// setShape gives every output these sizes, unless there is an error, which it returns.
func setShape(in *op.Inference, dims []int, err error) error {
	if err != nil {
		return err
	}
	for i := range in.Outputs {
		in.Outputs[i].Shape = tensor.Ranked(dims...)
	}
	return nil
}

// inferWith runs a shape function on other inputs, which is how an op's old version shares its successor's.
func inferWith(in *op.Inference, infer op.ShapeFunc, inputs ...op.Fact) error {
	return infer(&op.Inference{Node: in.Node, Inputs: inputs, Outputs: in.Outputs})
}

// mergeSizes returns what is known of a size from two sources, and whether they agree.
func mergeSizes(a, b int) (int, bool) {
	return max(a, b), a == b || a == tensor.Unknown || b == tensor.Unknown
}

// addSizes adds sizes, either of which may be unknown.
func addSizes(a, b int) (int, error) {
	if a < 0 || b < 0 {
		return tensor.Unknown, nil
	}
	return kernelutil.AddCounts(a, b)
}

// multiplySizes multiplies sizes, either of which may be unknown.
func multiplySizes(a, b int) (int, error) {
	switch {
	case a == 0 || b == 0:
		return 0, nil
	case a < 0 || b < 0:
		return tensor.Unknown, nil
	case a > math.MaxInt/b:
		return 0, errs.Invalid("a size of %d × %d is too large to count", a, b)
	}
	return a * b, nil
}

// writeCost is the cost of writing size × the product of factors elements. The factors may be invalid.
func writeCost(size int, factors *tensor.Tensor, dtype tensor.DType) int {
	return copyCost(kernelutil.Product(size, kernelutil.ShapeSize(factors)), dtype)
}

// checkedIndices is [kernelutil.WideIndices] for indices that must be in [0, limit). The error calls them what.
func checkedIndices(c *op.Context, t *tensor.Tensor, limit int, what string) ([]int64, error) {
	indices := kernelutil.WideIndices(c, t)
	return indices, kernelutil.CheckIndices(c, indices, limit, what)
}
