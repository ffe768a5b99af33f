package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// fillOps make tensors whose elements are all the same.
func fillOps() []op.Op {
	return []op.Op{{
		Signature: "Fill(dims: index_type, value: T) -> (output: T) {index_type: int32|int64 = int32}",
		Shape:     inferFromSizes, Kernel: kit.Plain(fill),
		Cost: func(inputs []*tensor.Tensor) int { return writeCost(1, inputs[0], inputs[1].DType()) },
	}, {
		Signature: "ZerosLike(x: T) -> (y: T)",
		Shape:     inferLike, Kernel: kit.Plain(zerosLike), Cost: zerosLikeCost,
	}}
}

func fill(c *op.Context) error {
	shape, err := readSizes(make([]int, 0, usualRank), c.Inputs[0], "dims")
	if err != nil {
		return err
	}
	value := c.Inputs[1]
	if err := checkSingle(value, "value"); err != nil {
		return err
	}
	output := c.NewOutput(0, value.DType(), shape)
	return move{axes: []stride{{count: output.Size(), to: 1}}}.run(c, output, value)
}

// inferFromSizes is the shape function of an op whose first input spells its output's shape.
func inferFromSizes(in *op.Inference) error {
	in.Outputs[0].Shape = in.Inputs[0].AsShape()
	return nil
}

func zerosLike(c *op.Context) error {
	x := c.Inputs[0]
	switch {
	case x.DType() == tensor.Variant:
		return zerosLikeVariants(c, x)
	case x.DType().IsPlain():
		return zeroBytes(c, c.OverwriteInput(0, x.DType(), x.Shape(), x))
	}
	c.NewOutput(0, x.DType(), x.Shape()) // Elements with pointers start as zeros.
	return nil
}

func zerosLikeVariants(c *op.Context, x *tensor.Tensor) (err error) {
	zeros := op.Output[tensor.Box](c, 0, x.Shape())
	for i, box := range tensor.MustData[tensor.Box](x) {
		if zeros[i], err = kit.ZerosLikeVariant(c, box); err != nil {
			return err
		}
	}
	return nil
}

// zerosLikeCost guesses high for a variant, whose size says nothing of what it holds.
func zerosLikeCost(inputs []*tensor.Tensor) int {
	if inputs[0].DType() == tensor.Variant {
		return op.ChunkCost
	}
	return copiesInputs(inputs)
}

func inferLike(in *op.Inference) error {
	in.Outputs[0] = op.Fact{Shape: in.Inputs[0].Shape, Holds: in.Inputs[0].Holds}
	return nil
}

// zeroBytes clears a tensor if its type is plain. A new one of any other type is clear already.
func zeroBytes(c *op.Context, t *tensor.Tensor) error {
	const page = 4096
	bytes := t.Bytes()
	if copyCost(len(bytes), tensor.Uint8) <= op.ChunkCost {
		clear(bytes)
		return nil
	}
	return c.Parallel((len(bytes)+page-1)/page, copyCost(page, tensor.Uint8), func(first, end int) {
		clear(bytes[first*page : min(end*page, len(bytes))])
	})
}
