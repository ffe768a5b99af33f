package segment

import (
	"iter"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// sorted is a reduction whose segment ids never decrease.
type sorted[T kernelutil.Number] struct {
	loop     combineLoop[T]
	identity T
	absent   T                        // the result for a segment with no rows
	finish   func(row []T, count int) // if set, it is given each segment that has rows
}

func (s sorted[T]) row(name string) kernelutil.Row {
	signature := name + "(data: T, segment_ids: Tindices) -> (output: T) {Tindices: int32|int64}"
	shape := func(in *op.Inference) error { return inferRows(in, tensor.Unknown) }
	return kernelutil.RowOf[T](signature, shape, rowsCost, kernelutil.Plain(func(c *op.Context) error {
		data, ids := c.Inputs[0], c.Inputs[1]
		if data.Rank() == 0 {
			return scalarData()
		}
		if !ids.Shape().Equal(data.Shape()[:1]) {
			return errs.Invalid("segment_ids must have an entry for each row of shape %v, but has shape %v", data.Shape(), ids.Shape())
		}
		return s.reduce(c, kernelutil.WideIndices(c, ids), nil, tensor.Unknown)
	}))
}

// reduce sets the output from the first input's rows, or from those that are picked.
// If the count of segments is unknown, the last id tells it.
func (s sorted[T]) reduce(c *op.Context, ids, picked []int64, count int) error {
	last := int64(-1)
	for i, id := range ids {
		if id < max(last, 0) {
			return errs.Invalid("segment_ids must be sorted and not negative, but entry %d is %d", i, id)
		}
		last = id
	}
	if count == tensor.Unknown {
		count = int(last + 1)
	} else if last >= int64(count) {
		return kernelutil.BadIndex("segment_ids", len(ids)-1, last, count)
	}
	data := c.Inputs[0]
	width, out := data.Shape()[1:].Size(), outputRows[T](c, count, data.Shape()[1:])
	kernelutil.Fill(c, out, s.absent)
	if s.identity != s.absent {
		for id := range runs(ids) {
			c.Poll()
			kernelutil.Fill(c, out[id*width:][:width], s.identity)
		}
	}
	if err := (routing[T]{out, tensor.MustData[T](data), ids, picked, width}).run(c, s.loop); err != nil {
		return err
	}
	if s.finish != nil {
		for id, length := range runs(ids) {
			c.Poll()
			s.finish(out[id*width:][:width], length)
		}
	}
	return nil
}

// runs yields each of some sorted ids once, with how often it occurs.
func runs(ids []int64) iter.Seq2[int, int] {
	return func(yield func(id, length int) bool) {
		for first, end := 0, 1; first < len(ids); end++ {
			if end < len(ids) && ids[end] == ids[first] {
				continue
			}
			if !yield(int(ids[first]), end-first) {
				return
			}
			first = end
		}
	}
}
