package nn

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const responseNormCost = 20

func responseNormOps() []op.Op {
	const attrs = " {depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, T: float16|bfloat16|float32 = float32}"
	return []op.Op{
		responseNormOp("LRN(input: T) -> (output: T)"+attrs, responseNorm.forward),
		responseNormOp("LRNGrad(input_grads: T, input_image: T, output_image: T) -> (output: T)"+attrs, responseNorm.backward),
	}
}

// responseNorm divides each channel of a pixel by (bias + alpha × s)^beta, where s is
// the sum of the squares of the channels within the radius.
type responseNorm struct {
	radius            int
	bias, alpha, beta float64
}

// responseNormOp returns an op that sets each pixel from the inputs' pixels at the same offset.
func responseNormOp(signature string, pixel func(r responseNorm, c *op.Context, out []float32, offset int)) op.Op {
	factory := func(n *op.Node) (op.Kernel, error) {
		r := responseNorm{n.Int("depth_radius"), float64(n.Float("bias")), float64(n.Float("alpha")), float64(n.Float("beta"))}
		if r.radius < 0 || r.radius > math.MaxInt32 {
			return nil, errs.Invalid("depth_radius must be in [0, %d], but is %d", math.MaxInt32, r.radius)
		}
		return func(c *op.Context) error {
			shape := c.Inputs[0].Shape()
			for i, input := range c.Inputs {
				if input.Rank() != 4 || !input.Shape().Equal(shape) {
					return errs.Invalid("the inputs must have one shape, of rank 4, but input %d has shape %v", i, input.Shape())
				}
			}
			out, depth := op.Output[float32](c, 0, shape), shape[3]
			return c.Parallel(len(out)/max(depth, 1), depth*(responseNormCost+min(2*r.radius, depth)), func(first, end int) {
				for i := first; i < end; i++ {
					pixel(r, c, out[i*depth:][:depth], i*depth)
				}
			})
		}, nil
	}
	return op.Op{
		Signature: signature, Shape: inferResponseNorm,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{tensor.Float32: factory}), Cost: kernelutil.PerElement(responseNormCost),
		NodeCost: func(n *op.Node) kernelutil.CostFunc {
			radius := min(max(n.Int("depth_radius"), 0), math.MaxInt32)
			return func(inputs []*tensor.Tensor) int {
				window := min(2*radius, max(tensor.Ranked(inputs[0].Shape()...).Dim(-1), 0))
				return kernelutil.BoundedCost(float64(kernelutil.Linear(inputs)) * float64(responseNormCost+window))
			}
		},
	}
}

func (r responseNorm) window(channel, depth int) (first, end int) {
	return max(channel-r.radius, 0), min(channel+r.radius+1, depth)
}

// base adds the squares afresh for each window, as a running sum would carry the error of a large one.
func (r responseNorm) base(window []float32) float64 {
	var squares float32
	for _, value := range window {
		squares += value * value
	}
	return r.bias + r.alpha*float64(squares)
}

// gain returns base^-beta. The usual powers need only square roots.
func (r responseNorm) gain(base float64) float32 {
	switch r.beta {
	case 0.5:
		return float32(1 / math.Sqrt(base))
	case 0.75:
		return float32(1 / math.Sqrt(base*math.Sqrt(base)))
	}
	return float32(math.Pow(base, -r.beta))
}

func (r responseNorm) forward(c *op.Context, y []float32, offset int) {
	x := floats(c.Inputs[0])[offset:]
	for i := range y {
		c.Poll()
		first, end := r.window(i, len(y))
		y[i] = x[i] * r.gain(r.base(x[first:end]))
	}
}

func (r responseNorm) backward(c *op.Context, dx []float32, offset int) {
	dy, x, y := floats(c.Inputs[0])[offset:], floats(c.Inputs[1])[offset:], floats(c.Inputs[2])[offset:]
	clear(dx)
	for i := range dx {
		c.Poll()
		first, end := r.window(i, len(dx))
		base := r.base(x[first:end])
		dx[i] += dy[i] * r.gain(base)
		throughBase := dy[i] * y[i] * float32(-2*r.alpha*r.beta/base)
		for j := first; j < end; j++ {
			dx[j] += throughBase * x[j]
		}
	}
}

func inferResponseNorm(in *op.Inference) (err error) {
	in.Outputs[0].Shape, err = kernelutil.MergeShapes(tensor.OfRank(4), in.Inputs)
	return err
}

func floats(t *tensor.Tensor) []float32 { return tensor.MustData[float32](t) }
