package sparse

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The ways in which an input of RaggedTensorToTensor can describe rows.
const (
	rowSplits    = "ROW_SPLITS"
	valueRowIDs  = "VALUE_ROWIDS"   // the row of each item
	firstDimSize = "FIRST_DIM_SIZE" // the number of outermost rows, which row ids can't tell
)

// paddingOps pad or cut a ragged tensor's rows to one length.
func paddingOps() []op.Op {
	return []op.Op{{
		Signature: "RaggedTensorToTensor(shape: Tshape, values: T, default_value: T, row_partition_tensors: num_row_partition_tensors * Tindex) -> " +
			"(result: T) {Tindex: int64|int32, Tshape: int64|int32, num_row_partition_tensors: int >= 1, row_partition_types: list(string)}",
		Shape: inferPadded, Kernel: pad,
		Cost: padCost,
	}}
}

// padCost allows for a number of rows that is given outright, and for sizes that are left open.
func padCost(inputs []*tensor.Tensor) int {
	work, first := kernelutil.Linear(inputs), inputs[3]
	rows := first.Size()
	if first.Rank() == 0 {
		rows = kernelutil.ShapeSize(first)
	}
	const share = 16 // It guesses that the longest row has one in so many of the values.
	return 4*(work+rows) + max(fillCost(inputs[0]), kernelutil.Product(rows, inputs[1].Size())/share)
}

// partitionKinds returns the kind of each level, and whether the number of rows comes before them.
func partitionKinds(n *op.Node) (kinds []string, counted bool, err error) {
	all := n.Strs("row_partition_types")
	if count := n.Int("num_row_partition_tensors"); len(all) != count {
		return nil, false, errs.Invalid("row_partition_types must have an entry for each of %d tensors, but has %d", count, len(all))
	}
	if kinds, counted = all, all[0] == firstDimSize; counted {
		kinds = all[1:]
	}
	unknown := func(kind string) bool { return kind != rowSplits && kind != valueRowIDs }
	if len(kinds) == 0 || slices.ContainsFunc(kinds, unknown) || !counted && kinds[0] == valueRowIDs {
		return nil, false, errs.Invalid("row_partition_types must be %s or %s, and a leading %[2]s needs %[3]s before it, but they are %[4]q",
			rowSplits, valueRowIDs, firstDimSize, all)
	}
	return kinds, counted, nil
}

func pad(n *op.Node) (op.Kernel, error) {
	kinds, counted, err := partitionKinds(n)
	return func(c *op.Context) error {
		levels, err := asSplits(c, c.Inputs[3:], kinds, counted)
		if err != nil {
			return err
		}
		r, err := readRagged(c, levels, c.Inputs[1])
		if err != nil {
			return err
		}
		shape, err := r.paddedShape(c.Inputs[0])
		if err != nil {
			return err
		}
		item, fallback := r.itemShape(), c.Inputs[2]
		if !broadcasts(fallback.Shape(), item) {
			return errs.Invalid("a default_value of shape %v doesn't broadcast to the values' items, of shape %v", fallback.Shape(), item)
		}
		if dense := c.NewOutput(0, fallback.DType(), shape); dense.Size() > 0 {
			spread(c, dense, 0, item, fallback, 0, fallback.Shape())
			repeatStart(c, dense, item.Size())
			r.write(c, dense, 0, 0, span{0, int64(r.levels[0].rows())})
		}
		return nil
	}, err
}

// asSplits returns row partitions with each that is given as row ids turned into splits.
func asSplits(c *op.Context, partitions []*tensor.Tensor, kinds []string, counted bool) (levels []*tensor.Tensor, err error) {
	rows := 0
	if counted {
		if rows, err = kernelutil.Int(partitions[0], "the number of rows"); err != nil {
			return nil, err
		}
		partitions = partitions[1:]
	}
	for i, level := range partitions {
		if kinds[i] == valueRowIDs {
			if level, err = splitsOfRowIDs(c, level, rows); err != nil {
				return nil, err
			}
		}
		if levels = append(levels, level); level.Size() > 0 {
			rows = int(kernelutil.WideIndices(c, level)[level.Size()-1])
		}
	}
	return levels, nil
}

func splitsOfRowIDs(c *op.Context, t *tensor.Tensor, rows int) (*tensor.Tensor, error) {
	ids := kernelutil.WideIndices(c, t)
	if t.Rank() != 1 || rows < 0 || !slices.IsSorted(ids) || len(ids) > 0 && (ids[0] < 0 || ids[len(ids)-1] >= int64(rows)) {
		return nil, errs.Invalid("row ids must be an ascending vector in [0, %d), but are %v", rows, t)
	}
	s := scratch(c, rows+1)
	for _, id := range ids {
		c.Poll()
		s[id+1]++
	}
	for row := range rows {
		c.Poll()
		s[row+1] += s[row]
	}
	return tensor.Of(s), nil
}

// paddedShape returns the wanted shape, with each size that is -1, or all if it is a scalar, just large enough.
func (r ragged) paddedShape(wanted *tensor.Tensor) (tensor.Shape, error) {
	shape := tensor.Shape{r.levels[0].rows()}
	for _, level := range r.levels {
		shape = append(shape, level.longest())
	}
	shape = append(shape, r.itemShape()...)
	sizes, err := kernelutil.AppendPerAxis(nil, wanted, "shape")
	if err != nil {
		return nil, err
	}
	if wanted.Rank() == 0 && sizes[0] == -1 {
		return shape, nil
	}
	if !wanted.Shape().Equal(tensor.Shape{len(shape)}) {
		return nil, errs.Invalid("shape must be -1 or have a size for each of %d axes, but is %v", len(shape), wanted)
	}
	for axis, size := range sizes {
		switch {
		case size == -1:
		case axis > len(r.levels) && size != shape[axis]:
			return nil, errs.Invalid("axis %d is not ragged, so its size must stay %d, not become %d", axis, shape[axis], size)
		default:
			shape[axis] = size
		}
	}
	return shape, nil
}

func broadcasts(dims, shape tensor.Shape) bool {
	return len(dims) <= len(shape) &&
		slices.EqualFunc(dims, shape[len(shape)-len(dims):], func(size, full int) bool { return size == full || size == 1 })
}

// spread writes a part of source, of shape dims, to target, broadcast to the given shape.
func spread(c *op.Context, target *tensor.Tensor, to int, shape tensor.Shape, source *tensor.Tensor, from int, dims tensor.Shape) {
	if dims.Size() == shape.Size() {
		kernelutil.CopyElements(c, target, to, source, from, shape.Size())
		return
	}
	step := 0
	if len(dims) == len(shape) {
		step, dims = min(dims[0]-1, 1)*dims[1:].Size(), dims[1:]
	}
	for i := range shape[0] {
		spread(c, target, to+i*shape[1:].Size(), shape[1:], source, from+i*step, dims)
	}
}

// write copies as much of a span of one axis as fits to the part of dense that starts at an offset.
func (r ragged) write(c *op.Context, dense *tensor.Tensor, offset, axis int, items span) {
	count, width := min(int(items.end-items.first), dense.Shape()[axis]), dense.Shape()[axis+1:].Size()
	if axis == len(r.levels) {
		kernelutil.CopyElements(c, dense, offset, r.values, int(items.first)*width, count*width)
		return
	}
	s := r.levels[axis][items.first:]
	for i := range count {
		c.Poll()
		r.write(c, dense, offset+i*width, axis+1, span{s[i], s[i+1]})
	}
}

func inferPadded(in *op.Inference) error {
	kinds, _, err := partitionKinds(in.Node)
	if err != nil {
		return err
	}
	var shape tensor.PartialShape
	if values := in.Inputs[1].Shape; len(values.Dims) > 0 {
		shape = tensor.Ranked(slices.Concat(tensor.OfRank(len(kinds)+1).Dims, values.Dims[1:])...)
	}
	in.Outputs[0].Shape, err = shape.Merge(in.Inputs[0].AsShape())
	return err
}
