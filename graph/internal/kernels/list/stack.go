package list

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func stackOps() []op.Op {
	return []op.Op{{
		Signature: "TensorListStack(input_handle: variant, element_shape: int32) -> (tensor: element_dtype) {num_elements: int = -1}",
		Shape:     stackShape, Kernel: stack, Cost: wholeListCost,
	}, {
		Signature: "TensorListGather(input_handle: variant, indices: int32, element_shape: int32) -> (values: element_dtype)",
		Shape:     gatherShape, Kernel: onList(gather), Cost: gatherCost,
	}}
}

// wholeListCost is the cost of copying a list. Its unset items may get their shape from the second input.
func wholeListCost(inputs []*tensor.Tensor) int {
	cost := kernelutil.VariantCost(inputs[:1])
	if l := peek(inputs[0]); l != nil && len(inputs) > 1 {
		cost = max(cost, kernelutil.Product(l.Len(), kernelutil.ShapeSize(inputs[1])))
	}
	return cost
}

func gatherCost(inputs []*tensor.Tensor) int {
	item := kernelutil.VariantCost(inputs[:1])
	if l := peek(inputs[0]); l != nil {
		item /= max(l.Len(), 1)
	}
	return kernelutil.Product(inputs[1].Size(), max(item, kernelutil.ItemCost+kernelutil.ShapeSize(inputs[2])))
}

func stackShape(in *op.Inference) error {
	item, err := kernelutil.HeldShape(in).Merge(in.Inputs[1].AsShape())
	in.Outputs[0].Shape = variant.WithRows(max(in.Int("num_elements"), tensor.Unknown), item)
	return err
}

func stack(n *op.Node) (op.Kernel, error) {
	length := n.Int("num_elements")
	return onList(func(c *op.Context, l *variant.List) error {
		if length != tensor.Unknown && length != l.Len() {
			return errs.Invalid("num_elements is %d, but the list has %d items", length, l.Len())
		}
		return outputStacked(c, l, c.Inputs[1])
	})(n)
}

func gatherShape(in *op.Inference) error {
	count := tensor.Unknown
	if indices := in.Inputs[1].Shape; len(indices.Dims) == 1 {
		count = indices.Dims[0]
	}
	item, err := kernelutil.HeldShape(in).Merge(in.Inputs[2].AsShape())
	in.Outputs[0].Shape = variant.WithRows(count, item)
	return err
}

func gather(c *op.Context, l *variant.List) error {
	c.Reserve(c.Inputs[1].Size(), variant.ItemBytes)
	picked := make([]*tensor.Tensor, c.Inputs[1].Size())
	for i, index := range tensor.MustData[int32](c.Inputs[1]) {
		if index < 0 || int(index) >= l.Len() {
			return outOfRange(l, int(index))
		}
		c.Poll()
		picked[i] = l.At(int(index))
	}
	return outputStacked(c, variant.Collect(c, l.DType, l.Shape, picked), c.Inputs[2])
}

func outputStacked(c *op.Context, l *variant.List, elementShape *tensor.Tensor) error {
	known, err := requestedShape(l, elementShape)
	if err != nil {
		return err
	}
	row, err := commonShape(c, l, known)
	if err != nil {
		return err
	}
	stacked, size := c.NewOutput(0, l.DType, append(tensor.Shape{l.Len()}, row...)), row.Size()
	return c.Parallel(l.Len(), kernelutil.ItemCost+size, func(first, end int) {
		for i := first; i < end; i++ {
			copyItem(c, stacked, i*size, l.At(i), size)
		}
	})
}

// copyItem copies an item into a new tensor, or zeros if it is unset.
func copyItem(c *op.Context, to *tensor.Tensor, at int, item *tensor.Tensor, size int) {
	if item != nil {
		kernelutil.CopyElements(c, to, at, item, 0, size)
	} else if dtype := to.DType(); dtype.IsPlain() { // Other types start as zeros.
		kernelutil.Clear(c, to.Bytes()[at*dtype.Size():][:size*dtype.Size()])
	}
}
