package array

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// blockOps trade blocks of an image's pixels for channels or for a larger batch.
func blockOps() []op.Op {
	const depthSignature = "(input: T) -> (output: T) {block_size: int >= 2, data_format: NHWC|NCHW|NCHW_VECT_C = NHWC}"
	return []op.Op{{
		Signature: "DepthToSpace" + depthSignature,
		Shape:     inferPixels(spreadDepth), Kernel: onPixels(depthToSpace), Cost: kernelutil.Linear,
	}, {
		Signature: "SpaceToDepth" + depthSignature,
		Shape:     inferPixels(foldSpace), Kernel: onPixels(spaceToDepth), Cost: kernelutil.Linear,
	}, {
		Signature: "SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> (output: T) " +
			"{Tblock_shape: int32|int64 = int32, Tpaddings: int32|int64 = int32}",
		Shape: toBatch.infer, Kernel: kernelutil.Plain(toBatch.anyBlocks), Cost: toBatchCost,
	}, {
		Signature: "BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> (output: T) " +
			"{Tblock_shape: int32|int64 = int32, Tcrops: int32|int64 = int32}",
		Shape: toSpace.infer, Kernel: kernelutil.Plain(toSpace.anyBlocks), Cost: kernelutil.Linear,
	}, {
		Signature: "SpaceToBatch(input: T, paddings: Tpaddings) -> (output: T) {Tpaddings: int32|int64 = int32, block_size: int >= 2}",
		Shape:     toBatch.inferSquares, Kernel: toBatch.squareBlocks, Cost: toBatchCost,
	}, {
		Signature: "BatchToSpace(input: T, crops: Tidx) -> (output: T) {block_size: int >= 2, Tidx: int32|int64 = int32}",
		Shape:     toSpace.inferSquares, Kernel: toSpace.squareBlocks, Cost: kernelutil.Linear,
	}}
}

// onPixels returns the factory of a kernel that takes images with their channels last.
func onPixels(kernel func(c *op.Context, input *tensor.Tensor, block int) error) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		if format := n.Str("data_format"); format != "NHWC" {
			return nil, errs.New(codes.NotFound, "there is no kernel for data_format = %s: it must be NHWC", format)
		}
		block := n.Int("block_size")
		return func(c *op.Context) error {
			if err := checkImages(c.Inputs[0]); err != nil {
				return err
			}
			return kernel(c, c.Inputs[0], block)
		}, nil
	}
}

func checkImages(t *tensor.Tensor) error {
	if t.Rank() != 4 {
		return errs.Invalid("the input must have rank 4, but has rank %d", t.Rank())
	}
	return nil
}

func inferPixels(resized func(room, dims []int, block int) ([]int, error)) op.ShapeFunc {
	return func(in *op.Inference) error {
		if in.Str("data_format") != "NHWC" {
			return nil
		}
		input, err := in.InputOfRank(0, 4)
		if err != nil {
			return err
		}
		dims, err := resized(nil, input.Dims, in.Int("block_size"))
		return setShape(in, dims, err)
	}
}

func depthToSpace(c *op.Context, input *tensor.Tensor, block int) error {
	dims := input.Shape()
	shape, err := spreadDepth(newDims(), dims, block)
	if err != nil {
		return err
	}
	return outputPermuted(c, shape, input, []int{dims[0] * dims[1], dims[2], block, block * shape[3]}, []int{0, 2, 1, 3})
}

func spaceToDepth(c *op.Context, input *tensor.Tensor, block int) error {
	dims := input.Shape()
	shape, err := foldSpace(newDims(), dims, block)
	if err != nil {
		return err
	}
	return outputPermuted(c, shape, input, []int{shape[0] * shape[1], block, shape[2], block * dims[3]}, []int{0, 2, 1, 3})
}

// spreadDepth returns the shape of images whose every pixel has become a square with sides of block.
func spreadDepth(room, dims []int, block int) ([]int, error) {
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

// foldSpace undoes [spreadDepth].
func foldSpace(room, dims []int, block int) (shape []int, err error) {
	room = append(room, dims...)
	for axis := 1; axis <= 2; axis++ {
		if room[axis], err = countBlocks(dims[axis], block, axis); err != nil {
			return nil, err
		}
		if room[3], err = multiplySizes(room[3], block); err != nil {
			return nil, err
		}
	}
	return room, nil
}

// countBlocks returns how many blocks fill an axis. Either size may be unknown.
func countBlocks(size, block, axis int) (int, error) {
	switch {
	case size < 0 || block < 0:
		return tensor.Unknown, nil
	case size%block != 0:
		return 0, errs.Invalid("axis %d has size %d, which doesn't divide into blocks of %d", axis, size, block)
	}
	return size / block, nil
}
