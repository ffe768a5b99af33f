package state

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// partOps read or write a part of a variable, with the kernels that do so for a tensor.
func partOps() []op.Op {
	const slicing = `{Index: int32|int64, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0,
		new_axis_mask: int = 0, shrink_axis_mask: int = 0}`
	gatherV2, gatherNd, sliceUpdate := arrayOp("GatherV2"), arrayOp("GatherNd"), arrayOp("TensorStridedSliceUpdate")
	valueCost := func(inputs []*tensor.Tensor) int { return kernelutil.Linear(inputs[4:]) }
	return []op.Op{{
		Signature: `ResourceGather(resource: resource, indices: Tindices) -> (output: dtype)
			{batch_dims: int = 0, validate_indices: bool = true, Tindices: int32|int64} stateful transient`,
		Shape: func(in *op.Inference) error { return inferOnValue(in, gatherV2.Shape, op.FactOf(gatherAxis(in.Node))) },
		Kernel: func(n *op.Node) (op.Kernel, error) {
			if batch := n.Int("batch_dims"); batch < 0 {
				return nil, errs.Invalid("batch_dims can't be negative, but is %d", batch)
			}
			return onValue(n, gatherV2.Kernel, gatherAxis(n))
		},
		Cost: gatherCost,
	}, {
		Signature: "ResourceGatherNd(resource: resource, indices: Tindices) -> (output: dtype) {Tindices: int32|int64} stateful transient",
		Shape:     func(in *op.Inference) error { return inferOnValue(in, gatherNd.Shape) },
		Kernel:    func(n *op.Node) (op.Kernel, error) { return onValue(n, gatherNd.Kernel) },
		Cost:      gatherCost,
	}, {
		Signature: "ResourceStridedSliceAssign(ref: resource, begin: Index, end: Index, strides: Index, value: T) -> () " + slicing + " stateful",
		Kernel:    inPlace(sliceUpdate.Kernel), Cost: valueCost,
	}, {
		Signature: "StridedSliceAssign(ref: &T, begin: Index, end: Index, strides: Index, value: T) -> (output_ref: &T) " + slicing,
		Shape:     op.SameShape, Kernel: inPlace(sliceUpdate.Kernel), Cost: valueCost,
	}}
}

func arrayOp(name string) op.Op {
	ops := array.Ops()
	return ops[slices.IndexFunc(ops, func(o op.Op) bool { return strings.HasPrefix(o.Signature, name+"(") })]
}

// gatherAxis is the first after the batch.
func gatherAxis(n *op.Node) *tensor.Tensor { return tensor.Scalar(int64(n.Int("batch_dims"))).Freeze() }

// gatherCost guesses the width of a row, which a handle doesn't tell.
func gatherCost(inputs []*tensor.Tensor) int { return 4 * scatterCost * inputs[1].Size() }

func inferOnValue(in *op.Inference, infer op.ShapeFunc, more ...op.Fact) error {
	return infer(&op.Inference{Node: in.Node, Inputs: slices.Concat([]op.Fact{heldFact(in)}, in.Inputs[1:], more), Outputs: in.Outputs})
}

// onValue runs a kernel with a variable's value in place of its handle, and with some more inputs.
func onValue(n *op.Node, factory kernelutil.Factory, more ...*tensor.Tensor) (op.Kernel, error) {
	dtype := n.Type("dtype")
	kernel, err := factory(n)
	return onVariable(func(c *op.Context, v *op.Variable) error {
		// The lock keeps an update waiting. To hold the value instead would make the update copy all of it.
		v.RLock()
		defer v.RUnlock()
		if err := checkValue(v, dtype); err != nil {
			return err
		}
		c.Inputs = slices.Concat([]*tensor.Tensor{v.Value}, c.Inputs[1:], more)
		return kernel(c)
	}), err
}

// inPlace gives a variable what a kernel makes of its value, which the kernel is free to overwrite.
func inPlace(factory kernelutil.Factory) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.Type("T")
		kernel, err := factory(n)
		return updating(dtype, func(c *op.Context, v *op.Variable) error {
			unabortable := op.Context{Env: &op.Env{Pool: c.Pool, Threads: c.Threads}}
			changed := make([]*tensor.Tensor, 1)
			if err := unabortable.Call(kernel, append([]*tensor.Tensor{v.Value}, c.Inputs[1:]...), changed); err != nil {
				return err
			}
			v.Value.Release()
			v.Value = changed[0]
			return nil
		}), err
	}
}
