package conv

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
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
				return filterImages(c, back, result, gradient, weights, 1, nil)
			}
			terms := temp[T](c, len(result), multiplier)
			err := filterImages(c, back, terms, gradient, weights, 1, nil)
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
		return sumDepthwise(c, g, output, input, gradient, multiplier)
	}), nil
}

// sumDepthwise computes the gradient of a filter with a stencil for each of its rows, whose taps are the windows.
// It leaves out the padding, since an infinite gradient times 0 would be NaN.
func sumDepthwise[T gemm.Element](c *op.Context, g geometry, filter, input, gradient []T, multiplier int) error {
	const chunkElements = 4 << 10
	path, badPath := simd.Chosen()
	input, err := repeated(c, input, multiplier)
	if err := cmp.Or(badPath, err); err != nil {
		return err
	}
	g.channels *= multiplier
	g.reserveTaps(c)
	x, channels := g.axes[cols], g.channels
	s := gemm.Stencil[T]{Path: path, Reduction: gemm.ByColumn, Cols: channels, InStride: x.dilation * channels, OutStride: channels, Accumulate: true}
	cost := len(filter)/stencilSpeed(path) + 1
	return sumOverSegments(c, path, &g, min(max(chunkElements/channels, 16), maxSegment), cost, filter, func(sums []T, chunk []segment) {
		own, runs, windows := s, make([]tap, 0, usualTaps), make([]gemm.Tap, 0, maxSegment)
		for _, at := range chunk {
			for w, end := g.windowAt(at.output), at.output+at.count; w.output < end; {
				count, length := min(w.stretch(), end-w.output), w.spans[cols].count
				windows, runs = windows[:0], w.appendRuns(runs[:0], x.taps)
				for i := range count {
					windows = append(windows, gemm.Tap{Input: i * x.stride * channels, Weight: i * channels})
				}
				for _, run := range runs {
					own.In, own.Weights, own.Out = input[run.pixel*channels:], gradient[w.output*channels:], sums
					own.Apply(run.index*channels, length, windows)
				}
				w.skip(count)
			}
		}
	})
}
