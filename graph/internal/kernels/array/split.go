package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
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
		Shape:     inferSplit, Kernel: kit.Plain(split), Cost: copiesInputs,
	}}
}

// deal divides value evenly on an axis among the outputs, each of which has the given shape.
func deal(c *op.Context, shape tensor.Shape, value *tensor.Tensor, axis int) error {
	rows, width := shape[:axis].Size(), shape[axis:].Size()
	for i := range c.Outputs() {
		m := move{from: i * width, axes: []stride{{count: rows, from: width * c.Outputs()}, {count: width, from: 1}}}
		if err := m.output(c, i, shape, value); err != nil {
			return err
		}
	}
	return nil
}

// dealEntries divides a vector's entries evenly among the outputs.
func dealEntries(in *op.Inference, values []int) {
	for i := range in.Outputs {
		if each := len(values) / len(in.Outputs); each > 0 {
			in.Outputs[i].Ints = values[i*each:][:each:each]
		}
	}
}

func unpack(n *op.Node) (op.Kernel, error) {
	given := n.Int("axis")
	return func(c *op.Context) error {
		shape, axis, err := unpacked(make([]int, 0, usualRank), c.Inputs[0].Shape(), given, c.Outputs())
		if err != nil {
			return err
		}
		return deal(c, shape, c.Inputs[0], axis)
	}, nil
}

// unpacked returns the shape of each of count slices across an axis, and that axis counted from the start.
func unpacked(room, dims []int, given, count int) (shape []int, axis int, err error) {
	if axis, err = kit.Axis(given, len(dims)); err != nil {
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
	dealEntries(in, value.Ints)
	return setShape(in, dims, err)
}

func split(c *op.Context) error {
	given, err := kit.Int(c.Inputs[0], "split_dim")
	if err != nil {
		return err
	}
	shape, axis, err := divided(make([]int, 0, usualRank), c.Inputs[1].Shape(), given, c.Outputs())
	if err != nil {
		return err
	}
	return deal(c, shape, c.Inputs[1], axis)
}

// divided returns the shape of each of count equal parts of an axis, and that axis counted from the start.
func divided(room, dims []int, given, count int) (shape []int, axis int, err error) {
	if axis, err = kit.Axis(given, len(dims)); err != nil {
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
	dealEntries(in, value.Ints)
	return setShape(in, dims, err)
}
