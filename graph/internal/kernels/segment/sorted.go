package segment

import (
	"iter"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// sorted is a reduction whose segment ids never decrease.
type sorted[T kernelutil.Number] struct {
	loop     indexed.Loop[T]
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
	routes, cost := indexed.Routes[T]{Out: out, Data: tensor.MustData[T](data), To: ids, From: picked, Width: width}, indexed.Cost(1, width)
	switch {
	case len(out) == 0:
		return nil
	case len(ids) == 0 || !kernelutil.WorthSharing(len(ids), cost):
		s.reducePart(c, routes, 0, len(ids))
		return nil
	}
	return s.share(c, routes, cost)
}

// share gives each thread the whole of the segments that start in its range of ids.
func (s sorted[T]) share(c *op.Context, r indexed.Routes[T], cost int) error {
	nextStart := func(i int) int {
		if i == 0 {
			return 0
		}
		start, _ := slices.BinarySearch(r.To, r.To[i-1]+1)
		return start
	}
	return c.Parallel(len(r.To), cost, func(first, end int) {
		if first, end = nextStart(first), nextStart(end); first < end {
			s.reducePart(c, r, first, end)
		}
	})
}

// reducePart sets the segments of a range of ids, and the absent ones before them. The last range sets those after it too.
func (s sorted[T]) reducePart(c *op.Context, r indexed.Routes[T], first, end int) {
	own := r.Out
	if end < len(r.To) {
		own = own[:int(r.To[end-1]+1)*r.Width]
	}
	if first > 0 {
		own = own[int(r.To[first-1]+1)*r.Width:]
	}
	if r.To = r.To[first:end]; r.From != nil {
		r.From = r.From[first:end]
	} else {
		r.Data = r.Data[first*r.Width:]
	}
	if fillHere(c, own, s.absent); s.identity != s.absent {
		for id := range runs(r.To) {
			fillHere(c, r.Out[id*r.Width:][:r.Width], s.identity)
		}
	}
	if r.RunHere(c, s.loop); s.finish != nil {
		for id, length := range runs(r.To) {
			c.Poll()
			s.finish(r.Out[id*r.Width:][:r.Width], length)
		}
	}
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
