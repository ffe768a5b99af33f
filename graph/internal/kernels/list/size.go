package list

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// sizeOps take a list of any type.
func sizeOps() []op.Op {
	return []op.Op{{
		Signature: "TensorListLength(input_handle: variant) -> (length: int32)",
		Shape:     op.ScalarShape, Kernel: kernelutil.Plain(countItems), Cost: kernelutil.Free,
	}, {
		Signature: "TensorListElementShape(input_handle: variant) -> (element_shape: shape_type) {shape_type: int32|int64}",
		Shape:     kernelutil.UnknownShape, Kernel: declaredShape, Cost: kernelutil.Free,
	}, {
		Signature: "TensorListResize(input_handle: variant, size: int32) -> (output_handle: variant)",
		Shape:     resizeShape, Kernel: kernelutil.Plain(resize), Cost: resizeCost,
	}}
}

func countItems(c *op.Context) error {
	l, err := variant.In[*variant.List](c.Inputs[0])
	if err != nil {
		return err
	}
	op.Output[int32](c, 0, nil)[0] = int32(l.Len())
	return nil
}

func declaredShape(n *op.Node) (op.Kernel, error) {
	dtype := n.Type("shape_type")
	return func(c *op.Context) error {
		l, err := variant.In[*variant.List](c.Inputs[0])
		if err != nil {
			return err
		}
		if !l.Shape.HasRank {
			return kernelutil.IntOutput(c, 0, dtype, nil, tensor.Unknown)
		}
		return kernelutil.IntOutput(c, 0, dtype, tensor.Shape{len(l.Shape.Dims)}, l.Shape.Dims...)
	}, nil
}

func resizeShape(in *op.Inference) error {
	in.Outputs[0] = op.Fact{Shape: tensor.Ranked(), Holds: in.Inputs[0].Holds}
	return nil
}

func resizeCost(inputs []*tensor.Tensor) int {
	l := peek(inputs[0])
	if l == nil {
		return 0
	}
	return kernelutil.Product(kernelutil.ItemCost, l.Len()-kernelutil.ShapeSize(inputs[1]))
}

func resize(c *op.Context) error {
	l, err := variant.In[*variant.List](c.Inputs[0])
	length, lengthErr := kernelutil.Int(c.Inputs[1], "size")
	if err := cmp.Or(err, lengthErr); err != nil {
		return err
	}
	l, err = resized(c, l, length)
	return outputList(c, l, err)
}
