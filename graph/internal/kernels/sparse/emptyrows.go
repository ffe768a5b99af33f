package sparse

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// emptyRowOps give every row of a sparse tensor a value, as an embedding lookup needs.
func emptyRowOps() []op.Op {
	return []op.Op{{
		Signature: "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T) -> " +
			"(output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64)",
		Shape: inferFillEmptyRows, Kernel: kernelutil.Plain(fillEmptyRows), Cost: fillEmptyRowsCost,
	}, {
		Signature: "SparseFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T) -> (d_values: T, d_default_value: T)",
		Shape:     func(in *op.Inference) error { return kernelutil.SetShapes(in, in.Inputs[0].Shape, tensor.Ranked()) },
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32: kernelutil.Plain(fillEmptyRowsGrad[float32]), tensor.Float64: kernelutil.Plain(fillEmptyRowsGrad[float64]),
			tensor.Int8: kernelutil.Plain(fillEmptyRowsGrad[int8]), tensor.Int16: kernelutil.Plain(fillEmptyRowsGrad[int16]),
			tensor.Uint8: kernelutil.Plain(fillEmptyRowsGrad[uint8]), tensor.Uint16: kernelutil.Plain(fillEmptyRowsGrad[uint16]),
			tensor.Uint32: kernelutil.Plain(fillEmptyRowsGrad[uint32]), tensor.Uint64: kernelutil.Plain(fillEmptyRowsGrad[uint64]),
			tensor.Int32: kernelutil.Plain(fillEmptyRowsGrad[int32]), tensor.Int64: kernelutil.Plain(fillEmptyRowsGrad[int64]),
			tensor.Complex64: kernelutil.Plain(fillEmptyRowsGrad[complex64]), tensor.Complex128: kernelutil.Plain(fillEmptyRowsGrad[complex128]),
		}),
		Cost: kernelutil.PerElement(2),
	}}
}

// fillEmptyRows sorts the values by row, and keeps their order within each.
func fillEmptyRows(c *op.Context) error {
	indices, values, shape, fallback := c.Inputs[0], c.Inputs[1], c.Inputs[2], c.Inputs[3]
	if err := cmp.Or(checkSparse(indices, values, shape), kernelutil.CheckRank(fallback, 0, "default_value")); err != nil {
		return err
	}
	rank := shape.Size()
	if rank == 0 {
		return errs.Invalid("a scalar has no rows to fill: dense_shape must not be empty")
	}
	coordinates := tensor.MustData[int64](indices)
	next := scratch(c, int(tensor.MustData[int64](shape)[0])) // each row's length, and then where its next value goes
	for i := range values.Size() {
		c.Poll()
		row := coordinates[i*rank]
		if uint64(row) >= uint64(len(next)) {
			return errs.Invalid("index %d is in row %d, which is not in [0, %d)", i, row, len(next))
		}
		next[row]++
	}
	empty, count := op.Output[bool](c, 2, tensor.Shape{len(next)}), 0
	for row, length := range next {
		c.Poll()
		empty[row], next[row] = length == 0, int64(count)
		count += max(int(length), 1)
	}
	filled := op.Output[int64](c, 0, tensor.Shape{count, rank})
	kernelutil.Clear(c, filled)
	for row, first := range next {
		c.Poll()
		filled[int(first)*rank] = int64(row)
	}
	offsets := op.Output[int64](c, 3, values.Shape())
	for i := range offsets {
		c.Poll()
		at := coordinates[i*rank:][:rank]
		offsets[i] = next[at[0]]
		next[at[0]]++
		copy(filled[int(offsets[i])*rank:], at)
	}
	place(c, outputFilled(c, 1, tensor.Shape{count}, fallback), values, offsets)
	return nil
}

func inferFillEmptyRows(in *op.Inference) error {
	indices, shape := in.Inputs[0].Shape, in.Inputs[2]
	return kernelutil.SetShapes(in, tensor.Ranked(tensor.Unknown, max(indices.Dim(1), shape.Shape.Dim(0))), tensor.OfRank(1),
		tensor.Ranked(shape.AsShape().Dim(0)), tensor.Ranked(max(indices.Dim(0), in.Inputs[1].Shape.Dim(0))))
}

func fillEmptyRowsCost(inputs []*tensor.Tensor) int {
	work := kernelutil.Linear(inputs)
	if shape := tensor.MustData[int64](inputs[2]); len(shape) > 0 {
		work += kernelutil.Product(int(shape[0]))
	}
	return 4 * work
}

// fillEmptyRowsGrad gives each value its gradient back, and the default value the sum of the rest.
func fillEmptyRowsGrad[T kernelutil.Number](c *op.Context) error {
	if err := cmp.Or(kernelutil.CheckRank(c.Inputs[0], 1, "reverse_index_map"), kernelutil.CheckRank(c.Inputs[1], 1, "grad_values")); err != nil {
		return err
	}
	gradients := tensor.MustData[T](c.Inputs[1])
	taken, ofValues := scratch(c, len(gradients)), op.Output[T](c, 0, c.Inputs[0].Shape())
	for i, offset := range tensor.MustData[int64](c.Inputs[0]) {
		c.Poll()
		if uint64(offset) >= uint64(len(gradients)) {
			return kernelutil.BadIndex("reverse_index_map", i, offset, len(gradients))
		}
		ofValues[i] = gradients[offset]
		taken[offset]++
	}
	var rest T
	for i, gradient := range gradients {
		if taken[i] == 0 {
			rest += gradient
		}
	}
	op.Output[T](c, 1, nil)[0] = rest
	return nil
}
