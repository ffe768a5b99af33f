package list

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func itemOps() []op.Op {
	return []op.Op{{
		// Its shape owes nothing to element_shape, since an item that is set ignores that.
		Signature: "TensorListGetItem(input_handle: variant, index: int32, element_shape: int32) -> (item: element_dtype)",
		Shape:     func(in *op.Inference) error { return kernelutil.SetShapes(in, kernelutil.HeldShape(in)) },
		Kernel:    onList(getItem), Cost: getItemCost,
	}, {
		Signature: `TensorListSetItem(input_handle: variant, index: int32, item: element_dtype) -> (output_handle: variant)
			{resize_if_index_out_of_bounds: bool = false}`,
		Shape: sameListShape, Kernel: setItem, Cost: keepCost,
	}, {
		Signature: "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> (output_handle: variant)",
		Shape:     sameListShape, Kernel: onList(pushBack), Cost: keepCost,
	}, {
		Signature: "TensorListPopBack(input_handle: variant, element_shape: int32) -> (output_handle: variant, tensor: element_dtype)",
		Shape:     popBackShape, Kernel: onList(popBack), Cost: popBackCost,
	}}
}

func sameListShape(in *op.Inference) error {
	in.Outputs[0] = listFact(in, kernelutil.HeldShape(in))
	return nil
}

func popBackShape(in *op.Inference) error {
	in.Outputs[1].Shape = kernelutil.HeldShape(in)
	return sameListShape(in)
}

func getItemCost(inputs []*tensor.Tensor) int {
	index, _ := kernelutil.Int(inputs[1], "index") // The kernel reports the error.
	return readCost(peek(inputs[0]), index, inputs[2])
}

func popBackCost(inputs []*tensor.Tensor) int {
	if l := peek(inputs[0]); l != nil {
		return readCost(l, l.Len()-1, inputs[1])
	}
	return 0
}

// readCost is 0 for an item that is set. For another the kernel makes zeros, and may look at every item for their shape.
func readCost(l *variant.List, index int, elementShape *tensor.Tensor) int {
	if l == nil || index < 0 || l.At(index) != nil {
		return 0
	}
	size := max(kernelutil.Product(l.Shape.Dims...), kernelutil.ShapeSize(elementShape))
	for item := range l.SetItems() {
		return max(size, item.Size()) + l.Len()
	}
	return size
}

func outOfRange(l *variant.List, index int) error {
	return errs.Invalid("index %d is outside a list of %d items", index, l.Len())
}

func getItem(c *op.Context, l *variant.List) error {
	index, err := kernelutil.Int(c.Inputs[1], "index")
	if err != nil {
		return err
	}
	if index < 0 || index >= l.Len() {
		return outOfRange(l, index)
	}
	return outputItem(c, 0, l, index, true)
}

// outputItem sets an output to an item or, if that is unset, to zeros. Their shape comes from the
// list and from element_shape, the last input. With likeOthers, the other items may complete it.
func outputItem(c *op.Context, output int, l *variant.List, index int, likeOthers bool) error {
	if item := l.At(index); item != nil {
		c.SetOutput(output, item)
		return nil
	}
	known, err := requestedShape(l, c.Inputs[len(c.Inputs)-1])
	if err != nil {
		return err
	}
	shape, err := fullShape(known)
	if err != nil && likeOthers {
		shape, err = commonShape(c, l, known)
	}
	if err == nil {
		kernelutil.Clear(c, c.NewOutput(output, l.DType, shape).Bytes())
	}
	return err
}

func setItem(n *op.Node) (op.Kernel, error) {
	grows := n.Bool("resize_if_index_out_of_bounds")
	return onList(func(c *op.Context, l *variant.List) error {
		index, err := kernelutil.Int(c.Inputs[1], "index")
		if err != nil {
			return err
		}
		if index < 0 || index >= l.Len() && !grows {
			return outOfRange(l, index)
		}
		l, err = with(c, l, index, kernelutil.Keep(c, c.Inputs[2]))
		return outputList(c, l, err)
	})(n)
}

func pushBack(c *op.Context, l *variant.List) error {
	if l.Limit != variant.NoLimit && l.Len() >= l.Limit {
		return errs.Invalid("the list is full: its max_num_elements is %d", l.Limit)
	}
	l, err := with(c, l, l.Len(), kernelutil.Keep(c, c.Inputs[1]))
	return outputList(c, l, err)
}

func with(c *op.Context, l *variant.List, index int, item *tensor.Tensor) (*variant.List, error) {
	if !l.Shape.Admits(item.Shape()) {
		return nil, errs.Invalid("an item of shape %v doesn't fit a list whose items have shape %v", item.Shape(), l.Shape)
	}
	if err := variant.CheckLength(index + 1); err != nil {
		return nil, err
	}
	c.Reserve(1, variant.ItemBytes)
	return l.With(index, item), nil
}

func popBack(c *op.Context, l *variant.List) error {
	last := l.Len() - 1
	if last < 0 {
		return errs.Invalid("the list is empty, so nothing can be popped")
	}
	outputBox(c, l.Resized(last))
	return outputItem(c, 1, l, last, false)
}
