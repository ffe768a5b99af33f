package array

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// setOps tell equal elements from distinct ones. A NaN is distinct from everything.
func setOps() []op.Op {
	const (
		indexAttr = "out_idx: int32|int64 = int32"
		axisAttr  = "Taxis: int32|int64 = int64, "
	)
	cost := kernelutil.WithStrings(kernelutil.PerElement(hashCost))
	uniqueOp := func(signature string) op.Op {
		return op.Op{Signature: signature, Shape: inferUnique, Kernel: byNumbering(unique), Cost: cost}
	}
	return []op.Op{
		uniqueOp("Unique(x: T) -> (y: T, idx: out_idx) {" + indexAttr + "}"),
		uniqueOp("UniqueV2(x: T, axis: Taxis) -> (y: T, idx: out_idx) {" + axisAttr + indexAttr + "}"),
		uniqueOp("UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx) {" + indexAttr + "}"),
		uniqueOp("UniqueWithCountsV2(x: T, axis: Taxis) -> (y: T, idx: out_idx, count: out_idx) {" + axisAttr + indexAttr + "}"),
		{
			Signature: "ListDiff(x: T, y: T) -> (out: T, idx: out_idx) {" + indexAttr + "}",
			Shape:     kernelutil.VectorShapes, Kernel: byNumbering(listDiff), Cost: cost,
		},
	}
}

func byNumbering(kernel func(c *op.Context, number numbering, indexType tensor.DType) error) kernelutil.Factory {
	with := func(number numbering) kernelutil.Factory {
		return func(n *op.Node) (op.Kernel, error) {
			indexType := n.Type("out_idx")
			return func(c *op.Context) error { return kernel(c, number, indexType) }, nil
		}
	}
	return kernelutil.ByType("T", kernelutil.Factories{
		tensor.Bool: with(numberBy(integerKeys[uint8])), tensor.String: with(numberBy(stringKeys)),
		tensor.Int8: with(numberBy(integerKeys[uint8])), tensor.Uint8: with(numberBy(integerKeys[uint8])),
		tensor.Int16: with(numberBy(integerKeys[uint16])), tensor.Uint16: with(numberBy(integerKeys[uint16])),
		tensor.Int32: with(numberBy(integerKeys[uint32])), tensor.Uint32: with(numberBy(integerKeys[uint32])),
		tensor.Int64: with(numberBy(integerKeys[uint64])), tensor.Uint64: with(numberBy(integerKeys[uint64])),
		tensor.Float32: with(numberBy(floatKeys[float32])), tensor.Float64: with(numberBy(floatKeys[float64])),
	})
}

// numberSlices numbers the slices across an axis of a tensor, given the numbers of its elements.
func numberSlices(c *op.Context, numbers []int64, shape tensor.Shape, axis int) []int64 {
	keys := c.Temp(tensor.String, shape[axis:][:1])
	width, length := shape[axis+1:].Size(), shape[axis:].Size()
	var key []byte
	for i := range shape[axis] {
		key = key[:0]
		for first := i * width; first < len(numbers); first += length {
			for _, number := range numbers[first:][:width] {
				c.Poll()
				key = binary.AppendUvarint(kernelutil.Grow(c, key, binary.MaxVarintLen64), uint64(number))
			}
		}
		c.Poll()
		c.Reserve(len(key), 1)
		tensor.MustData[string](keys)[i] = string(key)
	}
	return numberBy(stringKeys)(c, []*tensor.Tensor{keys})
}

// uniqueAxis returns the axis across which slices are compared. Without one, x must be a vector.
func uniqueAxis(inputs []*tensor.Tensor) (int, error) {
	if len(inputs) == 1 || inputs[1].Shape().Equal(tensor.Shape{0}) {
		return 0, kernelutil.CheckRank(inputs[0], 1, "x")
	}
	if !inputs[1].Shape().Equal(tensor.Shape{1}) {
		return 0, errs.Invalid("axis must be a vector of at most one entry, but has shape %v", inputs[1].Shape())
	}
	return kernelutil.Axis(readInts(make([]int, 0, 1), inputs[1])[0], inputs[0].Rank())
}

func unique(c *op.Context, number numbering, indexType tensor.DType) error {
	x := c.Inputs[0]
	axis, err := uniqueAxis(c.Inputs)
	if err != nil {
		return err
	}
	numbers := number(c, c.Inputs[:1])
	if x.Size() != x.Shape()[axis] {
		numbers = numberSlices(c, numbers, x.Shape(), axis)
	}
	firsts := firstsOf(c, numbers)
	kernelutil.OutputIndices(c, 1, indexType, tensor.Shape{len(numbers)}, numbers)
	if c.Outputs() > 2 {
		counts := kernelutil.TempSlice[int64](c, len(firsts))
		kernelutil.Clear(c, counts)
		for _, number := range numbers {
			c.Poll()
			counts[number]++
		}
		kernelutil.OutputIndices(c, 2, indexType, tensor.Shape{len(counts)}, counts)
	}
	shape := append(newDims(), x.Shape()...)
	shape[axis] = len(firsts)
	y := c.NewOutput(0, x.DType(), shape)
	if y.Size() == 0 {
		return nil
	}
	return gathering{firsts, shape[:axis].Size(), len(numbers), len(firsts), shape[axis+1:].Size()}.run(c, y, x)
}

// firstsOf returns where each number first occurs.
func firstsOf(c *op.Context, numbers []int64) []int64 {
	firsts, count := kernelutil.TempSlice[int64](c, len(numbers)), int64(0)
	for first, end := range c.Chunks(len(numbers), 1) {
		for i := first; i < end; i++ {
			firsts[count] = int64(i)
			count += (count - 1 - numbers[i]) >> 63 & 1 // It is 1 for a new number, with no branch to guess.
		}
	}
	return firsts[:count]
}

func inferUnique(in *op.Inference) error {
	_ = kernelutil.VectorShapes(in) // It can't fail.
	x, given, known := in.Inputs[0].Shape, 0, true
	if len(in.Inputs) > 1 && len(x.Dims) != 1 {
		given, known = in.Inputs[1].Int()
		if in.Outputs[0].Shape = x; x.HasRank {
			in.Outputs[0].Shape = tensor.OfRank(len(x.Dims))
		}
	}
	if !x.HasRank || !known {
		return nil
	}
	axis, err := kernelutil.Axis(given, len(x.Dims))
	if err != nil {
		return err
	}
	dims := slices.Clone(x.Dims)
	dims[axis] = tensor.Unknown
	return kernelutil.SetShapes(in, tensor.Ranked(dims...), tensor.Ranked(x.Dims[axis]))
}

// listDiff keeps the elements of x that y lacks: those that are numbered after all of y's.
func listDiff(c *op.Context, number numbering, indexType tensor.DType) error {
	x, y := c.Inputs[0], c.Inputs[1]
	if err := cmp.Or(kernelutil.CheckRank(x, 1, "x"), kernelutil.CheckRank(y, 1, "y")); err != nil {
		return err
	}
	numbers := number(c, []*tensor.Tensor{y, x})
	lastOfY, kept := int64(-1), kernelutil.TempSlice[int64](c, x.Size())[:0]
	for _, number := range numbers[:y.Size()] {
		lastOfY = max(lastOfY, number)
	}
	for i, number := range numbers[y.Size():] {
		c.Poll()
		if number > lastOfY {
			kept = append(kept, int64(i))
		}
	}
	kernelutil.OutputIndices(c, 1, indexType, tensor.Shape{len(kept)}, kept)
	return outputRows(c, 0, tensor.Shape{len(kept)}, x, kept, 1)
}
