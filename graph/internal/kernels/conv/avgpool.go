package conv

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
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
		Shape:     poolShape, Kernel: forward, NodeCost: poolCost(shapeOf(0), true),
	}, {
		Signature: "AvgPool3D(input: T) -> (output: T) {" + pool3DAttrs + "}",
		Shape:     poolShape, Kernel: forward, NodeCost: poolCost(shapeOf(0), true),
	}, {
		Signature: "AvgPoolGrad(orig_input_shape: int32, grad: T) -> (output: T) {" + flatAttrs + "}",
		Shape:     shapeFromSizes(0, 4), Kernel: backward, NodeCost: poolCost(sizesIn(0), true),
	}, {
		Signature: "AvgPool3DGrad(orig_input_shape: int32, grad: T) -> (output: T) {" + pool3DAttrs + "}",
		Shape:     shapeFromSizes(0, 5), Kernel: backward, NodeCost: poolCost(sizesIn(0), true),
	}}
}

// avgPool leaves the padding out of each average.
func avgPool[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	return poolWith(n, false, func(c *op.Context, g geometry, output, input []T) error {
		return slide(c, g, gemm.Stencil[T]{Reduction: gemm.ByTap, In: input, Out: output})
	})
}

// spreadAverages divides each window's gradient among its taps, and then adds up the shares of each [phase].
func spreadAverages[T kernelutil.Float](c *op.Context, g geometry, output, gradient []T) error {
	if len(output) == 0 || len(gradient) == 0 {
		clear(output)
		return nil
	}
	shares := temp[T](c, len(gradient))
	err := inEqualParts(c, g.outputs(), 1+g.channels/memorySpeed, func(first, end int) {
		for w := g.windowAt(first); w.output < end; {
			count := min(w.stretch(), end-w.output)
			divide(shares[w.output*g.channels:][:count*g.channels], gradient[w.output*g.channels:][:count*g.channels], w.covered())
			w.skip(count)
		}
	})
	return cmp.Or(err, byPhases(c, &g, output, func(p *phase, result []T) error {
		p.reserveTaps(c)
		return slide(c, p.geometry, gemm.Stencil[T]{Reduction: gemm.ByTap, In: shares, Out: result, Weights: []T{1}})
	}))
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
		return spreadAverages(c, g, op.Output[T](c, 0, image), tensor.MustData[T](c.Inputs[1]))
	}), nil
}
