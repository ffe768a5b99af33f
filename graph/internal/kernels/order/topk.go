package order

import (
	"cmp"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const topKCost = 8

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

// rankingCost takes the heap to be as deep as k makes it or, if that is an attribute, as it can be.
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
	return topKCost * (width + 2*k*bits.Len(uint(k)))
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
	positions := c.Temp(tensor.Int64, shape)
	x, values, places := tensor.MustData[T](input), op.Output[T](c, 0, shape), tensor.MustData[int64](positions)
	if k == 0 || !kernelutil.WorthSharing(len(x), topKCost) {
		rankRows(c, values, places, x, k, width)
	} else if err := c.Parallel(len(x)/width, rowCost(k, width), func(first, end int) {
		rankRows(c, values[first*k:end*k], places[first*k:end*k], x[first*width:], k, width)
	}); err != nil {
		return err
	}
	outputPositions(c, 1, indexType, positions)
	return nil
}

func rankRows[T kernelutil.Real](c *op.Context, values []T, places []int64, x []T, k, width int) {
	for ; len(values) > 0; values, places, x = values[k:], places[k:], x[width:] {
		topHeap[T]{values[:k], places[:k]}.take(c, x[:width])
	}
}

// topHeap is the best elements of a row so far, as a heap with the worst of them at its
// root. Of equal elements the earlier is the better, and NaN is worse than any number.
type topHeap[T kernelutil.Real] struct {
	values []T
	places []int64
}

// take leaves the best of a row, best first.
func (l topHeap[T]) take(c *op.Context, row []T) {
	k := len(l.values)
	for first, end := range c.Chunks(k, 1) {
		for i := first; i < end; i++ {
			l.values[i], l.places[i] = row[i], int64(i)
		}
	}
	for i := k/2 - 1; i >= 0; i-- {
		c.Poll()
		l.sink(i, k)
	}
	for first, end := range c.Chunks(len(row)-k, topKCost) {
		l.admit(row[:k+end], k+first)
	}
	for size := k - 1; size > 0; size-- {
		c.Poll()
		l.swap(0, size)
		l.sink(0, size)
	}
}

// admit lets each element from first on replace the worst in the heap, if it is better.
func (l topHeap[T]) admit(row []T, first int) {
	for i := first; i < len(row); i++ {
		if cmp.Less(l.values[0], row[i]) {
			l.values[0], l.places[0] = row[i], int64(i)
			l.sink(0, len(l.values))
		}
	}
}

// sink moves entry i down to its place among the first size.
func (l topHeap[T]) sink(i, size int) {
	for child := 2*i + 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && l.worse(child+1, child) {
			child++
		}
		if !l.worse(child, i) {
			return
		}
		l.swap(i, child)
	}
}

func (l topHeap[T]) worse(i, j int) bool {
	a, b := l.values[i], l.values[j]
	return cmp.Less(a, b) || !cmp.Less(b, a) && l.places[i] > l.places[j]
}

func (l topHeap[T]) swap(i, j int) {
	l.values[i], l.values[j] = l.values[j], l.values[i]
	l.places[i], l.places[j] = l.places[j], l.places[i]
}
