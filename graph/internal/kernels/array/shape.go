package array

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// shapeOps read or change a shape, and leave the bytes in their order.
func shapeOps() []op.Op {
	return []op.Op{{
		Signature: "Shape(input: T) -> (output: out_type) {out_type: int32|int64 = int32} portable",
		Shape:     inferShapes, Kernel: shapes, Cost: kernelutil.Free,
	}, {
		Signature: "ShapeN(input: N * T) -> (output: N * out_type) {N: int >= 1, out_type: int32|int64 = int32}",
		Shape:     inferShapes, Kernel: shapes, Cost: kernelutil.Free,
	}, {
		Signature: "Reshape(tensor: T, shape: Tshape) -> (output: T) {Tshape: int32|int64 = int32}",
		Shape:     inferReshape, Kernel: kernelutil.Plain(reshape), Cost: kernelutil.Free,
	}, {
		Signature: "Squeeze(input: T) -> (output: T) {squeeze_dims: list(int) >= 0 = []}",
		Shape:     inferSqueeze, Kernel: squeeze, Cost: kernelutil.Free,
	}, {
		Signature: "ExpandDims(input: T, dim: Tdim) -> (output: T) {Tdim: int32|int64 = int32}",
		Shape:     inferExpandDims, Kernel: kernelutil.Plain(expandDims), Cost: kernelutil.Free,
	}, {
		Signature: "Size(input: T) -> (output: out_type) {out_type: int32|int64 = int32} portable",
		Shape:     inferSize, Kernel: measure((*tensor.Tensor).Size), Cost: kernelutil.Free,
	}, {
		Signature: "Rank(input: T) -> (output: int32) portable",
		Shape:     inferRank, Kernel: measure((*tensor.Tensor).Rank), Cost: kernelutil.Free,
	}, {
		Signature: "Bitcast(input: T) -> (output: type)",
		Shape:     inferBitcast, Kernel: bitcast, Cost: copiesInputs,
	}}
}

func shapes(n *op.Node) (op.Kernel, error) {
	dtype := n.Type("out_type")
	return func(c *op.Context) error {
		for i, input := range c.Inputs {
			if err := kernelutil.IntOutput(c, i, dtype, tensor.Shape{input.Rank()}, input.Shape()...); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func inferShapes(in *op.Inference) error {
	for i, input := range in.Inputs {
		if !input.Shape.HasRank {
			in.Outputs[i].Shape = tensor.OfRank(1)
			continue
		}
		sizes := unknownInts(len(input.Shape.Dims))
		for axis, size := range input.Shape.Dims {
			if size != tensor.Unknown {
				sizes[axis] = size
			}
		}
		in.Outputs[i] = op.Fact{Shape: tensor.Ranked(len(sizes)), Ints: sizes}
	}
	return nil
}

func reshape(c *op.Context) error {
	input := c.Inputs[0]
	sizes, err := readSizes(newDims(), c.Inputs[1], "shape")
	if err != nil {
		return err
	}
	if err := completeShape(sizes, input.Shape()); err != nil {
		return err
	}
	return outputView(c, 0, sizes, input, 0)
}

// completeShape replaces a -1 in sizes so that they hold a tensor of shape from, and checks that they do.
func completeShape(sizes, from tensor.Shape) error {
	open := slices.Index(sizes, -1)
	if open >= 0 {
		if slices.Contains(sizes[open+1:], -1) {
			return errs.Invalid("only one size of shape %s may be -1", sizes.String())
		}
		sizes[open] = 1
	}
	if err := sizes.Check(); err != nil {
		return err
	}
	want, size := from.Size(), sizes.Size()
	if open >= 0 {
		if size == 0 { // Any size would do. TensorFlow takes the one that fits if zeros are left out.
			sizes[open] = sizeWithoutZeros(from) / sizeWithoutZeros(sizes)
		} else {
			sizes[open] = want / size
		}
		if size*sizes[open] == want {
			return nil
		}
		sizes[open] = -1
	} else if size == want {
		return nil
	}
	return errs.Invalid("the %d elements of shape %s don't fit shape %s", want, from.String(), sizes.String())
}

func sizeWithoutZeros(shape tensor.Shape) int {
	size := 1
	for _, dim := range shape {
		size *= max(dim, 1)
	}
	return size
}

func inferReshape(in *op.Inference) error {
	sizes, ok := entries(in.Inputs[1])
	if !ok {
		return nil
	}
	dims, open := make([]int, len(sizes)), 0
	for i, size := range sizes {
		if dims[i] = max(size, tensor.Unknown); size < 0 {
			open++
		}
		if size < -1 && size != op.UnknownInt {
			return errs.Invalid("size %d of the new shape is %d, but must be at least -1", i, size)
		}
	}
	// One unknown size follows from the others just as a -1 does, unless one of them is 0.
	ambiguous := open > 1 || slices.Contains(sizes, op.UnknownInt) && slices.Contains(sizes, 0)
	if from, ok := in.Inputs[0].Shape.Full(); ok && !ambiguous && from.Check() == nil {
		if err := completeShape(dims, from); err != nil {
			return err
		}
	}
	setReshaped(in, dims)
	return nil
}

// setReshaped describes an output that is the first input with other sizes.
func setReshaped(in *op.Inference, dims []int) {
	in.Outputs[0] = op.Fact{Shape: tensor.Ranked(dims...), Holds: in.Inputs[0].Holds}
	if len(dims) <= 1 {
		in.Outputs[0].Ints = in.Inputs[0].Ints
	}
}

func squeeze(n *op.Node) (op.Kernel, error) {
	axes := n.Ints("squeeze_dims")
	return func(c *op.Context) error {
		shape, err := squeezed(newDims(), c.Inputs[0].Shape(), axes)
		if err != nil {
			return err
		}
		return outputView(c, 0, shape, c.Inputs[0], 0)
	}, nil
}

// squeezed returns dims without the given axes or, if there are none, without any of size 1.
func squeezed(room, dims, axes []int) ([]int, error) {
	for _, axis := range axes {
		if _, err := kernelutil.Axis(axis, len(dims)); err != nil {
			return nil, err
		}
	}
	for axis, size := range dims {
		named := slices.Contains(axes, axis) || slices.Contains(axes, axis-len(dims))
		if named && size != 1 && size != tensor.Unknown {
			return nil, errs.Invalid("axis %d can't be squeezed: its size is %d, not 1", axis, size)
		}
		if !named && (size != 1 || len(axes) > 0) {
			room = append(room, size)
		}
	}
	return room, nil
}

func inferSqueeze(in *op.Inference) error {
	shape, axes := in.Inputs[0].Shape, in.Ints("squeeze_dims")
	if _, full := shape.Full(); !shape.HasRank || len(axes) == 0 && !full {
		return nil
	}
	dims, err := squeezed(nil, shape.Dims, axes)
	if err != nil {
		return err
	}
	setReshaped(in, dims)
	return nil
}

func expandDims(c *op.Context) error {
	shape, err := expanded(newDims(), c.Inputs[0].Shape(), c.Inputs[1])
	if err != nil {
		return err
	}
	return outputView(c, 0, shape, c.Inputs[0], 0)
}

func expanded(room, dims []int, dim *tensor.Tensor) ([]int, error) {
	if dim.Size() != 1 {
		return nil, errs.Invalid("dim must be one number, but has shape %v", dim.Shape())
	}
	axis, err := kernelutil.Axis(readInts(make([]int, 0, 1), dim)[0], len(dims)+1)
	if err != nil {
		return nil, err
	}
	shape := withAxis(room, dims, axis, 1)
	return shape, tensor.Shape(shape).Check()
}

func inferExpandDims(in *op.Inference) error {
	input := in.Inputs[0].Shape
	if !input.HasRank {
		return nil
	}
	given, ok := in.Inputs[1].Int()
	if !ok {
		return setShape(in, tensor.OfRank(len(input.Dims)+1).Dims, nil)
	}
	axis, err := kernelutil.Axis(given, len(input.Dims)+1)
	if err == nil {
		setReshaped(in, withAxis(nil, input.Dims, axis, 1))
	}
	return err
}

func measure(of func(*tensor.Tensor) int) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.OutputTypes[0]
		return func(c *op.Context) error { return kernelutil.IntOutput(c, 0, dtype, nil, of(c.Inputs[0])) }, nil
	}
}

func inferSize(in *op.Inference) error {
	if shape, ok := in.Inputs[0].Shape.Full(); ok && shape.Check() == nil {
		in.Outputs[0].Ints = []int{shape.Size()}
	}
	return op.ScalarShape(in)
}

func inferRank(in *op.Inference) error {
	if shape := in.Inputs[0].Shape; shape.HasRank {
		in.Outputs[0].Ints = []int{len(shape.Dims)}
	}
	return op.ScalarShape(in)
}

func bitcast(n *op.Node) (op.Kernel, error) {
	from, to := n.Type("T"), n.Type("type")
	return func(c *op.Context) error {
		shape, err := bitcastShape(newDims(), c.Inputs[0].Shape(), from, to)
		if err == nil {
			kernelutil.Copy(c, c.NewOutput(0, to, shape).Bytes(), c.Inputs[0].Bytes())
		}
		return err
	}, nil
}

// bitcastShape returns the shape of the same bytes as elements of another type. The last axis counts the pieces of a wider one.
func bitcastShape(room, dims []int, from, to tensor.DType) ([]int, error) {
	switch {
	case !from.IsPlain() || !to.IsPlain() || from == tensor.Bool || to == tensor.Bool:
		return nil, errs.Invalid("only numbers can be bitcast, not %v to %v", from, to)
	case from.Size() == to.Size():
		return append(room, dims...), nil
	case from.Size() > to.Size():
		return append(append(room, dims...), from.Size()/to.Size()), nil
	}
	pieces, last := to.Size()/from.Size(), len(dims)-1
	if last < 0 || dims[last] != pieces && dims[last] != tensor.Unknown {
		return nil, errs.Invalid("to bitcast to %v from %v, the last axis must have size %d, but the shape is %s", to, from, pieces, tensor.Ranked(dims...).String())
	}
	return append(room, dims[:last]...), nil
}

func inferBitcast(in *op.Inference) error {
	if !in.Inputs[0].Shape.HasRank {
		return nil
	}
	dims, err := bitcastShape(nil, in.Inputs[0].Shape.Dims, in.Type("T"), in.Type("type"))
	return setShape(in, dims, err)
}
