package tensorarray

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const arrayKind = "tensor array"

// lifecycleOps make, measure and close arrays.
func lifecycleOps() []op.Op {
	return []op.Op{{
		Signature: `TensorArrayV3(size: int32) -> (handle: resource, flow: float32) {dtype: type, element_shape: shape = ?,
			dynamic_size: bool = false, clear_after_read: bool = true, identical_element_shapes: bool = false,
			tensor_array_name: string = ''} stateful transient`,
		Shape: newArrayShape, Kernel: newArray, Cost: kernelutil.Free,
	}, {
		Signature: "TensorArrayGradV3(handle: resource, flow_in: float32) -> (grad_handle: resource, flow_out: float32) {source: string} stateful transient",
		Shape:     op.ScalarShape, Kernel: gradientArray, Cost: kernelutil.Free,
	}, {
		Signature: `TensorArrayGradWithShape(handle: resource, flow_in: float32, shape_to_prepend: int32)
			-> (grad_handle: resource, flow_out: float32) {source: string} stateful transient`,
		Shape: op.ScalarShape, Kernel: gradientArray, Cost: kernelutil.Free,
	}, {
		Signature: "TensorArraySizeV3(handle: resource, flow_in: float32) -> (size: int32) stateful transient",
		Shape:     op.ScalarShape, Kernel: locked(arraySize), Cost: kernelutil.Free,
	}, {
		Signature: "TensorArrayCloseV3(handle: resource) -> () stateful transient",
		Kernel:    locked(closeArray), Cost: kernelutil.Free,
	}}
}

// outputFlow sets the scalar whose only use is to order the ops on an array.
func outputFlow(c *op.Context) { op.Output[float32](c, c.Outputs()-1, nil)[0] = 0 }

func newArrayShape(in *op.Inference) error {
	in.Outputs[0].Holds = []tensor.Spec{{DType: in.Type("dtype"), Shape: in.Shape("element_shape")}}
	return op.ScalarShape(in)
}

func newArray(n *op.Node) (op.Kernel, error) {
	name, dtype, shape := cmp.Or(n.Str("tensor_array_name"), n.Name), n.Type("dtype"), n.Shape("element_shape")
	grows, readsOnce, learnsShape := n.Bool("dynamic_size"), n.Bool("clear_after_read"), n.Bool("identical_element_shapes")
	return func(c *op.Context) error {
		size, err := kernelutil.Count(c.Inputs[0], "size")
		if err != nil {
			return err
		}
		outputFlow(c)
		return outputNew(c, arrayKind, name, &array{
			guarded: guarded{name: name, dtype: dtype},
			shape:   shape, size: size, cells: map[int]cell{}, grows: grows, readsOnce: readsOnce, learnsShape: learnsShape,
		})
	}, nil
}

// gradientArray finds or makes an array's gradient, of which there is one for each source.
func gradientArray(n *op.Node) (op.Kernel, error) {
	suffix := "@" + n.Str("source")
	return locked(func(c *op.Context, a *array) error {
		if a.hasSums {
			return errs.Invalid("tensor array %q has added up several writes, so it has no gradient", a.name)
		}
		var front tensor.Shape
		if len(c.Inputs) > 2 {
			if err := kernelutil.CheckPerAxis(c.Inputs[2], "shape_to_prepend"); err != nil {
				return err
			}
			front = kernelutil.Ints(c.Inputs[2])
		}
		if err := front.Check(); err != nil {
			return err
		}
		a.grows = false
		h := tensor.MustData[tensor.Handle](c.Inputs[0])[0]
		h.Name += suffix
		op.Output[tensor.Handle](c, 0, nil)[0] = h
		outputFlow(c)
		_, err := op.Resource(c, h, func() *array { return a.gradient(c, a.name+suffix, front) })
		return err
	})(n)
}

func arraySize(c *op.Context, a *array) error {
	op.Output[int32](c, 0, nil)[0] = int32(a.size)
	return nil
}

func closeArray(_ *op.Context, a *array) error {
	a.closed, a.cells = true, nil
	return nil
}
