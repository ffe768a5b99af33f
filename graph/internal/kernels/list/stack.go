package list

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit/boxed"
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
		Shape:     gatherShape, Kernel: onList(gather), Cost: wholeListCost,
	}}
}

// wholeListCost is the cost of copying a list, if its items are all like the first that is set.
func wholeListCost(inputs []*tensor.Tensor) int {
	boxes, _ := tensor.Data[tensor.Box](inputs[0])
	if len(boxes) != 1 {
		return 0
	}
	switch l := boxes[0].Value.(type) {
	case *boxed.List:
		for item := range l.SetItems() {
			return l.Len() * (itemCost + item.Size())
		}
		return l.Len() * itemCost
	case *tensor.Encoded:
		if len(l.Tensors) > 0 && l.Tensors[0] != nil {
			return len(l.Tensors) * (itemCost + l.Tensors[0].Size())
		}
	}
	return 0
}

func stackShape(in *op.Inference) error {
	item, err := heldShape(in).Merge(in.Inputs[1].AsShape())
	in.Outputs[0].Shape = boxed.WithRows(max(in.Int("num_elements"), tensor.Unknown), item)
	return err
}

func stack(n *op.Node) (op.Kernel, error) {
	length := n.Int("num_elements")
	return onList(func(c *op.Context, l *boxed.List) error {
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
	item, err := heldShape(in).Merge(in.Inputs[2].AsShape())
	in.Outputs[0].Shape = boxed.WithRows(count, item)
	return err
}

func gather(c *op.Context, l *boxed.List) error {
	picked := make([]*tensor.Tensor, c.Inputs[1].Size())
	for i, index := range tensor.MustData[int32](c.Inputs[1]) {
		if index < 0 || int(index) >= l.Len() {
			return outOfRange(l, int(index))
		}
		picked[i] = l.At(int(index))
	}
	return outputStacked(c, boxed.NewList(l.DType, l.Shape, picked), c.Inputs[2])
}

func outputStacked(c *op.Context, l *boxed.List, elementShape *tensor.Tensor) error {
	known, err := requestedShape(l, elementShape)
	if err != nil {
		return err
	}
	row, err := commonShape(l, known)
	if err != nil {
		return err
	}
	stacked, size := c.NewOutput(0, l.DType, append(tensor.Shape{l.Len()}, row...)), row.Size()
	return c.Parallel(l.Len(), itemCost+size, func(first, end int) {
		for i := first; i < end; i++ {
			copyItem(stacked, i*size, l.At(i), size)
		}
	})
}

// copyItem copies an item into a new tensor, or zeros if it is unset.
func copyItem(to *tensor.Tensor, at int, item *tensor.Tensor, size int) {
	if item != nil {
		tensor.Copy(to, at, item, 0, size)
	} else if dtype := to.DType(); dtype.IsPlain() { // Other types start as zeros.
		clear(to.Bytes()[at*dtype.Size():][:size*dtype.Size()])
	}
}
