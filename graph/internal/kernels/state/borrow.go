package state

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// gatherOps read parts of a variable with the ops that do so for a tensor.
func gatherOps() []op.Op {
	return []op.Op{{
		Signature: `ResourceGather(resource: resource, indices: Tindices) -> (output: dtype)
			{batch_dims: int = 0, validate_indices: bool = true, Tindices: int32|int64} stateful`,
		Shape: gatherShape, Kernel: gather, Cost: gatherCost,
	}}
}

// gatherCost guesses the width of a row, which a handle doesn't tell.
func gatherCost(inputs []*tensor.Tensor) int { return 4 * scatterCost * inputs[1].Size() }

// arrayOp returns an op of the array family, with no signature but its text.
func arrayOp(name string) op.Op {
	ops := array.Ops()
	return ops[slices.IndexFunc(ops, func(o op.Op) bool { return strings.HasPrefix(o.Signature, name+"(") })]
}

func gatherShape(in *op.Inference) error {
	params, indices, batch := heldFact(in).Shape, in.Inputs[1].Shape, in.Int("batch_dims")
	if indices.HasRank && batch >= 0 && batch < len(params.Dims) && batch <= len(indices.Dims) {
		in.Outputs[0].Shape = tensor.Ranked(slices.Concat(indices.Dims, params.Dims[batch+1:])...)
	}
	return nil
}

func gather(n *op.Node) (op.Kernel, error) {
	batch := n.Int("batch_dims")
	if batch < 0 {
		return nil, errs.Invalid("batch_dims can't be negative, but is %d", batch)
	}
	kernel, err := arrayOp("GatherV2").Kernel(n)
	return onValue(n.Type("dtype"), kernel, tensor.Scalar(int64(batch)).Freeze()), err
}

// onValue runs a kernel with a variable's value in place of its handle, and with some more inputs.
func onValue(dtype tensor.DType, kernel op.Kernel, more ...*tensor.Tensor) op.Kernel {
	return func(c *op.Context) error {
		v, err := variableIn(c, c.Inputs[0])
		if err != nil {
			return err
		}
		value, err := v.Read()
		if err != nil {
			return err
		}
		defer value.Release()
		if err := checkType(v, value, dtype); err != nil {
			return err
		}
		c.Inputs = slices.Concat([]*tensor.Tensor{value}, c.Inputs[1:], more)
		return kernel(c)
	}
}
