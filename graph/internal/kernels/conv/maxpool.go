package conv

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// FirstMaximum is the attribute of a MaxPool3DGrad that gives a window's gradient to only its first maximum, as oneDNN's does.
const FirstMaximum = "_first_maximum"

func maxPoolOps() []op.Op {
	const anyFormat = "data_format: NHWC|NCHW|NCHW_VECT_C = NHWC"
	forward := kernelutil.ByType("T", kernelutil.Factories{
		tensor.Float32: maxPoolFloats[float32](-math.MaxFloat32), tensor.Float64: maxPoolFloats(-math.MaxFloat64),
		tensor.Int8: maxPoolWidened[int8](math.MinInt8), tensor.Int16: maxPoolWidened[int16](math.MinInt16),
		tensor.Int32: maxPoolWidened[int32](math.MinInt32), tensor.Int64: maxPool[int64](math.MinInt64),
		tensor.Uint8: maxPoolWidened[uint8](0), tensor.Uint16: maxPoolWidened[uint16](0),
	})
	backward := kernelutil.ByType("T", kernelutil.Factories{
		tensor.Float32: maxPoolGrad[float32], tensor.Float64: maxPoolGrad[float64],
		tensor.Int8: maxPoolGrad[int8], tensor.Int16: maxPoolGrad[int16],
		tensor.Int32: maxPoolGrad[int32], tensor.Int64: maxPoolGrad[int64],
		tensor.Uint8: maxPoolGrad[uint8], tensor.Uint16: maxPoolGrad[uint16],
		tensor.Uint32: maxPoolGrad[uint32], tensor.Uint64: maxPoolGrad[uint64],
	})
	toAllMaxima := kernelutil.ByFloat(maxPool3DGrad[float32], maxPool3DGrad[float64])
	cost := poolCost(shapeOf(0), true)
	return []op.Op{{
		Signature: "MaxPool(input: T) -> (output: T) {T: type = float32, " + pool2DAttrs + ", " + paddingAttrs + ", " + anyFormat + "}",
		Shape:     poolShape, Kernel: forward, NodeCost: cost,
	}, {
		Signature: "MaxPoolV2(input: T, ksize: int32, strides: int32) -> (output: T) " +
			"{T: type = float32, padding: SAME|VALID, " + anyFormat + "}",
		Shape: maxPoolV2Shape, Kernel: windowFromInputs(forward), NodeCost: poolV2Cost,
	}, {
		Signature: "MaxPool3D(input: T) -> (output: T) {" + pool3DAttrs + "}",
		Shape:     poolShape, Kernel: forward, NodeCost: cost,
	}, {
		Signature: "MaxPoolWithArgmax(input: T) -> (output: T, argmax: Targmax) " +
			"{" + pool2DAttrs + ", Targmax: int32|int64 = int64, padding: SAME|VALID, include_batch_in_index: bool = false}",
		Shape: func(in *op.Inference) error {
			err := poolShape(in)
			in.Outputs[1].Shape = in.Outputs[0].Shape
			return err
		},
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32: maxPoolWithArgmax[float32], tensor.Float64: maxPoolWithArgmax[float64],
			tensor.Int8: maxPoolWithArgmax[int8], tensor.Int16: maxPoolWithArgmax[int16],
			tensor.Int32: maxPoolWithArgmax[int32], tensor.Int64: maxPoolWithArgmax[int64],
			tensor.Uint8: maxPoolWithArgmax[uint8], tensor.Uint16: maxPoolWithArgmax[uint16],
			tensor.Uint32: maxPoolWithArgmax[uint32], tensor.Uint64: maxPoolWithArgmax[uint64],
		}),
		NodeCost: poolCost(shapeOf(0), false),
	}, {
		Signature: "MaxPoolGrad(orig_input: T, orig_output: T, grad: T) -> (output: T) " +
			"{" + pool2DAttrs + ", " + paddingAttrs + ", " + formatAttr + ", T: type = float32}",
		Shape: op.SameShape, Kernel: backward, NodeCost: cost,
	}, {
		Signature: "MaxPoolGradV2(orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32) -> (output: T) " +
			"{padding: SAME|VALID, " + formatAttr + ", T: type = float32}",
		Shape: op.SameShape, Kernel: windowFromInputs(backward), NodeCost: poolV2Cost,
	}, {
		Signature: "MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T) -> (output: T) " +
			"{" + pool3DAttrs + ", T: type = float32, TInput: type = float32}",
		Shape: op.SameShape,
		Kernel: func(n *op.Node) (op.Kernel, error) {
			if dtype := n.Type("TInput"); dtype != n.Type("T") {
				return nil, kernelutil.Unsupported("TInput", dtype)
			}
			if n.Bool(FirstMaximum) {
				return backward(n)
			}
			return toAllMaxima(n)
		},
		NodeCost: poolCost(shapeOf(0), false),
	}}
}

func maxPool[T kernelutil.Integer](lowest T) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) { return pool(n, true, maxima[T]{lowest}.reduce) }
}

type maxima[T kernelutil.Integer] struct{ lowest T }

func (m maxima[T]) reduce(c *op.Context, g *geometry, output, input []T, first, end int) {
	for pixel, taps := range g.windows(first, end) {
		out := output[pixel*g.channels:][:g.channels]
		for i := range out {
			out[i] = m.lowest
		}
		for _, t := range taps {
			c.Poll()
			for i, value := range input[t.pixel*len(out):][:len(out)] {
				out[i] = max(out[i], value)
			}
		}
	}
}

// maxPoolGradWith returns the kernel that checks the inputs, and has fill compute the output.
func maxPoolGradWith[T kernelutil.Real](n *op.Node, fill func(c *op.Context, g *geometry, output, input, gradient []T) error) (op.Kernel, error) {
	p, err := readPooling(n, false)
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
		return fill(c, &g, op.Output[T](c, 0, c.Inputs[0].Shape()), tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[2]))
	}), nil
}

func maxPoolGrad[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	path, err := simd.Chosen()
	if err != nil {
		return nil, err
	}
	return maxPoolGradWith(n, func(c *op.Context, g *geometry, output, input, gradient []T) error {
		if sums, ok := any(output).([]float32); ok {
			return routeFloats(c, path, g, sums, any(input).([]float32), any(gradient).([]float32))
		}
		return spread(c, g, output, gradient, func(_ int, gradient []T, taps []tap) { route(c, output, input, gradient, taps) })
	})
}

// route adds each channel of a window's gradient to the output, where that channel was largest.
func route[T kernelutil.Real](c *op.Context, output, input, gradient []T, taps []tap) {
	for channel, value := range gradient {
		c.Poll()
		output[firstLargest(input, taps, len(gradient), channel)] += value
	}
}

// firstLargest returns where in the input one channel of a window is first at its largest.
func firstLargest[T kernelutil.Real](input []T, taps []tap, channels, channel int) int {
	best := taps[0].pixel*channels + channel
	largest := input[best]
	for _, t := range taps[1:] {
		if i := t.pixel*channels + channel; input[i] > largest {
			best, largest = i, input[i]
		}
	}
	return best
}

func maxPoolWithArgmax[T kernelutil.Real](n *op.Node) (op.Kernel, error) {
	p, err := readPooling(n, false)
	if err != nil {
		return nil, err
	}
	if dtype := n.Type("Targmax"); dtype != tensor.Int64 {
		return nil, kernelutil.Unsupported("Targmax", dtype)
	}
	countImages := n.Bool("include_batch_in_index")
	return func(c *op.Context) error {
		g, shape, err := p.place(nil, c.Inputs[0].Shape())
		if err != nil {
			return err
		}
		input, output, places := tensor.MustData[T](c.Inputs[0]), op.Output[T](c, 0, shape), op.Output[int64](c, 1, shape)
		if len(output) == 0 {
			return nil
		}
		g.reserveTaps(c)
		period := len(input)
		if !countImages {
			period /= g.images
		}
		return c.Parallel(g.outputs(), min(g.taps(), len(input))*g.channels, func(first, end int) {
			for pixel, taps := range g.windows(first, end) {
				for channel := range g.channels {
					c.Poll()
					i, best := pixel*g.channels+channel, firstLargest(input, taps, g.channels, channel)
					output[i], places[i] = input[best], int64(best%period)
				}
			}
		})
	}, nil
}

// windowFromInputs serves an op whose last two inputs are the ksize and strides that a factory wants as attributes.
func windowFromInputs(factory kernelutil.Factory) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			kernel, err := factory(withWindow(n, c.Inputs))
			if err != nil {
				return err
			}
			return kernel(c)
		}, nil
	}
}

func withWindow(n *op.Node, inputs []*tensor.Tensor) *op.Node {
	window := inputs[len(inputs)-2:]
	return withAttrs(n, "ksize", kernelutil.Ints(window[0]), "strides", kernelutil.Ints(window[1]))
}

func maxPoolV2Shape(in *op.Inference) error {
	size, strides := in.Inputs[1].Ints, in.Inputs[2].Ints
	if size == nil || strides == nil || slices.Contains(size, op.UnknownInt) || slices.Contains(strides, op.UnknownInt) {
		return kernelutil.SetShapes(in, tensor.OfRank(4))
	}
	return poolShape(&op.Inference{Node: withAttrs(in.Node, "ksize", size, "strides", strides), Inputs: in.Inputs, Outputs: in.Outputs})
}
