package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// forwardDepthwise returns the depthwise convolution whose output has a gradient.
func (s *sliding) forwardDepthwise(gradient *tensor.Tensor, image, filter []int) (g geometry, multiplier int, err error) {
	if g, multiplier, err = s.depthwise(image, filter); err != nil {
		return g, 0, err
	}
	return g, multiplier, g.checkOutput("out_backprop", gradient, g.channels*multiplier)
}

// depthwiseInputGradient filters the output's gradient once for each [phase].
func depthwiseInputGradient[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	s, err := readDepthwise(n)
	if err != nil {
		return nil, err
	}
	return inFormat[T](s, images{inputs: []int{2}, output: true}, func(c *op.Context) error {
		image, err := s.readShape("input_sizes", c.Inputs[0])
		if err != nil {
			return err
		}
		image = s.toChannelsLast(image)
		g, multiplier, err := s.forwardDepthwise(c.Inputs[2], image, c.Inputs[1].Shape())
		if err != nil {
			return err
		}
		filter, gradient, output := tensor.MustData[T](c.Inputs[1]), tensor.MustData[T](c.Inputs[2]), op.Output[T](c, 0, image)
		if len(filter) == 0 || len(gradient) == 0 || len(output) == 0 {
			clear(output)
			return nil
		}
		reversed, width := temp[T](c, len(filter)), g.channels*multiplier
		return byPhases(c, &g, output, func(p *phase, result []T) error {
			for i, tap := range p.sources {
				copy(reversed[i*width:], filter[tap*width:][:width])
			}
			back, weights := p.geometry, reversed[:len(p.sources)*width]
			if back.channels = width; multiplier == 1 {
				return filterImages(c, &back, result, gradient, weights, 1, nil)
			}
			terms := temp[T](c, len(result), multiplier)
			err := filterImages(c, &back, terms, gradient, weights, 1, nil)
			for first, end := range c.Chunks(len(result), multiplier) {
				sumRuns(result[first:end], terms[first*multiplier:], multiplier)
			}
			return err
		})
	}), nil
}

func sumRuns[T kernelutil.Float](sums, terms []T, length int) {
	for i := range sums {
		var sum T
		for _, term := range terms[i*length:][:length] {
			sum += term
		}
		sums[i] = sum
	}
}

// maxPartialSums bounds the copies of a filter's gradient that threads add to separately.
const maxPartialSums = 32

func depthwiseFilterGradient[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	s, err := readDepthwise(n)
	if err != nil {
		return nil, err
	}
	return inFormat[T](s, images{inputs: []int{0, 2}}, func(c *op.Context) error {
		filter, err := s.readShape("filter_sizes", c.Inputs[1])
		if err != nil {
			return err
		}
		g, multiplier, err := s.forwardDepthwise(c.Inputs[2], c.Inputs[0].Shape(), filter)
		if err != nil {
			return err
		}
		input, gradient, output := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[2]), op.Output[T](c, 0, filter)
		if clear(output); len(input) == 0 || len(gradient) == 0 || len(output) == 0 {
			return nil
		}
		g.reserveTaps(c)
		pixels, width := g.outputs(), g.channels*multiplier
		share := max(ceilDiv(pixels, maxPartialSums), ceilDiv(op.ChunkCost, len(output)))
		partial := temp[T](c, ceilDiv(pixels, share), len(output))
		err = c.Each(ceilDiv(pixels, share), func(_, i int) {
			sums := partial[i*len(output):][:len(output)]
			clear(sums)
			for pixel, taps := range g.windows(i*share, min(i*share+share, pixels)) {
				if c.Aborted.Load() {
					return
				}
				for _, t := range taps {
					addProducts(sums[t.index*width:][:width], input[t.pixel*g.channels:][:g.channels], gradient[pixel*width:][:width])
				}
			}
		})
		for ; len(partial) > 0; partial = partial[len(output):] {
			c.Poll()
			for i := range output {
				output[i] += partial[i]
			}
		}
		return err
	}), nil
}

// addProducts adds each channel of the output's gradient times the input channel that it came from.
func addProducts[T kernelutil.Float](sums, input, gradient []T) {
	if len(input) == len(sums) {
		for i, value := range gradient[:len(sums)] {
			sums[i] += value * input[i]
		}
		return
	}
	multiplier := len(sums) / len(input)
	for channel, value := range input {
		for i := channel * multiplier; i < (channel+1)*multiplier; i++ {
			sums[i] += value * gradient[i]
		}
	}
}
