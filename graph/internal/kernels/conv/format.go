package conv

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// images tells which of an op's tensors are in its data format.
type images struct {
	inputs []int
	output bool
}

func imageToImage() images { return images{inputs: []int{0}, output: true} }

// inFormat serves a node's format with a kernel that wants the channels last, by transposing before and after.
func inFormat[T tensor.Element](s *sliding, which images, kernel op.Kernel) op.Kernel {
	if !s.channelsFirst {
		return kernel
	}
	return func(c *op.Context) error {
		inputs := slices.Clone(c.Inputs)
		for _, i := range which.inputs {
			shape := inputs[i].Shape()
			if err := s.checkRank("an input", shape); err != nil {
				return err
			}
			inputs[i] = c.Temp(inputs[i].DType(), s.toChannelsLast(shape))
			if err := transposeImages[T](c, inputs[i], c.Inputs[i], shape[1], shape[2:].Size()); err != nil {
				return err
			}
		}
		var outputs [1]*tensor.Tensor
		if err := (&op.Context{Env: c.Env}).Call(kernel, inputs, outputs[:]); err != nil {
			return err
		}
		result := outputs[0]
		defer result.Release()
		if !which.output {
			c.SetOutput(0, result)
			return nil
		}
		shape := tensor.Shape(s.toOwnFormat(result.Shape()))
		return transposeImages[T](c, c.NewOutput(0, result.DType(), shape), result, shape[2:].Size(), shape[1])
	}
}

// transposeImages transposes each image of from, which it takes as a matrix.
func transposeImages[T tensor.Element](c *op.Context, to, from *tensor.Tensor, height, width int) error {
	in, out := tensor.MustData[T](from), tensor.MustData[T](to)
	if len(in) == 0 {
		return nil
	}
	const side = 128 // of a block
	down, across := ceilDiv(height, side), ceilDiv(width, side)
	return c.Parallel(len(in)/(height*width)*down*across, min(height, side)*min(width, side), func(first, end int) {
		for block := first; block < end; block++ {
			image, row, col := block/(down*across)*height*width, block/across%down*side, block%across*side
			vector.Transpose(out[image+col*height+row:], height, in[image+row*width+col:], width, min(side, height-row), min(side, width-col))
		}
	})
}
