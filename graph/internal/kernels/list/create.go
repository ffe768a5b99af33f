package list

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func creationOps() []op.Op {
	return []op.Op{{
		Signature: `EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> (handle: variant)
			{element_dtype: type, shape_type: int32|int64}`,
		Shape: newListShape(0), Kernel: newEmptyList("max_num_elements", limited), Cost: kernelutil.Free,
	}, {
		Signature: `TensorListReserve(element_shape: shape_type, num_elements: int32) -> (handle: variant)
			{element_dtype: type, shape_type: int32|int64}`,
		Shape: newListShape(0), Kernel: newEmptyList("num_elements", resized), Cost: kernelutil.Free,
	}, {
		Signature: `TensorListFromTensor(tensor: element_dtype, element_shape: shape_type) -> (output_handle: variant)
			{shape_type: int32|int64}`,
		Shape: newListShape(1), Kernel: kernelutil.Plain(fromTensor), Cost: rowsCost(0),
	}}
}

// newListShape returns the shape function of an op that makes a list, given which input is element_shape.
func newListShape(input int) op.ShapeFunc {
	return func(in *op.Inference) error {
		in.Outputs[0] = listFact(in, in.Inputs[input].AsShape())
		return nil
	}
}

// newEmptyList returns the factory of an op that makes a list from an element_shape and a count.
func newEmptyList(countName string, finish func(c *op.Context, empty *variant.List, count int) (*variant.List, error)) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.Type("element_dtype")
		return func(c *op.Context) error {
			shape, shapeErr := elementShape(c.Inputs[0])
			count, countErr := kernelutil.Int(c.Inputs[1], countName)
			if err := cmp.Or(shapeErr, countErr); err != nil {
				return err
			}
			l, err := finish(c, variant.NewList(dtype, shape, nil), count)
			return outputList(c, l, err)
		}, nil
	}
}

func limited(_ *op.Context, empty *variant.List, limit int) (*variant.List, error) {
	empty.Limit = limit
	return empty, nil
}

func resized(c *op.Context, l *variant.List, length int) (*variant.List, error) {
	if err := variant.CheckLength(length); err != nil {
		return nil, err
	}
	const piece = 256 // Each item that is cut copies its path.
	for l.Len() > length+piece {
		c.Poll()
		c.Reserve(piece, variant.ItemBytes)
		l = l.Resized(l.Len() - piece)
	}
	return l.Resized(length), nil
}

// rowsCost returns the cost of an op that makes an item for each row of an input.
func rowsCost(input int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int {
		if inputs[input].Rank() == 0 {
			return 0
		}
		return kernelutil.Product(kernelutil.ItemCost, inputs[input].Shape()[0]) + keepCost(inputs)
	}
}

// keepCost is the cost of copying the inputs that are feeds, as an op that holds them must.
func keepCost(inputs []*tensor.Tensor) (cost int) {
	const bytesPerNanosecond = 8
	for _, input := range inputs {
		if input.Borrowed() {
			cost += input.Size() * input.DType().Size() / bytesPerNanosecond
		}
	}
	return cost
}

// shapeOfRows reads an element_shape input that must fit a tensor's rows.
func shapeOfRows(whole, input *tensor.Tensor) (tensor.PartialShape, error) {
	shape, err := elementShape(input)
	if err == nil && (whole.Rank() == 0 || !shape.Admits(whole.Shape()[1:])) {
		err = errs.Invalid("a tensor of shape %v has no rows of shape %v", whole.Shape(), shape)
	}
	return shape, err
}

// fromTensor makes a list of views of a tensor's rows.
func fromTensor(c *op.Context) error {
	whole := c.Inputs[0]
	shape, err := shapeOfRows(whole, c.Inputs[1])
	if err != nil {
		return err
	}
	rows, err := variant.Rows(c, kernelutil.Keep(c, whole))
	return outputList(c, variant.Collect(c, whole.DType(), shape, rows), err)
}
