package tensorarray

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// elementCost is about the nanoseconds that an array spends on an element, whatever its size.
const elementCost = 128

// accessOps read and write elements.
func accessOps() []op.Op {
	return []op.Op{{
		Signature: "TensorArrayWriteV3(handle: resource, index: int32, value: T, flow_in: float32) -> (flow_out: float32) stateful transient",
		Shape:     op.ScalarShape, Kernel: locked(write), Cost: kernelutil.Free,
	}, {
		Signature: "TensorArrayScatterV3(handle: resource, indices: int32, value: T, flow_in: float32) -> (flow_out: float32) stateful transient",
		Shape:     op.ScalarShape, Kernel: locked(scatter), Cost: elementsCost(1),
	}, {
		Signature: "TensorArraySplitV3(handle: resource, value: T, lengths: int64, flow_in: float32) -> (flow_out: float32) stateful transient",
		Shape:     op.ScalarShape, Kernel: locked(split), Cost: elementsCost(2),
	}, {
		Signature: "TensorArrayReadV3(handle: resource, index: int32, flow_in: float32) -> (value: dtype) stateful transient",
		Shape:     func(in *op.Inference) error { return kernelutil.SetShapes(in, kernelutil.HeldShape(in)) },
		Kernel:    reading(read), Cost: kernelutil.Free,
	}, {
		Signature: "TensorArrayGatherV3(handle: resource, indices: int32, flow_in: float32) -> (value: dtype) {element_shape: shape = ?} stateful transient",
		Shape:     gatherShape, Kernel: gather, Cost: wholeArrayCost,
	}, {
		Signature: `TensorArrayConcatV3(handle: resource, flow_in: float32) -> (value: dtype, lengths: int64)
			{element_shape_except0: shape = ?} stateful transient`,
		Shape: concatShape, Kernel: concat, Cost: wholeArrayCost,
	}}
}

// wholeArrayCost guesses high, as a handle tells nothing of what an array holds.
func wholeArrayCost([]*tensor.Tensor) int { return op.ChunkCost }

func elementsCost(input int) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int { return elementCost * inputs[input].Size() }
}

func write(c *op.Context, a *array) error {
	index, err := kernelutil.Int(c.Inputs[1], "index")
	if err != nil {
		return err
	}
	outputFlow(c)
	return a.write(c, index, c.Inputs[2])
}

func scatter(c *op.Context, a *array) error {
	whole := kernelutil.Keep(c, c.Inputs[2])
	defer whole.Release()
	rows, indices, err := variant.RowsFor(c, whole, c.Inputs[1])
	if err != nil {
		return err
	}
	for i, index := range indices {
		if err := a.write(c, int(index), rows[i]); err != nil {
			return err
		}
	}
	outputFlow(c)
	return nil
}

func split(c *op.Context, a *array) error {
	whole := kernelutil.Keep(c, c.Inputs[1])
	defer whole.Release()
	pieces, err := variant.Pieces(c, whole, c.Inputs[2])
	if err != nil {
		return err
	}
	if len(pieces) < a.size {
		return errs.Invalid("%d pieces don't fill tensor array %q, of size %d", len(pieces), a.name, a.size)
	}
	for i, piece := range pieces {
		if err := a.write(c, i, piece); err != nil {
			return err
		}
	}
	a.pieces = len(pieces)
	outputFlow(c)
	return nil
}

func read(c *op.Context, a *array) error {
	index, err := kernelutil.Int(c.Inputs[1], "index")
	if err != nil {
		return err
	}
	value, err := a.take(c, index)
	if err != nil {
		return err
	}
	c.SetOutput(0, value)
	value.Release()
	return nil
}

func gatherShape(in *op.Inference) error {
	element, err := kernelutil.HeldShape(in).Merge(in.Shape("element_shape"))
	in.Outputs[0].Shape = variant.WithRows(in.Inputs[1].Shape.Dim(0), element)
	return err
}

func gather(n *op.Node) (op.Kernel, error) {
	requested := n.Shape("element_shape")
	return reading(func(c *op.Context, a *array) error {
		indices := c.Inputs[1]
		if err := kernelutil.CheckRank(indices, 1, "indices"); err != nil {
			return err
		}
		known, err := a.shape.Merge(requested)
		if err != nil {
			return errs.Invalid("element_shape is %v, but tensor array %q has elements of shape %v", requested, a.name, a.shape)
		}
		a.shape = known
		elements := op.Scratch[*tensor.Tensor](c, indices.Size())
		for i, index := range tensor.MustData[int32](indices) {
			if elements[i], err = a.take(c, int(index)); err != nil {
				return err
			}
			shape := elements[i].Shape()
			if !known.Admits(shape) {
				return errs.Invalid("the elements must all have shape %v, but element %d has %v", known, index, shape)
			}
			known = tensor.Ranked(shape...)
		}
		return outputJoined(c, a.dtype, len(elements), known, elements)
	})(n)
}

func concatShape(in *op.Inference) error {
	return kernelutil.SetShapes(in, variant.WithRows(tensor.Unknown, in.Shape("element_shape_except0")), tensor.OfRank(1))
}

func concat(n *op.Node) (op.Kernel, error) {
	requested := n.Shape("element_shape_except0")
	return reading(func(c *op.Context, a *array) (err error) {
		count := a.size
		if a.isGradient && a.pieces > 0 { // The gradient of a split has nothing of the elements added after it.
			count = a.pieces
		}
		if err := variant.CheckLength(count); err != nil {
			return err
		}
		elements, lengths := op.Scratch[*tensor.Tensor](c, count), op.Output[int64](c, 1, tensor.Shape{count})
		row, rows := requested, 0
		for i := range elements {
			if elements[i], err = a.take(c, i); err != nil {
				return err
			}
			shape := elements[i].Shape()
			if len(shape) == 0 || !row.Admits(shape[1:]) {
				return errs.Invalid("the elements must have rows of shape %v, but element %d has shape %v", row, i, shape)
			}
			if rows, err = kernelutil.AddCounts(rows, shape[0]); err != nil {
				return err
			}
			row, lengths[i] = tensor.Ranked(shape[1:]...), int64(shape[0])
		}
		return outputJoined(c, a.dtype, rows, row, elements)
	})(n)
}

// outputJoined copies elements one after another into the first output, and releases them.
func outputJoined(c *op.Context, dtype tensor.DType, rows int, row tensor.PartialShape, elements []*tensor.Tensor) error {
	shape, known := variant.WithRows(rows, row).Full()
	if !known {
		return errs.New(codes.Unimplemented, "the element shape must be fully known when there are no elements to read, but is %v", row)
	}
	joined, at := c.NewOutput(0, dtype, shape), 0
	for _, element := range elements {
		kernelutil.CopyElements(c, joined, at, element, 0, element.Size())
		at += element.Size()
		element.Release()
	}
	return nil
}
