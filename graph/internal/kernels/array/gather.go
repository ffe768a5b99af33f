package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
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
	}, {
		Signature: "Gather(params: Tparams, indices: Tindices) -> (output: Tparams) {validate_indices: bool = true, Tindices: int32|int64}",
		Shape: func(in *op.Inference) error {
			return inferWith(in, inferGather, in.Inputs[0], in.Inputs[1], op.Fact{Ints: []int{0}})
		},
		Kernel: kernelutil.Plain(func(c *op.Context) error { return gatherOn(c, 0, 0) }),
		Cost:   func(inputs []*tensor.Tensor) int { return gatherCostOn(inputs, 0) },
	}, {
		Signature: "GatherNd(params: Tparams, indices: Tindices) -> (output: Tparams) {Tindices: int16|int32|int64, " + policyAttr + "}",
		Shape:     inferGatherNd, Kernel: gatherNd, Cost: gatherNdCost,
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

// outputRows sets an output to the given rows of source, each of width elements.
func outputRows(c *op.Context, i int, shape tensor.Shape, source *tensor.Tensor, rows []int64, width int) error {
	output := c.NewOutput(i, source.DType(), shape)
	if output.Size() == 0 {
		return nil
	}
	return gathering{indices: rows, tables: 1, rows: source.Size() / width, picks: len(rows), width: width}.run(c, output, source)
}

func gather(n *op.Node) (op.Kernel, error) {
	batchDims := n.Int("batch_dims")
	return func(c *op.Context) error {
		given, err := kernelutil.Int(c.Inputs[2], "axis")
		if err != nil {
			return err
		}
		return gatherOn(c, batchDims, given)
	}, nil
}

func gatherOn(c *op.Context, batchDims, givenAxis int) error {
	params, indices := c.Inputs[0], c.Inputs[1]
	dims := params.Shape()
	batch, axis, err := gatherAxes(len(dims), indices.Rank(), batchDims, givenAxis)
	if err != nil {
		return err
	}
	shape, err := gathered(newDims(), dims, indices.Shape(), batch, axis)
	if err != nil {
		return err
	}
	output := c.NewOutput(0, params.DType(), shape)
	if output.Size() == 0 {
		return nil
	}
	g := gathering{tables: dims[batch:axis].Size(), rows: dims[axis], picks: indices.Shape()[batch:].Size(), width: dims[axis+1:].Size()}
	if g.indices, err = checkedIndices(c, indices, g.rows, "indices"); err != nil {
		return err
	}
	return g.run(c, output, params)
}

// gatherAxes returns the number of batch axes and the axis to gather on, neither negative.
func gatherAxes(paramsRank, indicesRank, batchDims, given int) (batch, axis int, err error) {
	if axis, err = kernelutil.Axis(given, paramsRank); err != nil {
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
	given, err := kernelutil.Int(inputs[2], "axis")
	if err != nil {
		return 0
	}
	return gatherCostOn(inputs, given)
}

func gatherCostOn(inputs []*tensor.Tensor, givenAxis int) int {
	params := inputs[0]
	axis, err := kernelutil.Axis(givenAxis, params.Rank())
	if err != nil || params.Size() == 0 {
		return 0
	}
	return rowsCost(inputs[1].Size(), params.Size()/params.Shape()[axis], params.DType())
}

// rowsCost is the cost of finding and copying so many rows.
func rowsCost(rows, width int, dtype tensor.DType) int {
	return kernelutil.Product(lookupCost, rows) + copyCost(kernelutil.Product(rows, width), dtype)
}

func gatherNd(n *op.Node) (op.Kernel, error) {
	skipBad, err := IgnoresBadIndices(n)
	return func(c *op.Context) error {
		params, indices := c.Inputs[0], c.Inputs[1]
		shape, depth, err := indexedShape(newDims(), params.Shape(), indices.Shape())
		if err != nil {
			return err
		}
		if params.Size() == 0 && indices.Shape()[:indices.Rank()-1].Size() > 0 {
			return errs.Invalid("there is nothing to gather from params of shape %v", params.Shape())
		}
		rows, err := rowsAt(c, indices, params.Shape()[:depth], skipBad)
		if err != nil {
			return err
		}
		width := params.Shape()[depth:].Size()
		if !skipBad {
			return outputRows(c, 0, shape, params, rows, width)
		}
		output := outputZeros(c, params.DType(), shape)
		for i, row := range rows {
			if row != noRow {
				kernelutil.CopyElements(c, output, i*width, params, int(row)*width, width)
			}
		}
		return nil
	}, err
}

func inferGatherNd(in *op.Inference) error {
	params, indices := in.Inputs[0].Shape, in.Inputs[1].Shape
	if !params.HasRank || indices.Dim(-1) == tensor.Unknown {
		return nil
	}
	dims, _, err := indexedShape(nil, params.Dims, indices.Dims)
	return setShape(in, dims, err)
}

func gatherNdCost(inputs []*tensor.Tensor) int {
	params, indices := inputs[0], inputs[1]
	_, depth, err := indexedShape(newDims(), params.Shape(), indices.Shape())
	if err != nil {
		return 0
	}
	return indices.Size() + rowsCost(indices.Shape()[:indices.Rank()-1].Size(), params.Shape()[depth:].Size(), params.DType())
}
