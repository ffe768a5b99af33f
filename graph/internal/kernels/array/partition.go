package array

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// partitionOps sort rows among several tensors, and interleave them again.
func partitionOps() []op.Op {
	const stitchSignature = "(indices: N * int32, data: N * T) -> (merged: T) {N: int >= 1}"
	stitches := kernelutil.Versions(op.Op{Shape: inferStitch, Kernel: kernelutil.Plain(stitch), Cost: stitchCost},
		"DynamicStitch"+stitchSignature, "ParallelDynamicStitch"+stitchSignature)
	return append(stitches, op.Op{
		Signature: "DynamicPartition(data: T, partitions: int32) -> (outputs: num_partitions * T) {num_partitions: int >= 1}",
		Shape:     inferPartition, Kernel: kernelutil.Plain(partition), Cost: kernelutil.PerElement(2),
	})
}

// rowShape returns the shape of the part of data that each element of indices stands for.
func rowShape(data, indices *tensor.Tensor) (tensor.Shape, error) {
	if data.Rank() < indices.Rank() || !data.Shape()[:indices.Rank()].Equal(indices.Shape()) {
		return nil, errs.Invalid("the shape of the data, %v, must start with that of its indices, %v", data.Shape(), indices.Shape())
	}
	return data.Shape()[indices.Rank():], nil
}

// inferRows gives the outputs count rows of the shape that [rowShape] would find, if it is known.
func inferRows(in *op.Inference, count int, data, indices tensor.PartialShape) error {
	if !data.HasRank || !indices.HasRank || len(indices.Dims) > len(data.Dims) {
		return nil
	}
	return setShape(in, withAxis(nil, data.Dims[len(indices.Dims):], 0, count), nil)
}

func partition(c *op.Context) error {
	data := c.Inputs[0]
	row, err := rowShape(data, c.Inputs[1])
	if err != nil {
		return err
	}
	partitions, err := checkedIndices(c, c.Inputs[1], c.Outputs(), "partitions")
	if err != nil {
		return err
	}
	next := kernelutil.TempSlice[int64](c, c.Outputs()+1) // where each partition's next row goes, in a counting sort
	clear(next)
	for _, p := range partitions {
		c.Poll()
		next[p+1]++
	}
	for p := range c.Outputs() {
		next[p+1] += next[p]
	}
	order := kernelutil.TempSlice[int64](c, len(partitions))
	for i, p := range partitions {
		c.Poll()
		order[next[p]] = int64(i)
		next[p]++
	}
	first := int64(0)
	for i, end := range next[:c.Outputs()] {
		shape := withAxis(newDims(), row, 0, int(end-first))
		if err := outputRows(c, i, shape, data, order[first:end], row.Size()); err != nil {
			return err
		}
		first = end
	}
	return nil
}

func inferPartition(in *op.Inference) error {
	return inferRows(in, tensor.Unknown, in.Inputs[0].Shape, in.Inputs[1].Shape)
}

// stitch lets the later of two rows with one index win, and leaves zeros where no row goes.
func stitch(c *op.Context) error {
	indices, data := c.Inputs[:len(c.Inputs)/2], c.Inputs[len(c.Inputs)/2:]
	var row tensor.Shape
	count := 0
	for i, part := range data {
		shape, err := rowShape(part, indices[i])
		if err != nil {
			return err
		}
		if i > 0 && !shape.Equal(row) {
			return errs.Invalid("all rows must have one shape, but those of data 0 have %v and those of data %d have %v", row, i, shape)
		}
		row = shape
		for _, index := range tensor.MustData[int32](indices[i]) {
			if index < 0 {
				return errs.Invalid("indices must not be negative, but those of data %d include %d", i, index)
			}
			count = max(count, int(index)+1)
		}
	}
	output := outputZeros(c, data[0].DType(), withAxis(newDims(), row, 0, count))
	for i, part := range data {
		if err := replaceRows(c, output, part, kernelutil.WideIndices(c, indices[i]), row.Size()); err != nil {
			return err
		}
	}
	return nil
}

// stitchCost allows for a large index, which makes a large output of small inputs.
func stitchCost(inputs []*tensor.Tensor) int {
	cost, parts := kernelutil.Linear(inputs), len(inputs)/2
	for i := 0; i < parts && cost < op.ChunkCost; i++ {
		if indices, data := tensor.MustData[int32](inputs[i]), inputs[parts+i]; len(indices) > 0 {
			cost += copyCost(kernelutil.Product(int(slices.Max(indices)), data.Size()/len(indices)), data.DType())
		}
	}
	return cost
}

func inferStitch(in *op.Inference) error {
	indices, data := in.Inputs[:len(in.Inputs)/2], in.Inputs[len(in.Inputs)/2:]
	count := 0
	for _, part := range indices {
		if part.Value == nil {
			count = tensor.Unknown
			break
		}
		count = max(count, slices.Max(append(kernelutil.Ints(part.Value), -1))+1)
	}
	for i, part := range data {
		_ = inferRows(in, count, part.Shape, indices[i].Shape) // It can't fail.
	}
	return nil
}
