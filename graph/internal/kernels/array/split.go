package array

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// splitOps make several tensors of one.
func splitOps() []op.Op {
	return []op.Op{{
		Signature: "Unpack(value: T) -> (output: num * T) {num: int >= 0, axis: int = 0}",
		Shape:     inferUnpack, Kernel: unpack, Cost: copiesInputs,
	}, {
		Signature: "Split(split_dim: int32, value: T) -> (output: num_split * T) {num_split: int >= 1}",
		Shape:     inferSplit, Kernel: kernelutil.Plain(split), Cost: copiesInputs,
	}, {
		Signature: "SplitV(value: T, size_splits: Tlen, split_dim: int32) -> (output: num_split * T) {num_split: int >= 1, Tlen: int8|int32|int64 = int64}",
		Shape:     inferSplitV, Kernel: kernelutil.Plain(splitV), Cost: copiesInputs,
	}}
}

// outputParts divides value on an axis among the outputs. They have a shape, but for the sizes on that axis, if any are given.
// Consecutive elements become views.
func outputParts(c *op.Context, shape tensor.Shape, value *tensor.Tensor, axis int, sizes []int) error {
	const usualParts = 16
	rows, parts, offset := value.Shape()[:axis].Size(), make([]*tensor.Tensor, 0, usualParts), 0
	for i := range c.Outputs() {
		if sizes != nil {
			shape[axis] = sizes[i]
		}
		if size := shape.Size(); size == 0 || rows > 1 && size < value.Size() {
			parts = append(parts, c.NewOutput(i, value.DType(), shape))
		} else if err := outputView(c, i, shape, value, offset); err != nil {
			return err
		}
		offset += shape.Size()
	}
	if rows == 1 || len(parts) < c.Outputs() {
		return nil
	}
	return sideBySide{whole: value, rows: rows, splits: true}.run(c, parts)
}

// splitEntries divides a vector's entries evenly among the outputs.
func splitEntries(in *op.Inference, values []int) {
	for i := range in.Outputs {
		if each := len(values) / len(in.Outputs); each > 0 {
			in.Outputs[i].Ints = values[i*each:][:each:each]
		}
	}
}

func unpack(n *op.Node) (op.Kernel, error) {
	given := n.Int("axis")
	return func(c *op.Context) error {
		shape, axis, err := unpacked(newDims(), c.Inputs[0].Shape(), given, c.Outputs())
		if err != nil {
			return err
		}
		return outputParts(c, shape, c.Inputs[0], axis, nil)
	}, nil
}

// unpacked returns the shape of each of count slices across an axis, and that axis counted from the start.
func unpacked(room, dims []int, given, count int) (shape []int, axis int, err error) {
	if axis, err = kernelutil.Axis(given, len(dims)); err != nil {
		return nil, 0, err
	}
	if _, ok := mergeSizes(dims[axis], count); !ok {
		return nil, 0, errs.Invalid("num is %d, but axis %d has size %d", count, axis, dims[axis])
	}
	return append(append(room, dims[:axis]...), dims[axis+1:]...), axis, nil
}

func inferUnpack(in *op.Inference) error {
	value := in.Inputs[0]
	if !value.Shape.HasRank {
		return nil
	}
	dims, _, err := unpacked(nil, value.Shape.Dims, in.Int("axis"), len(in.Outputs))
	splitEntries(in, value.Ints)
	return setShape(in, dims, err)
}

func split(c *op.Context) error {
	given, err := kernelutil.Int(c.Inputs[0], "split_dim")
	if err != nil {
		return err
	}
	shape, axis, err := divided(newDims(), c.Inputs[1].Shape(), given, c.Outputs())
	if err != nil {
		return err
	}
	return outputParts(c, shape, c.Inputs[1], axis, nil)
}

// divided returns the shape of each of count equal parts of an axis, and that axis counted from the start.
func divided(room, dims []int, given, count int) (shape []int, axis int, err error) {
	if axis, err = kernelutil.Axis(given, len(dims)); err != nil {
		return nil, 0, err
	}
	room = append(room, dims...)
	if size := dims[axis]; size != tensor.Unknown {
		if size%count != 0 {
			return nil, 0, errs.Invalid("axis %d has size %d, which doesn't split into %d equal parts", axis, size, count)
		}
		room[axis] = size / count
	}
	return room, axis, nil
}

func inferSplit(in *op.Inference) error {
	value := in.Inputs[1]
	if !value.Shape.HasRank {
		return nil
	}
	given, ok := in.Inputs[0].Int()
	if !ok {
		return setShape(in, tensor.OfRank(len(value.Shape.Dims)).Dims, nil)
	}
	dims, _, err := divided(nil, value.Shape.Dims, given, len(in.Outputs))
	splitEntries(in, value.Ints)
	return setShape(in, dims, err)
}

func splitV(c *op.Context) error {
	value := c.Inputs[0]
	if err := cmp.Or(kernelutil.CheckRank(c.Inputs[1], 1, "size_splits"), checkSingle(c.Inputs[2], "split_dim")); err != nil {
		return err
	}
	c.Reserve(c.Inputs[1].Size(), 8)
	sizes := readInts(slices.Grow(newDims(), c.Inputs[1].Size()), c.Inputs[1])
	shape := append(newDims(), value.Shape()...)
	axis, err := kernelutil.Axis(readInts(make([]int, 0, 1), c.Inputs[2])[0], len(shape))
	if err != nil {
		return err
	}
	if err := completeSplit(sizes, shape[axis], c.Outputs()); err != nil {
		return err
	}
	return outputParts(c, shape, value, axis, sizes)
}

// completeSplit checks that count sizes add up to total, and replaces a -1 with what the others leave.
func completeSplit(sizes []int, total, count int) (err error) {
	if len(sizes) != count {
		return errs.Invalid("size_splits must have an entry for each of %d outputs, but has %d", count, len(sizes))
	}
	open, taken := slices.Index(sizes, -1), 0
	for i, size := range sizes {
		switch {
		case i == open:
			continue
		case size == op.UnknownInt:
			sizes[i] = tensor.Unknown
		case size < 0:
			return errs.Invalid("size_splits must not be negative, except for a single -1, but entry %d is %d", i, size)
		}
		if taken, err = addSizes(taken, size); err != nil {
			return err
		}
	}
	switch {
	case taken == tensor.Unknown || total == tensor.Unknown:
	case taken > total || taken < total && open < 0:
		return errs.Invalid("size_splits add up to %d, but the axis has size %d", taken, total)
	case open >= 0:
		sizes[open] = total - taken
	}
	return nil
}

func inferSplitV(in *op.Inference) error {
	value := in.Inputs[0].Shape
	if !value.HasRank {
		return nil
	}
	given, ok := in.Inputs[2].Int()
	if !ok {
		return setShape(in, tensor.OfRank(len(value.Dims)).Dims, nil)
	}
	axis, err := kernelutil.Axis(given, len(value.Dims))
	if err != nil {
		return err
	}
	sizes := slices.Clone(in.Inputs[1].Ints)
	if sizes == nil {
		sizes = unknownInts(len(in.Outputs))
	}
	if err := completeSplit(sizes, value.Dims[axis], len(in.Outputs)); err != nil {
		return err
	}
	for i, size := range sizes {
		dims := slices.Clone(value.Dims)
		dims[axis] = size
		in.Outputs[i].Shape = tensor.Ranked(dims...)
	}
	return nil
}
