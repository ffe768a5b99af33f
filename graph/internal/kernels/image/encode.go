package image

import (
	"compress/zlib"
	"math"

	"github.com/tensortroupe/troupe/graph/internal/codec/png"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The nanoseconds to set up a compressor, and to compress a byte.
const compressorCost, compressCost = 200_000, 40

func encodeOps() []op.Op {
	return []op.Op{{
		Signature: "EncodePng(image: T) -> (contents: string) {compression: int = -1, T: uint8|uint16 = uint8}",
		Shape: func(in *op.Inference) error {
			if dims := in.Inputs[0].Shape.Dims; len(dims) >= 3 {
				in.Outputs[0].Shape = tensor.Ranked(dims[:len(dims)-3]...)
			}
			return nil
		},
		Kernel: encodePNGs,
		Cost: func(inputs []*tensor.Tensor) int {
			shape := inputs[0].Shape()
			return kernelutil.BoundedCost(compressorCost*product(shape[:max(len(shape)-3, 0)]...)) + compressCost*len(inputs[0].Bytes())
		},
	}}
}

func encodePNGs(n *op.Node) (op.Kernel, error) {
	level := n.Int("compression")
	if level < zlib.DefaultCompression || level > zlib.BestCompression {
		return nil, errs.Invalid("compression must be from -1 to 9, but is %d", level)
	}
	return func(c *op.Context) error {
		images, shape := c.Inputs[0], c.Inputs[0].Shape()
		outer := len(shape) - 3
		if outer < 0 || images.Size() == 0 || shape[outer+2] > 4 || max(shape[outer], shape[outer+1]) > math.MaxInt32 {
			return errs.Invalid("an image must have a height, a width and 1 to 4 channels, but has shape %v", shape)
		}
		files, samples := op.Output[string](c, 0, shape[:outer]), images.Bytes()
		size := len(samples) / len(files)
		return c.Each(len(files), func(_, i int) { files[i] = png.Encode(c, shape[outer:], samples[i*size:][:size], level) })
	}, nil
}
