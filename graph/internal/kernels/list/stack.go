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
	if item.HasRank {
		in.Outputs[0].Shape = tensor.Ranked(append([]int{max(in.Int("num_elements"), tensor.Unknown)}, item.Dims...)...)
	}
	return err
}

func stack(n *op.Node) (op.Kernel, error) {
	length := n.Int("num_elements")
	return onList(func(c *op.Context, l *boxed.List) error {
		if length != tensor.Unknown && length != l.Len() {
			return errs.Invalid("num_elements is %d, but the list has %d items", length, l.Len())
		}
		known, err := requestedShape(l, c.Inputs[1])
		if err != nil {
			return err
		}
		row, err := commonShape(l, known)
		if err != nil {
			return err
		}
		stacked := c.NewOutput(0, l.DType, append(tensor.Shape{l.Len()}, row...))
		size := row.Size()
		return c.Parallel(l.Len(), itemCost+size, func(first, end int) { copyRows(stacked, l, size, first, end) })
	})(n)
}

func copyRows(to *tensor.Tensor, l *boxed.List, size, first, end int) {
	for i := first; i < end; i++ {
		if item := l.At(i); item != nil {
			tensor.Copy(to, i*size, item, 0, size)
		} else if l.DType.IsPlain() { // Other types start as zeros.
			width := size * l.DType.Size()
			clear(to.Bytes()[i*width:][:width])
		}
	}
}
