package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// scatterOps change the parts of a tensor that coordinates name.
func scatterOps() []op.Op {
	tensorScatter := func(name, indexTypes string, factory kernelutil.Factory) op.Op {
		return op.Op{
			Signature: name + "(tensor: T, indices: Tindices, updates: T) -> (output: T) {Tindices: " + indexTypes + ", " + policyAttr + "}",
			Shape:     op.SameShape, Kernel: factory, Cost: kernelutil.WithStrings(kernelutil.Linear),
		}
	}
	return []op.Op{
		{
			Signature: "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> (output: T) {Tindices: int16|int32|int64, " + policyAttr + "}",
			Shape:     kernelutil.ShapeFromInput(2),
			Kernel:    combining(indexed.Add, scatterOnZeros),
			Cost: kernelutil.WithStrings(func(inputs []*tensor.Tensor) int {
				return kernelutil.Linear(inputs) + writeCost(1, inputs[2], inputs[1].DType())
			}),
		},
		tensorScatter("TensorScatterUpdate", "int16|int32|int64|uint16", scatterOnCopy(replaceRows)),
		tensorScatter("TensorScatterAdd", "int32|int64", combining(indexed.Add, scatterOnCopy)),
		tensorScatter("TensorScatterSub", "int32|int64", combining(indexed.Sub, scatterOnCopy)),
		tensorScatter("TensorScatterMin", "int32|int64", combining(indexed.Lower, scatterOnCopy)),
		tensorScatter("TensorScatterMax", "int32|int64", combining(indexed.Raise, scatterOnCopy)),
	}
}

func scatterOnZeros(apply update) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		skipBad, err := IgnoresBadIndices(n)
		return func(c *op.Context) error {
			shape, err := readVector(newDims(), c.Inputs[2], "shape")
			if err != nil {
				return err
			}
			output := outputZeros(c, c.Inputs[1].DType(), shape)
			return scatter(c, apply, skipBad, output, c.Inputs[0], c.Inputs[1])
		}, err
	}
}

func scatterOnCopy(apply update) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		skipBad, err := IgnoresBadIndices(n)
		return func(c *op.Context) error {
			return scatter(c, apply, skipBad, outputCopy(c, c.Inputs[0]), c.Inputs[1], c.Inputs[2])
		}, err
	}
}

// scatter combines the updates to one place in their order.
func scatter(c *op.Context, apply update, skipBad bool, target, indices, updates *tensor.Tensor) error {
	shape, depth, err := indexedShape(newDims(), target.Shape(), indices.Shape())
	switch {
	case err != nil:
		return err
	case indices.Size() == 0 && updates.Size() == 0:
		return nil
	case indices.Rank() < 2 || depth == 0:
		return errs.Invalid("indices must be at least a matrix, with coordinates in each row, but have shape %v", indices.Shape())
	case !shape.Equal(updates.Shape()):
		return errs.Invalid("indices of shape %v into a tensor of shape %v need updates of shape %s, not %v",
			indices.Shape(), target.Shape(), shape.String(), updates.Shape())
	}
	rows, err := rowsAt(c, indices, target.Shape()[:depth], skipBad)
	if err != nil {
		return err
	}
	return apply(c, target, updates, rows, target.Shape()[depth:].Size())
}
