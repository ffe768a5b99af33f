package array

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// reorderOps keep every element, in another order.
func reorderOps() []op.Op {
	return []op.Op{{
		Signature: "Transpose(x: T, perm: Tperm) -> (y: T) {Tperm: int32|int64 = int32}",
		Shape:     inferTranspose, Kernel: kit.Plain(transpose), Cost: kit.Linear,
	}, {
		Signature: "ReverseV2(tensor: T, axis: Tidx) -> (output: T) {Tidx: int32|int64 = int32}",
		Shape:     op.SameShape, Kernel: kit.Plain(reverse), Cost: kit.Linear,
	}, {
		Signature: "DepthToSpace(input: T) -> (output: T) {block_size: int >= 2, data_format: NHWC|NCHW|NCHW_VECT_C = NHWC}",
		Shape:     inferDepthToSpace, Kernel: depthToSpace, Cost: kit.Linear,
	}}
}

// axisSet holds axes of one tensor.
type axisSet [tensor.MaxRank/64 + 1]uint64

// add adds an axis, which may count from the end, and returns it counted from the start.
func (s *axisSet) add(given, rank int) (int, error) {
	axis, err := kit.Axis(given, rank)
	if err != nil {
		return 0, err
	}
	word, bit := &s[axis/64], uint64(1)<<(axis%64)
	if *word&bit != 0 {
		return 0, errs.Invalid("axis %d is given twice", axis)
	}
	*word |= bit
	return axis, nil
}

// outputPermuted sets the output to source, seen as having sizes dims, with those axes in the order of perm.
func outputPermuted(c *op.Context, shape tensor.Shape, source *tensor.Tensor, dims, perm []int) error {
	original := whole(make([]stride, 0, usualRank), dims).axes
	axes := make([]stride, 0, usualRank)
	for _, axis := range perm {
		if axis < 0 {
			axis += len(dims)
		}
		axes = append(axes, original[axis])
	}
	return move{axes: axes}.output(c, 0, shape, source)
}

func transpose(c *op.Context) error {
	x := c.Inputs[0]
	perm, err := readVector(make([]int, 0, usualRank), c.Inputs[1], "perm")
	if err != nil {
		return err
	}
	shape, err := permuted(make([]int, 0, usualRank), x.Shape(), perm)
	if err != nil {
		return err
	}
	return outputPermuted(c, shape, x, x.Shape(), perm)
}

func permuted(room, dims, perm []int) ([]int, error) {
	if len(perm) != len(dims) {
		return nil, errs.Invalid("perm must have an entry for each of %d axes, but has %d", len(dims), len(perm))
	}
	var seen axisSet
	for _, given := range perm {
		if given == op.UnknownInt {
			room = append(room, tensor.Unknown)
			continue
		}
		axis, err := seen.add(given, len(dims))
		if err != nil {
			return nil, err
		}
		room = append(room, dims[axis])
	}
	return room, nil
}

func inferTranspose(in *op.Inference) error {
	dims, perm, ok := perAxis(in.Inputs[0], in.Inputs[1])
	if !ok {
		return nil
	}
	dims, err := permuted(nil, dims, perm)
	return setShape(in, dims, err)
}

func reverse(c *op.Context) error {
	input := c.Inputs[0]
	if input.Rank() == 0 || input.Size() == 0 { // TensorFlow doesn't look at the axes of these.
		c.SetOutput(0, input)
		return nil
	}
	axes, err := readVector(make([]int, 0, usualRank), c.Inputs[1], "axis")
	if err != nil {
		return err
	}
	shape := input.Shape()
	m := whole(make([]stride, 0, usualRank), shape)
	var seen axisSet
	for _, given := range axes {
		axis, err := seen.add(given, len(shape))
		if err != nil {
			return err
		}
		m.narrow(axis, cut{shape[axis] - 1, -1, shape[axis]})
	}
	return m.output(c, 0, shape, input)
}

func depthToSpace(n *op.Node) (op.Kernel, error) {
	if format := n.Str("data_format"); format != "NHWC" {
		return nil, errs.New(codes.NotFound, "there is no kernel for data_format = %s: it must be NHWC", format)
	}
	block := n.Int("block_size")
	return func(c *op.Context) error {
		input := c.Inputs[0]
		dims := input.Shape()
		shape, err := spreadDepth(make([]int, 0, usualRank), dims, block)
		if err != nil {
			return err
		}
		cells := []int{dims[0] * dims[1], dims[2], block, block * shape[3]}
		return outputPermuted(c, shape, input, cells, []int{0, 2, 1, 3})
	}, nil
}

// spreadDepth returns the shape of images whose every pixel has become a square with sides of block.
func spreadDepth(room, dims []int, block int) ([]int, error) {
	if len(dims) != 4 {
		return nil, errs.Invalid("the input must have rank 4, but has rank %d", len(dims))
	}
	depth := dims[3]
	if depth != tensor.Unknown {
		if depth%block != 0 || depth/block%block != 0 {
			return nil, errs.Invalid("depth %d must be a multiple of the square of block_size %d", depth, block)
		}
		depth = depth / block / block
	}
	room = append(room, dims[0])
	for _, side := range dims[1:3] {
		size, err := multiplySizes(side, block)
		if err != nil {
			return nil, err
		}
		room = append(room, size)
	}
	return append(room, depth), nil
}

func inferDepthToSpace(in *op.Inference) error {
	if in.Str("data_format") != "NHWC" {
		return nil
	}
	input, err := in.InputOfRank(0, 4)
	if err != nil {
		return err
	}
	dims, err := spreadDepth(nil, input.Dims, in.Int("block_size"))
	return setShape(in, dims, err)
}
