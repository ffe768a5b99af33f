package nn

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const responseNormCost = 4

func responseNormOps() []op.Op {
	const attrs = " {depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, T: float16|bfloat16|float32 = float32}"
	return []op.Op{
		responseNormOp("LRN(input: T) -> (output: T)"+attrs, (*pixels).forward),
		responseNormOp("LRNGrad(input_grads: T, input_image: T, output_image: T) -> (output: T)"+attrs, (*pixels).backward),
	}
}

// responseNorm divides each channel of a pixel by (bias + alpha × s)^beta, where s is
// the sum of the squares of the channels within the radius.
type responseNorm struct {
	radius            int
	bias, alpha, beta float32
}

// pixels is a few pixels of an op's tensors, and room to work on them.
type pixels struct {
	*op.Context
	responseNorm
	depth, first int // the first element
	out          []float32
	base, gain   []float32
	padded       []float32 // has zeros between the pixels, as many as the radius
}

// responseNormOp returns an op that sets each pixel from the inputs' pixels at the same offset.
func responseNormOp(signature string, compute func(*pixels)) op.Op {
	factory := func(n *op.Node) (op.Kernel, error) {
		r := responseNorm{n.Int("depth_radius"), n.Float("bias"), n.Float("alpha"), n.Float("beta")}
		if r.radius < 0 || r.radius > math.MaxInt32 {
			return nil, errs.Invalid("depth_radius must be in [0, %d], but is %d", math.MaxInt32, r.radius)
		}
		return func(c *op.Context) error { return r.run(c, compute) }, nil
	}
	return op.Op{
		Signature: signature, Shape: inferResponseNorm,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{tensor.Float32: factory}), Cost: kernelutil.PerElement(responseNormCost),
		NodeCost: func(n *op.Node) kernelutil.CostFunc {
			radius := min(max(n.Int("depth_radius"), 0), math.MaxInt32)
			return func(inputs []*tensor.Tensor) int {
				window := min(radius, max(tensor.Ranked(inputs[0].Shape()...).Dim(-1), 0))
				return kernelutil.BoundedCost(float64(kernelutil.Linear(inputs)) * float64(responseNormCost+window))
			}
		},
	}
}

func (r responseNorm) run(c *op.Context, compute func(*pixels)) error {
	const blockSize = 2048
	shape := c.Inputs[0].Shape()
	for i, input := range c.Inputs {
		if input.Rank() != 4 || !input.Shape().Equal(shape) {
			return errs.Invalid("the inputs must have one shape, of rank 4, but input %d has shape %v", i, input.Shape())
		}
	}
	out, depth := op.Output[float32](c, 0, shape), shape[3]
	if len(out) == 0 {
		return nil
	}
	r.radius = min(r.radius, depth-1)
	count := max(blockSize/depth, 1)
	block, room := count*depth, 2*count*depth+count*(depth+r.radius)+r.radius
	scratch := kernelutil.TempSlice[float32](c, c.Threads.Threads()*room)
	kernelutil.Clear(c, scratch)
	return c.Each((len(out)+block-1)/block, func(worker, i int) {
		own, part := scratch[worker*room:][:room], out[i*block:min(i*block+block, len(out))]
		compute(&pixels{c, r, depth, i * block, part, own[:len(part)], own[block:][:len(part)], own[2*block:]})
	})
}

func (p *pixels) input(i int) []float32 {
	return tensor.MustData[float32](p.Inputs[i])[p.first:][:len(p.out)]
}

func apply(name string, z, x []float32, y ...float32) {
	if f := vector.Find(name, tensor.Float32); len(y) == 0 {
		vector.Unary(f, z, x)
	} else {
		vector.Binary(f, z, x, y)
	}
}

// sumWindows adds up each window afresh, as a running sum would carry the error of a large term.
func (p *pixels) sumWindows(terms []float32) {
	rows, stride, add := len(terms)/p.depth, p.depth+p.radius, vector.Find("Add", tensor.Float32)
	vector.CopyRows(p.padded[p.radius:], stride, terms, p.depth, rows, p.depth)
	sums := vector.Matrix(terms, p.depth, rows, p.depth)
	for shift := range 2*p.radius + 1 {
		if p.Poll(); shift != p.radius {
			_ = add.Call(&vector.Args{Z: sums, X: sums, Y: vector.Matrix(p.padded[shift:], stride, rows, p.depth), Rows: rows, Cols: p.depth})
		}
	}
}

// measure sets the base, and the gain, which is base^-beta. The usual powers need only square roots.
func (p *pixels) measure(x []float32) {
	apply("Square", p.base, x)
	p.sumWindows(p.base)
	apply("Mul", p.base, p.base, p.alpha)
	apply("Add", p.base, p.base, p.bias)
	switch p.beta {
	case 0.5:
		apply("Rsqrt", p.gain, p.base)
	case 0.75:
		apply("Rsqrt", p.out, p.base)
		apply("Sqrt", p.gain, p.out)
		apply("Mul", p.gain, p.gain, p.out...)
	default:
		apply("Pow", p.gain, p.base, -p.beta)
	}
}

func (p *pixels) forward() {
	p.measure(p.input(0))
	apply("Mul", p.out, p.input(0), p.gain...)
}

func (p *pixels) backward() {
	dy, x, y := p.input(0), p.input(1), p.input(2)
	p.measure(x)
	apply("Mul", p.out, dy, y...)
	apply("Div", p.out, p.out, p.base...)
	p.sumWindows(p.out)
	apply("Mul", p.out, p.out, -2*p.alpha*p.beta)
	apply("Mul", p.out, p.out, x...)
	apply("Mul", p.gain, p.gain, dy...)
	apply("Add", p.out, p.out, p.gain...)
}

func inferResponseNorm(in *op.Inference) (err error) {
	in.Outputs[0].Shape, err = kernelutil.MergeShapes(tensor.OfRank(4), in.Inputs)
	return err
}
