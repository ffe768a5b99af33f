package list

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func concatOps() []op.Op {
	return []op.Op{{
		Signature: "TensorListConcat(input_handle: variant) -> (tensor: element_dtype, lengths: int64) {element_shape: shape = ?}",
		Shape:     concatShape, Kernel: concat, Cost: wholeListCost,
	}, {
		Signature: `TensorListConcatV2(input_handle: variant, element_shape: shape_type, leading_dims: int64)
			-> (tensor: element_dtype, lengths: int64) {shape_type: int32|int64}`,
		Shape: concatShape, Kernel: concat, Cost: wholeListCost,
	}, {
		Signature: "TensorListConcatLists(input_a: variant, input_b: variant) -> (output: variant) {element_dtype: type}",
		Shape:     batchShape, Kernel: concatLists, Cost: func(inputs []*tensor.Tensor) int { return 4 * kernelutil.VariantCost(inputs[1:]) },
	}}
}

func concatShape(in *op.Inference) error {
	requested := in.Shape("element_shape")
	if len(in.Inputs) > 1 {
		requested = in.Inputs[1].AsShape()
	}
	row, err := rowOf(kernelutil.HeldShape(in)).Merge(rowOf(requested))
	in.Outputs[0].Shape, in.Outputs[1].Shape = variant.WithRows(tensor.Unknown, row), tensor.OfRank(1)
	return err
}

func concat(n *op.Node) (op.Kernel, error) {
	requested := variant.WithRows(tensor.Unknown, rowOf(n.Shape("element_shape"))) // The first version ignores the first size.
	return onList(func(c *op.Context, l *variant.List) error {
		if len(c.Inputs) == 1 {
			return concatItems(c, l, requested, nil)
		}
		given, err := elementShape(c.Inputs[1])
		if err != nil {
			return err
		}
		return concatItems(c, l, given, tensor.MustData[int64](c.Inputs[2]))
	})(n)
}

func concatItems(c *op.Context, l *variant.List, requested tensor.PartialShape, leading []int64) error {
	row, usualLength, err := commonRow(c, l, requested)
	if err != nil {
		return err
	}
	lengths, total := op.Output[int64](c, 1, tensor.Shape{l.Len()}), 0
	for i := range lengths {
		c.Poll()
		length := usualLength
		if item := l.At(i); item != nil {
			length = item.Shape()[0]
		} else if i < len(leading) {
			length = int(leading[i])
		}
		if length < 0 || length > math.MaxInt-total {
			return errs.Invalid("item %d is unset, and neither element_shape nor leading_dims gives it a valid number of rows", i)
		}
		lengths[i], total = int64(length), total+length
	}
	joined, at := c.NewOutput(0, l.DType, append(tensor.Shape{total}, row...)), 0
	for i, length := range lengths {
		c.Poll()
		size := int(length) * row.Size()
		copyItem(c, joined, at, l.At(i), size)
		at += size
	}
	return nil
}

// commonRow returns the shape that the rows of all items have, and how many rows
// an item has if the shapes say so or the items that are set agree.
func commonRow(c *op.Context, l *variant.List, requested tensor.PartialShape) (row tensor.Shape, length int, err error) {
	known, err := l.Shape.Merge(requested)
	if err != nil || isScalar(known) {
		return nil, 0, errs.Invalid("items of shape %v can't be joined by their rows, with element_shape %v", l.Shape, requested)
	}
	length = known.Dim(0)
	fewest, most := math.MaxInt, 0
	for item := range l.SetItems() {
		c.Poll()
		shape := item.Shape()
		if len(shape) == 0 || !known.Admits(shape) {
			return nil, 0, errs.Invalid("the list's items must have rank 1 or more and shape %v, but one has shape %v", known, shape)
		}
		if _, full := rowOf(known).Full(); !full {
			known = variant.WithRows(length, tensor.Ranked(shape[1:]...))
		}
		fewest, most = min(fewest, shape[0]), max(most, shape[0])
	}
	if fewest == most {
		length = most
	}
	row, err = fullShape(rowOf(known))
	return row, length, err
}

func concatLists(n *op.Node) (op.Kernel, error) {
	dtype := n.Type("element_dtype")
	return func(c *op.Context) error {
		if a, b := c.Inputs[0].Shape(), c.Inputs[1].Shape(); !a.Equal(b) {
			return errs.Invalid("the tensors of lists must have one shape, but have %v and %v", a, b)
		}
		return mapLists(c, dtype, func(i int, head *variant.List) (*variant.List, error) {
			tail, err := listAt(c.Inputs[1], i, dtype)
			if err != nil {
				return nil, err
			}
			if head.Shape.HasRank != tail.Shape.HasRank || !slices.Equal(head.Shape.Dims, tail.Shape.Dims) {
				return nil, errs.Invalid("lists with items of shapes %v and %v can't be joined", head.Shape, tail.Shape)
			}
			joined, err := resized(c, head, head.Len()+tail.Len())
			for j := 0; err == nil && j < tail.Len(); j++ {
				c.Poll()
				if item := tail.At(j); item != nil {
					c.Reserve(1, variant.ItemBytes)
					joined = joined.With(head.Len()+j, item)
				}
			}
			return joined, err
		})
	}, nil
}
