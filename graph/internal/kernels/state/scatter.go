package state

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// scatterCost is about the nanoseconds that it takes to reach a row.
const scatterCost = 16

func scatterOps() []op.Op {
	var ops []op.Op
	for _, how := range []combination{replace, add, subtract, multiply, divide, least, greatest} {
		name, locking := string(how), "use_locking: bool = false"
		if how == replace {
			locking = "use_locking: bool = true"
		}
		const onReference = "(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T) {Tindices: int32|int64, "
		ops = append(ops, op.Op{
			Signature: "ResourceScatter" + name + "(resource: resource, indices: Tindices, updates: dtype) -> () {Tindices: int32|int64} stateful",
			Kernel:    scatterRows(how), Cost: updatesCost,
		}, op.Op{
			Signature: "Scatter" + name + onReference + locking + "}",
			Shape:     op.SameShape, Kernel: scatterRows(how), Cost: updatesCost,
		})
		if how == multiply || how == divide {
			continue
		}
		ops = append(ops, op.Op{
			Signature: "ResourceScatterNd" + name + `(ref: resource, indices: Tindices, updates: T) -> ()
				{Tindices: int32|int64, use_locking: bool = true, bad_indices_policy: string = ''} stateful`,
			Kernel: scatterSlices(how), Cost: updatesCost,
		}, op.Op{
			Signature: "ScatterNd" + name + onReference + locking + ", bad_indices_policy: string = ''}",
			Shape:     op.SameShape, Kernel: scatterSlices(how), Cost: updatesCost,
		})
	}
	return ops
}

func updatesCost(inputs []*tensor.Tensor) int {
	if inputs[2].Rank() == 0 {
		return gatherCost(inputs)
	}
	return scatterCost*inputs[1].Size() + inputs[2].Size()
}

// selection is the runs of a variable's elements that some indices name.
type selection struct {
	offsets  []int        // of each run, or skipped
	width    int          // of each run
	shape    tensor.Shape // of all the runs together
	undoable *op.Context  // set while the update is made to copies, and so can end at an abort
}

// poll is called before each run is changed.
func (s *selection) poll() {
	if s.undoable != nil {
		s.undoable.Poll()
	}
}

// updateRuns calls change. Indices can name a run any number of times, so nothing bounds how long that takes. If it would
// take much longer than copying the variables, it is done to copies, which an abort discards.
func (s *selection) updateRuns(c *op.Context, change func() error, variables ...*op.Variable) error {
	const longUpdate, copyRatio = 1 << 22, 8
	if work := len(s.offsets) * (scatterCost + s.width); work < longUpdate || work < copyRatio*variables[0].Value.Size() {
		return change()
	}
	s.undoable = c
	return onCopies(c, change, variables)
}

const skipped = -1

// rowsAt selects by indices of any rank along the first axis of a variable that is locked.
func rowsAt(c *op.Context, v *op.Variable, indices *tensor.Tensor) (selection, error) {
	dims := v.Value.Shape()
	if len(dims) == 0 {
		return selection{}, errs.Invalid("variable %q is a scalar, so it has no rows", v.Name)
	}
	s := selection{offsets: kernelutil.AppendInts(op.Scratch[int](c, indices.Size())[:0], indices), width: dims[1:].Size(), shape: slices.Concat(indices.Shape(), dims[1:])}
	for i, row := range s.offsets {
		if row < 0 || row >= dims[0] {
			return s, kernelutil.BadIndex("indices", i, int64(row), dims[0])
		}
		s.offsets[i] = row * s.width
	}
	return s, nil
}

// slicesAt selects by indices whose last axis spans the first axes of a variable that is locked.
func slicesAt(c *op.Context, v *op.Variable, indices *tensor.Tensor, skipBad bool) (selection, error) {
	dims, batch, depth := v.Value.Shape(), indices.Shape(), 1
	if len(batch) > 1 { // A vector is a list of rows, as in TensorFlow.
		batch, depth = batch[:len(batch)-1], batch[len(batch)-1]
	}
	if len(batch) == 0 || depth == 0 || depth > len(dims) {
		return selection{}, errs.Invalid("indices of shape %v can't name parts of variable %q, of shape %v", indices.Shape(), v.Name, dims)
	}
	s := selection{offsets: op.Scratch[int](c, batch.Size()), width: dims[depth:].Size(), shape: slices.Concat(batch, dims[depth:])}
	coordinates := kernelutil.AppendInts(op.Scratch[int](c, indices.Size())[:0], indices)
	for i := range s.offsets {
		index := coordinates[i*depth:][:depth]
		if s.offsets[i] = offsetOf(index, dims, s.width); s.offsets[i] == skipped && !skipBad {
			return s, errs.Invalid("index %d is %v, which is outside variable %q, of shape %v", i, index, v.Name, dims)
		}
	}
	return s, nil
}

func offsetOf(index []int, dims tensor.Shape, width int) int {
	position := 0
	for axis, coordinate := range index {
		if coordinate < 0 || coordinate >= dims[axis] {
			return skipped
		}
		position = position*dims[axis] + coordinate
	}
	return position * width
}

func scatterRows(how combination) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) { return scatter(n, how, rowsAt, true) }
}

func scatterSlices(how combination) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		skipBad, err := array.IgnoresBadIndices(n)
		if err != nil {
			return nil, err
		}
		return scatter(n, how, func(c *op.Context, v *op.Variable, indices *tensor.Tensor) (selection, error) {
			return slicesAt(c, v, indices, skipBad)
		}, false)
	}
}

// scatter works in order, so the last of two updates to one row wins.
func scatter(n *op.Node, how combination, choose func(*op.Context, *op.Variable, *tensor.Tensor) (selection, error), allowScalar bool) (op.Kernel, error) {
	dtype := n.InputTypes[2]
	path, err := simd.Chosen()
	if err != nil {
		return nil, err
	}
	combine := how.loopFor(path, dtype)
	if combine == nil {
		return nil, kernelutil.Unsupported("the type of updates", dtype)
	}
	return updating(dtype, func(c *op.Context, v *op.Variable) error {
		target, err := choose(c, v, c.Inputs[1])
		if err != nil {
			return err
		}
		updates := c.Inputs[2]
		if repeats := allowScalar && updates.Rank() == 0; !repeats && !updates.Shape().Equal(target.shape) {
			return errs.Invalid("updates to these parts of variable %q must have shape %v, but have %v", v.Name, target.shape, updates.Shape())
		}
		if updates.Rank() == 0 { // It is repeated to fill a run.
			c.Reserve(target.width, dtype.Size())
		}
		return target.updateRuns(c, func() error { return combine(v.Value, updates, target) }, v)
	}), nil
}
