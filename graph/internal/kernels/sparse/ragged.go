package sparse

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// raggedOps make ragged tensors, or pick from them.
func raggedOps() []op.Op {
	const splitsAttr = "Tsplits: int32|int64 = int64}"
	return []op.Op{{
		Signature: "RaggedRange(starts: T, limits: T, deltas: T) -> (rt_nested_splits: Tsplits, rt_dense_values: T) {T: type = int32, " + splitsAttr,
		Shape:     inferRanges, Cost: rangesCost,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Int32: ranges(integerSteps[int32]), tensor.Int64: ranges(integerSteps[int64]),
			tensor.Float32: ranges(floatSteps[float32]), tensor.Float64: ranges(floatSteps[float64]),
		}),
	}, {
		Signature: "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, indices: Tindices) -> " +
			"(output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, output_dense_values: Tvalues) " +
			"{Tindices: int32|int64, PARAMS_RAGGED_RANK: int >= 1, OUTPUT_RAGGED_RANK: int >= 0, " + splitsAttr,
		Shape: inferGather, Kernel: kernelutil.Plain(gather), Cost: gatherCost,
	}, {
		Signature: "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T) -> " +
			"(sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64) {RAGGED_RANK: int >= 1, " + splitsAttr,
		Shape: inferToSparse, Kernel: kernelutil.Plain(toSparse), Cost: kernelutil.PerElement(4),
	}}
}

// splits divide items into rows: row i is those from splits[i] to splits[i+1]-1.
type splits []int64

func (s splits) rows() int { return len(s) - 1 }

func (s splits) longest() int {
	var longest int64
	for row := range s.rows() {
		longest = max(longest, s[row+1]-s[row])
	}
	return int(longest)
}

// readSplits returns splits that ascend from 0, and divide no more than so many items.
func readSplits(c *op.Context, t *tensor.Tensor, items int) (splits, error) {
	s := kernelutil.WideIndices(c, t)
	switch {
	case t.Rank() != 1 || len(s) == 0:
		return nil, errs.Invalid("row splits must be a vector of at least one entry, but have shape %v", t.Shape())
	case s[0] != 0 || !slices.IsSorted(s):
		return nil, errs.Invalid("row splits must ascend from 0, but are %v", t)
	case s[len(s)-1] > int64(items):
		return nil, errs.Invalid("row splits end at %d, but there are only %d items to divide", s[len(s)-1], items)
	}
	return s, nil
}

// ragged is a ragged tensor. The items of each level of splits are the rows of the next, or of the values.
type ragged struct {
	levels []splits
	values *tensor.Tensor
}

func readRagged(c *op.Context, levels []*tensor.Tensor, values *tensor.Tensor) (r ragged, err error) {
	if values.Rank() == 0 {
		return r, errs.Invalid("the values of a ragged tensor must have at least one axis, but are a scalar")
	}
	r = ragged{make([]splits, len(levels)), values}
	items := values.Shape()[0]
	for i, level := range slices.Backward(levels) {
		if r.levels[i], err = readSplits(c, level, items); err != nil {
			return r, err
		}
		items = r.levels[i].rows()
	}
	return r, nil
}

// itemShape returns the shape of each of the innermost items.
func (r ragged) itemShape() tensor.Shape { return r.values.Shape()[1:] }

// outputSplits sets an output of type int32 or int64.
func outputSplits(c *op.Context, i int, dtype tensor.DType, s splits) error {
	if last := s[s.rows()]; dtype == tensor.Int32 && last > math.MaxInt32 {
		return errs.Invalid("%d items are too many for row splits of int32", last)
	}
	kernelutil.OutputIndices(c, i, dtype, tensor.Shape{len(s)}, s)
	return nil
}

// span is the items from first to end-1.
type span struct{ first, end int64 }

// gather follows each picked row down the levels, where it is a span of ever more items.
func gather(c *op.Context) error {
	depth := len(c.Inputs) - 2
	params, err := readRagged(c, c.Inputs[:depth], c.Inputs[depth])
	if err != nil {
		return err
	}
	indices, dtype := c.Inputs[depth+1], c.Inputs[0].DType()
	outer := indices.Rank() - 1 // the output's levels that come from the axes of indices; a scalar drops one
	if want := outer + depth; c.Outputs()-1 != want {
		return errs.Invalid("OUTPUT_RAGGED_RANK must be %d for indices of rank %d, but is %d", want, indices.Rank(), c.Outputs()-1)
	}
	spans := op.Scratch[span](c, indices.Size())
	for i, row := range kernelutil.WideIndices(c, indices) {
		if rows := params.levels[0].rows(); uint64(row) >= uint64(rows) {
			return kernelutil.BadIndex("indices", i, row, rows)
		}
		c.Poll()
		spans[i] = span{row, row + 1}
	}
	for axis := range outer {
		even := scratch(c, indices.Shape()[:axis+1].Size()+1)
		for i := range even {
			c.Poll()
			even[i] = int64(i * indices.Shape()[axis+1])
		}
		if err := outputSplits(c, axis, dtype, even); err != nil {
			return err
		}
	}
	count := len(spans) // of the items in the spans
	for i, level := range params.levels {
		picked, err := level.descend(c, spans, count)
		if err == nil && outer+i >= 0 {
			err = outputSplits(c, outer+i, dtype, picked)
		}
		if err != nil {
			return err
		}
		count = int(picked[picked.rows()])
	}
	values := c.NewOutput(c.Outputs()-1, params.values.DType(), slices.Concat([]int{count}, params.itemShape()))
	to, width := 0, params.itemShape().Size()
	for _, s := range spans {
		size := int(s.end-s.first) * width
		kernelutil.CopyElements(c, values, to, params.values, int(s.first)*width, size)
		to += size
	}
	return nil
}

// descend returns the splits of some spans of count rows in all, laid end to end, and changes each span to that of its items.
func (s splits) descend(c *op.Context, spans []span, count int) (splits, error) {
	picked := kernelutil.TempSlice[int64](c, count+1)[:1]
	picked[0] = 0
	for i, rows := range spans {
		c.Poll()
		before := picked[len(picked)-1]
		spans[i] = span{s[rows.first], s[rows.end]}
		if _, err := kernelutil.AddCounts(int(before), int(spans[i].end-spans[i].first)); err != nil {
			return nil, err
		}
		for _, end := range s[rows.first+1 : rows.end+1] {
			c.Poll()
			picked = append(picked, before+end-spans[i].first)
		}
	}
	return picked, nil
}

// gatherCost takes each picked row to be of the mean size.
func gatherCost(inputs []*tensor.Tensor) int {
	params, indices := inputs[:len(inputs)-1], inputs[len(inputs)-1]
	rowSize := kernelutil.Linear(params) / max(params[0].Size()-1, 1)
	return kernelutil.Linear(params[:len(params)-1]) + kernelutil.Product(indices.Size(), 16+rowSize)
}

func inferGather(in *op.Inference) error {
	last := len(in.Outputs) - 1
	for i := range last {
		in.Outputs[i].Shape = tensor.OfRank(1)
	}
	if values := in.Inputs[len(in.Inputs)-2].Shape; len(values.Dims) > 0 {
		in.Outputs[last].Shape = tensor.Ranked(slices.Concat([]int{tensor.Unknown}, values.Dims[1:])...)
	}
	return nil
}

func toSparse(c *op.Context) error {
	depth := len(c.Inputs) - 1
	r, err := readRagged(c, c.Inputs[:depth], c.Inputs[depth])
	if err != nil {
		return err
	}
	shape, items := slices.Concat(make([]int, depth+1), r.itemShape()), r.values.Shape()[0]
	for i, level := range slices.Backward(r.levels) {
		if end := level[level.rows()]; end != int64(items) {
			return errs.Invalid("row splits end at %d, but there are %d items to divide", end, items)
		}
		shape[i+1], items = level.longest(), level.rows()
	}
	shape[0] = items
	count := r.values.Size()
	if indices := op.Output[int64](c, 0, tensor.Shape{count, len(shape)}); count > 0 {
		r.list(c, indices, make([]int64, len(shape)), 0, span{0, int64(shape[0])})
	}
	return cmp.Or(kernelutil.OutputReshaped(c, 1, r.values, tensor.Shape{count}), kernelutil.IntOutput(c, 2, tensor.Int64, tensor.Shape{len(shape)}, shape...))
}

// list writes the coordinates of all elements under a span of one axis, and returns
// the room that is left. At holds those on the axes before it.
func (r ragged) list(c *op.Context, room, at []int64, axis int, items span) []int64 {
	for item := items.first; item < items.end; item++ {
		c.Poll()
		at[axis] = item - items.first
		switch {
		case axis == len(at)-1:
			room = room[copy(room, at):]
		case axis < len(r.levels):
			room = r.list(c, room, at, axis+1, span{r.levels[axis][item], r.levels[axis][item+1]})
		default:
			room = r.list(c, room, at, axis+1, span{0, int64(r.itemShape()[axis-len(r.levels)])})
		}
	}
	return room
}

func inferToSparse(in *op.Inference) error {
	count, rank, values := tensor.Unknown, tensor.Unknown, in.Inputs[len(in.Inputs)-1].Shape
	if values.HasRank {
		rank = len(in.Inputs) - 1 + len(values.Dims)
	}
	if full, ok := values.Full(); ok && full.Check() == nil {
		count = full.Size()
	}
	return kernelutil.SetShapes(in, tensor.Ranked(count, rank), tensor.Ranked(count), tensor.Ranked(rank))
}
