package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// gatherOps pick elements by their indices.
func gatherOps() []op.Op {
	return []op.Op{{
		Signature: "GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> (output: Tparams) " +
			"{batch_dims: int = 0, Tindices: int16|int32|int64, Taxis: int32|int64}",
		Shape: inferGather, Kernel: gather, Cost: gatherCost,
	}}
}

// gathering picks rows from tables. Its source has shape [batches, tables, rows, width],
// its indices [batches, picks] and its target [batches, tables, picks, width].
type gathering struct {
	indices                    []int64 // all below rows
	tables, rows, picks, width int
}

// lookupCost is about how many nanoseconds it takes to find a row.
const lookupCost = 2

// run fills a target that is not empty.
func (g gathering) run(c *op.Context, target, source *tensor.Tensor) error {
	l, count, cost := loopsFor(source.DType()), target.Size()/g.width, lookupCost+copyCost(g.width, source.DType())
	if count*cost <= op.ChunkCost { // Spares a small call the closure.
		l.gather(target, source, g, 0, count)
		return nil
	}
	return c.Parallel(count, cost, func(first, end int) { l.gather(target, source, g, first, end) })
}

// checkedIndices returns the elements of an integer tensor, which must be in [0, limit).
func checkedIndices(c *op.Context, t *tensor.Tensor, limit int) ([]int64, error) {
	var indices []int64
	switch t.DType() {
	case tensor.Int16:
		indices = widen[int16](c, t)
	case tensor.Int32:
		indices = widen[int32](c, t)
	default:
		indices = tensor.MustData[int64](t)
	}
	for i, index := range indices {
		if uint64(index) >= uint64(limit) {
			return nil, errs.Invalid("element %d of indices is %d, which is not in [0, %d)", i, index, limit)
		}
	}
	return indices, nil
}

func widen[T int16 | int32](c *op.Context, t *tensor.Tensor) []int64 {
	wide := tensor.MustData[int64](c.Temp(tensor.Int64, t.Shape()))
	for i, index := range tensor.MustData[T](t) {
		wide[i] = int64(index)
	}
	return wide
}

func gather(n *op.Node) (op.Kernel, error) {
	batchDims := n.Int("batch_dims")
	return func(c *op.Context) error {
		params, indices := c.Inputs[0], c.Inputs[1]
		given, err := kit.Int(c.Inputs[2], "axis")
		if err != nil {
			return err
		}
		dims := params.Shape()
		batch, axis, err := gatherAxes(len(dims), indices.Rank(), batchDims, given)
		if err != nil {
			return err
		}
		shape, err := gathered(make([]int, 0, usualRank), dims, indices.Shape(), batch, axis)
		if err != nil {
			return err
		}
		output := c.NewOutput(0, params.DType(), shape)
		if output.Size() == 0 {
			return nil
		}
		g := gathering{tables: dims[batch:axis].Size(), rows: dims[axis], picks: indices.Shape()[batch:].Size(), width: dims[axis+1:].Size()}
		if g.indices, err = checkedIndices(c, indices, g.rows); err != nil {
			return err
		}
		return g.run(c, output, params)
	}, nil
}

// gatherAxes returns the number of batch axes and the axis to gather on, neither negative.
func gatherAxes(paramsRank, indicesRank, batchDims, given int) (batch, axis int, err error) {
	if axis, err = kit.Axis(given, paramsRank); err != nil {
		return 0, 0, err
	}
	if batch = batchDims; batch < 0 {
		batch += indicesRank
	}
	if batch < 0 || batch > indicesRank {
		return 0, 0, errs.Invalid("batch_dims is %d, but indices have rank %d", batchDims, indicesRank)
	}
	if batch > axis {
		return 0, 0, errs.Invalid("axis %d is one of the %d batch axes, but must follow them", axis, batch)
	}
	return batch, axis, nil
}

// gathered returns the shape of params with an axis replaced by those of indices that follow the batch.
func gathered(room, params, indices []int, batch, axis int) ([]int, error) {
	for i, size := range indices[:batch] {
		both, ok := mergeSizes(params[i], size)
		if !ok {
			return nil, errs.Invalid("batch axis %d has size %d in params, but %d in indices", i, params[i], size)
		}
		room = append(room, both)
	}
	room = append(room, params[batch:axis]...)
	room = append(room, indices[batch:]...)
	return append(room, params[axis+1:]...), nil
}

func inferGather(in *op.Inference) error {
	params, indices := in.Inputs[0], in.Inputs[1]
	if !params.Shape.HasRank || !indices.Shape.HasRank {
		return nil
	}
	rank := len(params.Shape.Dims)
	given, known := in.Inputs[2].Int()
	if !known {
		given = rank - 1 // It is valid if any axis is, and all give one rank.
	}
	batch, axis, err := gatherAxes(rank, len(indices.Shape.Dims), in.Int("batch_dims"), given)
	if err != nil {
		return err
	}
	dims, err := gathered(nil, params.Shape.Dims, indices.Shape.Dims, batch, axis)
	if !known && batch < axis {
		dims = tensor.OfRank(len(dims)).Dims
	}
	if params.Ints != nil && indices.Ints != nil {
		picked := unknownInts(len(indices.Ints))
		for i, index := range indices.Ints {
			if index >= 0 && index < len(params.Ints) {
				picked[i] = params.Ints[index]
			}
		}
		in.Outputs[0].Ints = picked
	}
	return setShape(in, dims, err)
}

// gatherCost follows the output's size, as a few rows of a large table are cheap.
func gatherCost(inputs []*tensor.Tensor) int {
	params, picks := inputs[0], inputs[1].Size()
	given, err := kit.Int(inputs[2], "axis")
	if err != nil || params.Size() == 0 {
		return 0
	}
	axis, err := kit.Axis(given, params.Rank())
	if err != nil {
		return 0
	}
	elements := min(float64(picks)*float64(params.Size()/params.Shape()[axis]), tensor.MaxBytes)
	return lookupCost*picks + copyCost(int(elements), params.DType())
}
