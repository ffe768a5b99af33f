package list

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// scatterOps put the rows of a tensor into lists.
func scatterOps() []op.Op {
	return []op.Op{{
		Signature: `TensorListScatter(tensor: element_dtype, indices: int32, element_shape: shape_type) -> (output_handle: variant)
			{shape_type: int32|int64}`,
		Shape: newListShape(2), Kernel: kernelutil.Plain(scatter), Cost: rowsCost(0),
	}, {
		Signature: `TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32)
			-> (output_handle: variant) {shape_type: int32|int64}`,
		Shape: newListShape(2), Kernel: kernelutil.Plain(scatter), Cost: rowsCost(0),
	}, {
		Signature: "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype, indices: int32) -> (output_handle: variant)",
		Shape:     sameListShape, Kernel: onList(scatterInto), Cost: rowsCost(1),
	}, {
		Signature: `TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64) -> (output_handle: variant)
			{shape_type: int32|int64}`,
		Shape: splitShape, Kernel: kernelutil.Plain(split), Cost: rowsCost(2),
	}, {
		Signature: "TensorListPushBackBatch(input_handles: variant, tensor: element_dtype) -> (output_handles: variant)",
		Shape:     batchShape, Kernel: kernelutil.Plain(pushBackBatch), Cost: rowsCost(1),
	}}
}

func scatter(c *op.Context) error {
	shape, err := shapeOfRows(c.Inputs[0], c.Inputs[2])
	if err != nil {
		return err
	}
	length := tensor.Unknown
	if len(c.Inputs) > 3 {
		if length, err = kernelutil.Int(c.Inputs[3], "num_elements"); err != nil {
			return err
		}
	}
	l := variant.NewList(c.Inputs[0].DType(), shape, nil)
	if length != tensor.Unknown {
		if l, err = resized(c, l, length); err != nil {
			return err
		}
	}
	return outputWithRows(c, l, c.Inputs[0], c.Inputs[1], length == tensor.Unknown)
}

func scatterInto(c *op.Context, l *variant.List) error {
	return outputWithRows(c, l, c.Inputs[1], c.Inputs[2], true)
}

func outputWithRows(c *op.Context, l *variant.List, whole, indices *tensor.Tensor, grows bool) error {
	rows, places, err := variant.RowsFor(c, kernelutil.Keep(c, whole), indices)
	if err != nil {
		return err
	}
	length := l.Len()
	for _, place := range places {
		if c.Poll(); place < 0 || int(place) >= l.Len() && !grows {
			return outOfRange(l, int(place))
		}
		length = max(length, int(place)+1)
	}
	if err := variant.CheckLength(length); err != nil {
		return err
	}
	outputBox(c, l.WithAll(c, places, rows, length))
	return nil
}

// splitShape leaves the first size unknown, since the kernel doesn't hold the pieces to it.
func splitShape(in *op.Inference) error {
	items := in.Inputs[1].AsShape()
	if len(items.Dims) > 0 {
		items = variant.WithRows(tensor.Unknown, rowOf(items))
	}
	in.Outputs[0] = listFact(in, items)
	return nil
}

func split(c *op.Context) error {
	shape, err := elementShape(c.Inputs[1])
	if err != nil {
		return err
	}
	whole := c.Inputs[0]
	pieces, err := variant.Pieces(c, kernelutil.Keep(c, whole), c.Inputs[2])
	if err != nil {
		return err
	}
	if isScalar(shape) || !rowOf(shape).Admits(whole.Shape()[1:]) {
		return errs.Invalid("a tensor of shape %v can't be split into items of shape %v", whole.Shape(), shape)
	}
	outputBox(c, variant.Collect(c, whole.DType(), shape, pieces))
	return nil
}

func batchShape(in *op.Inference) error {
	in.Outputs[0] = listFact(in, kernelutil.HeldShape(in))
	return op.SameShape(in)
}

func pushBackBatch(c *op.Context) error {
	lists, whole := c.Inputs[0], c.Inputs[1]
	if whole.Rank() == 0 || !lists.Shape().Equal(whole.Shape()[:1]) {
		return errs.Invalid("input_handles must be a vector with a list for each row of the tensor, but their shapes are %v and %v", lists.Shape(), whole.Shape())
	}
	rows, err := variant.Rows(c, kernelutil.Keep(c, whole))
	if err != nil {
		return err
	}
	return mapLists(c, whole.DType(), func(i int, l *variant.List) (*variant.List, error) { return with(c, l, l.Len(), rows[i]) })
}

// mapLists outputs what f makes of each list in the first input.
func mapLists(c *op.Context, dtype tensor.DType, f func(int, *variant.List) (*variant.List, error)) error {
	mapped := op.Output[tensor.Box](c, 0, c.Inputs[0].Shape())
	for i := range mapped {
		c.Poll()
		l, err := listAt(c.Inputs[0], i, dtype)
		if err != nil {
			return err
		}
		if mapped[i].Value, err = f(i, l); err != nil {
			return err
		}
	}
	return nil
}

func listAt(lists *tensor.Tensor, i int, dtype tensor.DType) (*variant.List, error) {
	one, err := lists.View(i, nil)
	if err != nil {
		return nil, err
	}
	return listIn(one, dtype)
}
