package segment

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	sparseArgs  = "indices: Tidx, segment_ids: Tsegmentids"
	sparseAttrs = "Tidx: int32|int64 = int32, Tsegmentids: int32|int64 = int32"
)

// sparseOps sum the rows that indices picks, by sorted segments, and then finish each sum.
func sparseOps[T kernelutil.Real](name string, finish func([]T, int)) []kernelutil.Row {
	const attrs = sparseAttrs + ", sparse_gradient: bool = false"
	kernel := kernelutil.Plain(func(c *op.Context) error {
		indices, ids, err := readPairs(c)
		if err != nil {
			return err
		}
		count := tensor.Unknown
		if len(c.Inputs) > 3 {
			count, err = kernelutil.Count(c.Inputs[3], "num_segments")
		}
		if err = cmp.Or(err, kernelutil.CheckIndices(c, indices, c.Inputs[0].Shape()[0], "indices")); err != nil {
			return err
		}
		return sorted[T]{loop: indexed.Arithmetic[T](indexed.Add), finish: finish}.reduce(c, ids, indices, count)
	})
	name = "SparseSegment" + name
	return []kernelutil.Row{
		kernelutil.RowOf[T](name+"(data: T, "+sparseArgs+") -> (output: T) {"+attrs+"}", inferSparse, rowsCost, kernel),
		kernelutil.RowOf[T](name+"WithNumSegments(data: T, "+sparseArgs+", num_segments: Tnumsegments) -> (output: T) "+
			"{Tnumsegments: int32|int64 = int32, "+attrs+"}", inferSparse, rowsCost, kernel),
	}
}

// readPairs returns the indices and segment ids of a sparse op, whose first input must have rows.
func readPairs(c *op.Context) (indices, ids []int64, err error) {
	if c.Inputs[0].Rank() == 0 {
		return nil, nil, scalarData()
	}
	if a, b := c.Inputs[1].Shape(), c.Inputs[2].Shape(); len(a) != 1 || !a.Equal(b) {
		return nil, nil, errs.Invalid("indices and segment_ids must be vectors of one length, but have shapes %v and %v", a, b)
	}
	return kernelutil.WideIndices(c, c.Inputs[1]), kernelutil.WideIndices(c, c.Inputs[2]), nil
}

func inferSparse(in *op.Inference) error {
	if len(in.Inputs) > 3 {
		return inferRows(in, kernelutil.KnownCount(in.Inputs[3]))
	}
	return inferRows(in, tensor.Unknown)
}

// sparseGradients send each segment's gradient back to the rows that it summed. The
// second version gives only those rows, and says which they are.
func sparseGradients[T kernelutil.Float](name string, finish func([]T, int)) []kernelutil.Row {
	kernel := kernelutil.Plain(func(c *op.Context) error { return sparseGradient(c, finish) })
	cost := func(inputs []*tensor.Tensor) int { return rowsCost(inputs) + kernelutil.Linear(inputs) } // It may scale every segment.
	inferV2 := func(in *op.Inference) error {
		in.Outputs[1].Shape = tensor.OfRank(1)
		return inferRows(in, tensor.Unknown)
	}
	name = "SparseSegment" + name
	return []kernelutil.Row{
		kernelutil.RowOf[T](name+"Grad(grad: T, "+sparseArgs+", output_dim0: int32) -> (output: T) {"+sparseAttrs+"}",
			inferSparse, cost, kernel),
		kernelutil.RowOf[T](name+"GradV2(grad: T, "+sparseArgs+", dense_output_dim0: int32) -> (output: T, sorted_unique_indices: Tidx) {"+sparseAttrs+"}",
			inferV2, cost, kernel),
	}
}

func sparseGradient[T kernelutil.Float](c *op.Context, finish func([]T, int)) error {
	indices, ids, err := readPairs(c)
	if err != nil {
		return err
	}
	segments, row := c.Inputs[0].Shape()[0], c.Inputs[0].Shape()[1:]
	count, err := kernelutil.Count(c.Inputs[3], "the output's number of rows")
	if err = cmp.Or(err, kernelutil.CheckIndices(c, indices, count, "indices"), kernelutil.CheckIndices(c, ids, segments, "segment_ids")); err != nil {
		return err
	}
	if c.Outputs() > 1 {
		indices, count = compact(c, indices)
	}
	out, gradient := outputRows[T](c, count, row), tensor.MustData[T](c.Inputs[0])
	fill(c, out, 0)
	if finish != nil && len(gradient) > 0 {
		gradient = shares(c, gradient, segments, ids, finish)
	}
	return indexed.Routes[T]{Out: out, Data: gradient, To: indices, From: ids, Width: row.Size()}.Run(c, indexed.Arithmetic[T](indexed.Add))
}

// compact sets the second output to the distinct indices, in order. It returns the
// place of each index among those, and how many they are.
func compact(c *op.Context, indices []int64) (places []int64, count int) {
	distinct, places := kernelutil.TempSlice[int64](c, len(indices)), kernelutil.TempSlice[int64](c, len(indices))
	kernelutil.Copy(c, distinct, indices)
	kernelutil.Sort(c, distinct)
	distinct = slices.Compact(distinct)
	for i, index := range indices {
		c.Poll()
		place, _ := slices.BinarySearch(distinct, index)
		places[i] = int64(place)
	}
	kernelutil.OutputIndices(c, 1, c.Inputs[1].DType(), tensor.Shape{len(distinct)}, distinct)
	return places, len(distinct)
}

// shares returns the part of each segment's gradient that goes to one of its rows.
func shares[T kernelutil.Float](c *op.Context, gradient []T, segments int, ids []int64, finish func([]T, int)) []T {
	counts, scaled, width := kernelutil.TempSlice[int64](c, segments), kernelutil.TempSlice[T](c, len(gradient)), len(gradient)/segments
	kernelutil.Clear(c, counts)
	for _, id := range ids {
		c.Poll()
		counts[id]++
	}
	kernelutil.Copy(c, scaled, gradient)
	for id, count := range counts {
		c.Poll()
		finish(scaled[id*width:][:width], max(int(count), 1))
	}
	return scaled
}
