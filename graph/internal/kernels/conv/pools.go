package conv

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func poolOps() []op.Op {
	const windowAttrs = "ksize: list(int) >= 4, strides: list(int) >= 4, "
	cost := kit.PerElement(4) // Windows seldom overlap more.
	return []op.Op{{
		Signature: "MaxPool(input: T) -> (output: T) " +
			"{T: type = float32, " + windowAttrs + paddingAttrs + ", data_format: NHWC|NCHW|NCHW_VECT_C = NHWC}",
		Shape: poolShape,
		Kernel: kit.ByType("T", kit.Factories{
			tensor.Float32: maxPool[float32](-math.MaxFloat32), tensor.Float64: maxPool[float64](-math.MaxFloat64),
			tensor.Int8: maxPool[int8](math.MinInt8), tensor.Int16: maxPool[int16](math.MinInt16),
			tensor.Int32: maxPool[int32](math.MinInt32), tensor.Int64: maxPool[int64](math.MinInt64),
			tensor.Uint8: maxPool[uint8](0), tensor.Uint16: maxPool[uint16](0),
		}),
		Cost: cost,
	}, {
		Signature: "MaxPoolGrad(orig_input: T, orig_output: T, grad: T) -> (output: T) " +
			"{" + windowAttrs + paddingAttrs + ", " + formatAttr + ", T: type = float32}",
		Shape: op.SameShape,
		Kernel: kit.ByType("T", kit.Factories{
			tensor.Float32: maxPoolGrad[float32], tensor.Float64: maxPoolGrad[float64],
			tensor.Int8: maxPoolGrad[int8], tensor.Int16: maxPoolGrad[int16],
			tensor.Int32: maxPoolGrad[int32], tensor.Int64: maxPoolGrad[int64],
			tensor.Uint8: maxPoolGrad[uint8], tensor.Uint16: maxPoolGrad[uint16],
			tensor.Uint32: maxPoolGrad[uint32], tensor.Uint64: maxPoolGrad[uint64],
		}),
		Cost: cost,
	}, {
		Signature: "AvgPool(value: T) -> (output: T) {" + windowAttrs + "padding: SAME|VALID, " + formatAttr + "}",
		Shape:     poolShape,
		Kernel:    kit.ByType("T", kit.Factories{tensor.Float32: avgPool[float32], tensor.Float64: avgPool[float64]}),
		Cost:      cost,
	}}
}

// maxPool, like TensorFlow's, passes over NaN and gives nothing below the lowest finite number.
func maxPool[T kit.Real](lowest T) kit.Factory {
	return func(n *op.Node) (op.Kernel, error) { return pool(n, true, maxima[T]{lowest}.reduce) }
}

type maxima[T kit.Real] struct{ lowest T }

func (m maxima[T]) reduce(g *geometry, output, input []T, first, end int) {
	for pixel, taps := range g.windows(first, end) {
		out := output[pixel*g.channels:][:g.channels]
		for i := range out {
			out[i] = m.lowest
		}
		for _, t := range taps {
			for i, value := range input[t.pixel*len(out):][:len(out)] {
				// This branch is predictable, as one that compares the numbers would not be.
				if !isNaN(value) {
					out[i] = max(out[i], value)
				}
			}
		}
	}
}

func isNaN[T kit.Real](value T) bool { return math.IsNaN(float64(value)) }

// avgPool leaves the padding out of each average.
func avgPool[T kit.Float](n *op.Node) (op.Kernel, error) { return pool(n, false, average[T]) }

func average[T kit.Float](g *geometry, output, input []T, first, end int) {
	for pixel, taps := range g.windows(first, end) {
		out := output[pixel*g.channels:][:g.channels]
		clear(out)
		for _, t := range taps {
			for i, value := range input[t.pixel*len(out):][:len(out)] {
				out[i] += value
			}
		}
		for i := range out {
			out[i] /= T(len(taps))
		}
	}
}

func maxPoolGrad[T kit.Real](n *op.Node) (op.Kernel, error) {
	p, err := readPooling(n, 4, false)
	if err != nil {
		return nil, err
	}
	return inFormat[T](p.sliding, images{inputs: []int{0, 1, 2}, output: true}, func(c *op.Context) error {
		g, err := p.over(c.Inputs[0].Shape(), p.size[1:])
		if err != nil {
			return err
		}
		for i, name := range [...]string{"orig_output", "grad"} {
			if err := g.checkOutput(name, c.Inputs[i+1], g.channels); err != nil {
				return err
			}
		}
		input, gradient := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[2])
		output := op.Output[T](c, 0, c.Inputs[0].Shape())
		if clear(output); len(output) == 0 || len(gradient) == 0 {
			return nil
		}
		// Windows overlap, so threads can share the work only by whole images.
		err = c.Parallel(g.images, len(input)/g.images*4, func(first, end int) {
			for pixel, taps := range g.windows(first*g.outputsPerImage(), end*g.outputsPerImage()) {
				if c.Aborted.Load() {
					return
				}
				addAtMaxima(output, input, gradient[pixel*g.channels:][:g.channels], taps)
			}
		})
		if c.Aborted.Load() {
			return op.ErrAborted
		}
		return err
	}), nil
}

// addAtMaxima adds each channel of a pixel's gradient at the first tap where the input is largest.
func addAtMaxima[T kit.Real](output, input, gradient []T, taps []tap) {
	channels := len(gradient)
	for channel, value := range gradient {
		best := taps[0].pixel*channels + channel
		largest := input[best]
		for _, t := range taps[1:] {
			if i := t.pixel*channels + channel; input[i] > largest {
				best, largest = i, input[i]
			}
		}
		output[best] += value
	}
}
