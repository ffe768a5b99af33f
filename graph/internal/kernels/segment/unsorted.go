package segment

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// unsortedExtremes start from the finite ends of a type, which a segment with no rows keeps.
func unsortedExtremes[T kernelutil.Real](least, greatest T) []kernelutil.Row {
	return []kernelutil.Row{
		unsortedOp("UnsortedSegmentMax", "int32|int64", indexed.Comparison[T](indexed.Max), least),
		unsortedOp("UnsortedSegmentMin", "int32|int64", indexed.Comparison[T](indexed.Min), greatest),
	}
}

// unsortedOp returns a reduction whose ids have any order and rank. Rows with negative ids are dropped.
func unsortedOp[T kernelutil.Number](name, idTypes string, loop indexed.Loop[T], identity T) kernelutil.Row {
	signature := name + "(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T) " +
		"{Tindices: " + idTypes + ", Tnumsegments: int32|int64 = int32}"
	return kernelutil.RowOf[T](signature, inferUnsorted, rowsCost, kernelutil.Plain(func(c *op.Context) error {
		shape, leading := c.Inputs[0].Shape(), c.Inputs[1].Shape()
		count, err := kernelutil.Count(c.Inputs[2], "num_segments")
		if err != nil {
			return err
		}
		if !leading.Equal(shape[:min(len(leading), len(shape))]) {
			return errs.Invalid("the data's shape %v must start with that of segment_ids, %v", shape, leading)
		}
		ids, row := kernelutil.WideIndices(c, c.Inputs[1]), shape[len(leading):]
		width := row.Size()
		for i, id := range ids {
			if id >= int64(count) && width > 0 {
				return kernelutil.BadIndex("segment_ids", i, id, count)
			}
		}
		out := outputRows[T](c, count, row)
		fill(c, out, identity)
		return indexed.Routes[T]{Out: out, Data: tensor.MustData[T](c.Inputs[0]), To: ids, Width: width}.Run(c, loop)
	}))
}

func inferUnsorted(in *op.Inference) error {
	data, ids := in.Inputs[0].Shape, in.Inputs[1].Shape
	if !data.HasRank || !ids.HasRank {
		return nil
	}
	if _, err := ids.Merge(tensor.Ranked(data.Dims[:min(len(ids.Dims), len(data.Dims))]...)); err != nil {
		return err
	}
	return kernelutil.SetShapes(in, tensor.Ranked(append([]int{kernelutil.KnownCount(in.Inputs[2])}, data.Dims[len(ids.Dims):]...)...))
}
