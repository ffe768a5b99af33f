package order

import (
	"cmp"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// topKs sort their results even if the attribute "sorted" leaves the order open.
func topKs[T kernelutil.Real]() []kernelutil.Row {
	factory := func(n *op.Node) (op.Kernel, error) {
		count, indexType := countOf(n, 1), n.OutputTypes[1]
		return func(c *op.Context) error {
			k, err := count(c)
			if err != nil {
				return err
			}
			return topK[T](c, k, indexType)
		}, nil
	}
	return []kernelutil.Row{
		kernelutil.RowOf[T]("TopK(input: T) -> (values: T, indices: int32) {k: int >= 0, sorted: bool = true}",
			inferTopK, rankingCost, factory),
		kernelutil.RowOf[T](`TopKV2(input: T, k: Tk) -> (values: T, indices: index_type)
			{sorted: bool = true, Tk: int16|int32|int64 = int32, index_type: int16|int32|int64 = int32}`,
			inferTopK, rankingCost, factory),
	}
}

// rankingCost takes k to be as large as it can be if it is an attribute.
func rankingCost(inputs []*tensor.Tensor) int {
	shape := inputs[0].Shape()
	if shape.Size() == 0 || len(shape) == 0 {
		return 0
	}
	width := shape[len(shape)-1]
	k := width
	if len(inputs) > 1 {
		k, _ = kernelutil.Int(inputs[1], "k") // The kernel reports the error.
	}
	return shape.Size() / width * rowCost(min(max(k, 0), width), width)
}

func rowCost(k, width int) int {
	if k == 0 {
		return 0
	}
	return width + min(selectionCost*k*bits.Len(uint(width/k)), sortCost*width)
}

// countOf returns a reader of k, which is an attribute of the versions that lack this input.
func countOf(n *op.Node, input int) func(*op.Context) (int, error) {
	if input < len(n.InputTypes) {
		return func(c *op.Context) (int, error) { return kernelutil.Int(c.Inputs[input], "k") }
	}
	k := n.Int("k")
	return func(*op.Context) (int, error) { return k, nil }
}

// appendTopShape appends the shape of the top k, or of an unknown number of them.
func appendTopShape(shape, input []int, k int) ([]int, error) {
	last := len(input) - 1
	switch {
	case last < 0:
		return nil, errs.Invalid("the input must have an axis, but is a scalar")
	case input[last] != tensor.Unknown && k > input[last]:
		return nil, errs.Invalid("k is %d, but the last axis has only %d elements", k, input[last])
	}
	return append(append(shape, input[:last]...), k), nil
}

func inferTopK(in *op.Inference) error {
	k := in.Int("k")
	if len(in.Inputs) > 1 {
		k = kernelutil.KnownCount(in.Inputs[1])
	}
	if !in.Inputs[0].Shape.HasRank {
		return nil
	}
	dims, err := appendTopShape(nil, in.Inputs[0].Shape.Dims, k)
	return cmp.Or(err, kernelutil.SetShapes(in, tensor.Ranked(dims...), tensor.Ranked(dims...)))
}

func topK[T kernelutil.Real](c *op.Context, k int, indexType tensor.DType) error {
	if k < 0 {
		return errs.Invalid("k must not be negative, but is %d", k)
	}
	input := c.Inputs[0]
	var dims [usualRank]int
	shape, err := appendTopShape(dims[:0], input.Shape(), k)
	if err != nil {
		return err
	}
	width := input.Shape()[input.Rank()-1]
	if err := checkPositions(indexType, width-1); err != nil {
		return err
	}
	if uint64(width) > maxWidth {
		return errs.Invalid("the last axis has %d elements, which is over the limit of %d", width, uint64(maxWidth))
	}
	positions := c.Temp(tensor.Int64, shape)
	x, values, places := tensor.MustData[T](input), op.Output[T](c, 0, shape), tensor.MustData[int64](positions)
	if len(values) > 0 {
		if err := newRanking[T](k, width).run(c, values, places, x); err != nil {
			return err
		}
	}
	outputPositions(c, 1, indexType, positions)
	return nil
}
