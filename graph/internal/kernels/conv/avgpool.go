package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func avgPoolOps() []op.Op {
	const flatAttrs = pool2DAttrs + ", padding: SAME|VALID, " + formatAttr
	forward := kernelutil.ByFloat(avgPool[float32], avgPool[float64])
	backward := kernelutil.ByFloat(avgPoolGrad[float32], avgPoolGrad[float64])
	return []op.Op{{
		Signature: "AvgPool(value: T) -> (output: T) {" + flatAttrs + "}",
		Shape:     poolShape, Kernel: forward, NodeCost: poolCost(shapeOf(0), false),
	}, {
		Signature: "AvgPool3D(input: T) -> (output: T) {" + pool3DAttrs + "}",
		Shape:     poolShape, Kernel: forward, NodeCost: poolCost(shapeOf(0), false),
	}, {
		Signature: "AvgPoolGrad(orig_input_shape: int32, grad: T) -> (output: T) {" + flatAttrs + "}",
		Shape:     shapeFromSizes(0, 4), Kernel: backward, NodeCost: poolCost(sizesIn(0), false),
	}, {
		Signature: "AvgPool3DGrad(orig_input_shape: int32, grad: T) -> (output: T) {" + pool3DAttrs + "}",
		Shape:     shapeFromSizes(0, 5), Kernel: backward, NodeCost: poolCost(sizesIn(0), false),
	}}
}

// avgPool leaves the padding out of each average.
func avgPool[T kernelutil.Float](n *op.Node) (op.Kernel, error) { return pool(n, false, average[T]) }

func average[T kernelutil.Float](c *op.Context, g *geometry, output, input []T, first, end int) {
	for pixel, taps := range g.windows(first, end) {
		out := output[pixel*g.channels:][:g.channels]
		clear(out)
		for _, t := range taps {
			c.Poll()
			for i, value := range input[t.pixel*len(out):][:len(out)] {
				out[i] += value
			}
		}
		for i := range out {
			out[i] /= T(len(taps))
		}
	}
}

func avgPoolGrad[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	p, err := readPooling(n, false)
	if err != nil {
		return nil, err
	}
	return inFormat[T](p.sliding, images{inputs: []int{1}, output: true}, func(c *op.Context) error {
		image, err := p.readShape("orig_input_shape", c.Inputs[0])
		if err != nil {
			return err
		}
		image = p.toChannelsLast(image)
		g, err := p.over(image, p.size[1:])
		if err != nil {
			return err
		}
		if err := g.checkOutput("grad", c.Inputs[1], g.channels); err != nil {
			return err
		}
		output := op.Output[T](c, 0, image)
		return spread(c, &g, output, tensor.MustData[T](c.Inputs[1]), func(_ int, gradient []T, taps []tap) {
			share := 1 / T(len(taps))
			for _, t := range taps {
				c.Poll()
				out := output[t.pixel*len(gradient):][:len(gradient)]
				for i, value := range gradient {
					out[i] += value * share
				}
			}
		})
	}), nil
}
