package array

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// fillOps make tensors whose elements are all, or nearly all, the same.
func fillOps() []op.Op {
	return []op.Op{{
		Signature: "Fill(dims: index_type, value: T) -> (output: T) {index_type: int32|int64 = int32}",
		Shape:     kernelutil.ShapeFromInput(0), Kernel: kernelutil.Plain(fill),
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(1, inputs[0], inputs[1].DType()) },
	}, {
		Signature: "ZerosLike(x: T) -> (y: T)",
		Shape:     inferLike, Kernel: kernelutil.Plain(zerosLike), Cost: zerosLikeCost,
	}, {
		Signature: "OnesLike(x: T) -> (y: T)",
		Shape:     op.SameShape, Kernel: onesLike, Cost: copiesInputs,
	}, {
		Signature: "Empty(shape: int32) -> (output: dtype) {init: bool = false} stateful transient",
		Shape:     kernelutil.ShapeFromInput(0), Kernel: empty,
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(1, inputs[0], tensor.Float32) },
	}, {
		Signature: "OneHot(indices: TI, depth: int32, on_value: T, off_value: T) -> (output: T) {axis: int = -1, TI: uint8|int8|int32|int64 = int64}",
		Shape:     inferOneHot, Kernel: oneHot,
		Cost: func(inputs []*tensor.Tensor) int {
			return kernelutil.Linear(inputs) + writeCost(inputs[0].Size(), inputs[1], inputs[2].DType())
		},
	}}
}

func fill(c *op.Context) error {
	shape, err := readSizes(newDims(), c.Inputs[0], "dims")
	value := c.Inputs[1]
	if err := cmp.Or(err, checkSingle(value, "value")); err != nil {
		return err
	}
	return setAll(c, c.NewOutput(0, value.DType(), shape), value)
}

// setAll sets every element of t to value.
func setAll(c *op.Context, t, value *tensor.Tensor) error {
	return move{axes: []stride{{count: t.Size(), to: 1}}}.run(c, t, value)
}

func zerosLike(c *op.Context) error {
	x := c.Inputs[0]
	if x.DType() == tensor.Variant {
		return zerosLikeVariants(c, x)
	}
	if x.DType().IsPlain() {
		zeroBytes(c, c.OverwriteInput(0, x.DType(), x.Shape(), x))
	} else {
		c.NewOutput(0, x.DType(), x.Shape()) // Elements with pointers start as zeros.
	}
	return nil
}

func zerosLikeVariants(c *op.Context, x *tensor.Tensor) (err error) {
	zeros := op.Output[tensor.Box](c, 0, x.Shape())
	for i, box := range tensor.MustData[tensor.Box](x) {
		c.Poll()
		if zeros[i], err = kernelutil.ZerosLikeVariant(c, box); err != nil {
			return err
		}
	}
	return nil
}

func zerosLikeCost(inputs []*tensor.Tensor) int {
	return copiesInputs(inputs) + kernelutil.VariantCost(inputs)
}

func inferLike(in *op.Inference) error {
	in.Outputs[0] = op.Fact{Shape: in.Inputs[0].Shape, Holds: in.Inputs[0].Holds}
	return nil
}

// zeroBytes clears a tensor if its type is plain. A new one of any other type is clear already.
func zeroBytes(c *op.Context, t *tensor.Tensor) {
	const page = 4096
	bytes := t.Bytes()
	if copyCost(len(bytes), tensor.Uint8) <= op.ChunkCost {
		clear(bytes)
	} else if c.Parallel((len(bytes)+page-1)/page, copyCost(page, tensor.Uint8), func(first, end int) {
		clear(bytes[first*page : min(end*page, len(bytes))])
	}) != nil {
		c.Poll()
	}
}

// outputZeros sets the output to zeros, which the kernel may go on to change.
func outputZeros(c *op.Context, dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	output := c.NewOutput(0, dtype, shape)
	zeroBytes(c, output)
	return output
}

// empty gives zeros even if it needn't, as recycled memory holds other steps' data.
func empty(n *op.Node) (op.Kernel, error) {
	dtype := n.Type("dtype")
	return func(c *op.Context) error {
		shape, err := readVector(newDims(), c.Inputs[0], "shape")
		if err == nil {
			outputZeros(c, dtype, shape)
		}
		return err
	}, nil
}

func onesLike(n *op.Node) (op.Kernel, error) {
	for _, one := range []*tensor.Tensor{
		tensor.Scalar[float32](1), tensor.Scalar[float64](1), tensor.Scalar(tensor.ToF16(1)), tensor.Scalar(tensor.ToBF16(1)),
		tensor.Scalar[int8](1), tensor.Scalar[int16](1), tensor.Scalar[int32](1), tensor.Scalar[int64](1),
		tensor.Scalar[uint8](1), tensor.Scalar[uint16](1), tensor.Scalar[uint32](1), tensor.Scalar[uint64](1),
		tensor.Scalar[complex64](1), tensor.Scalar[complex128](1), tensor.Scalar(true),
	} {
		if one.DType() == n.Type("T") {
			return func(c *op.Context) error {
				x := c.Inputs[0]
				return setAll(c, c.OverwriteInput(0, x.DType(), x.Shape(), x), one)
			}, nil
		}
	}
	return nil, kernelutil.Unsupported("T", n.Type("T"))
}

func oneHot(n *op.Node) (op.Kernel, error) {
	given := n.Int("axis")
	return func(c *op.Context) error {
		indices, on, off := c.Inputs[0], c.Inputs[2], c.Inputs[3]
		depth, err := kernelutil.Count(c.Inputs[1], "depth")
		if err != nil {
			return err
		}
		if on.Rank() != 0 || off.Rank() != 0 {
			return errs.Invalid("on_value and off_value must be scalars, but have shapes %v and %v", on.Shape(), off.Shape())
		}
		axis, err := hotAxis(given, indices.Rank())
		if err != nil {
			return err
		}
		output := c.NewOutput(0, on.DType(), withAxis(newDims(), indices.Shape(), axis, depth))
		if err := setAll(c, output, off); err != nil {
			return err
		}
		all, width := kernelutil.WideIndices(c, indices), indices.Shape()[axis:].Size()
		places := kernelutil.TempSlice[int64](c, len(all))
		for first := 0; first < len(all); first += width {
			c.Poll()
			for i, index := range all[first:][:width] {
				if places[first+i] = int64(first*depth+i) + index*int64(width); uint64(index) >= uint64(depth) {
					places[first+i] = noRow
				}
			}
		}
		for first, end := range c.Chunks(len(places), lookupCost) {
			loopsFor(on.DType()).set(output, on, places[first:end])
		}
		return nil
	}, nil
}

func hotAxis(given, rank int) (int, error) {
	if given < -1 || given > rank {
		return 0, errs.Invalid("axis %d is neither -1 nor in [0, %d]", given, rank)
	}
	return kernelutil.Axis(given, rank+1)
}

func inferOneHot(in *op.Inference) error {
	indices := in.Inputs[0].Shape
	if !indices.HasRank {
		return nil
	}
	depth := kernelutil.KnownCount(in.Inputs[1])
	axis, err := hotAxis(in.Int("axis"), len(indices.Dims))
	return setShape(in, withAxis(nil, indices.Dims, axis, depth), err)
}
