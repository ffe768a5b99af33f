package random

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// gammaCost is about how many nanoseconds an element takes.
const gammaCost = 120

func gammaOps() []op.Op {
	gamma := floats(gammaCost, gammas, gammas)
	return []op.Op{
		gamma.op("StatelessRandomGammaV2(shape: T, seed: Tseed, alpha: dtype) -> (output: dtype) {T: int32|int64, "+seedType+"}", fromSeed),
		gamma.op("StatelessRandomGammaV3(shape: shape_dtype, "+keyInputs+", alpha: dtype) -> (output: dtype) "+
			"{shape_dtype: int32|int64 = int32}", fromKey),
	}
}

// gammas draws for the alphas in the last input, which span the output's last axes.
// Each element has blocks of its own, and those of one alpha lie together.
func gammas(c *op.Context, start philox, out *tensor.Tensor) error {
	alphas := c.Inputs[len(c.Inputs)-1]
	if leading := out.Rank() - alphas.Rank(); leading < 0 || !out.Shape()[leading:].Equal(alphas.Shape()) {
		return errs.Invalid("shape %v must end with alpha's, which is %v", out.Shape(), alphas.Shape())
	}
	switch alphas.DType() {
	case tensor.Float64:
		return fillGammas(c, start, tensor.MustData[float64](out), tensor.MustData[float64](alphas))
	case tensor.Float32:
		return fillGammas(c, start, tensor.MustData[float32](out), tensor.MustData[float32](alphas))
	}
	wide := kernelutil.TempSlice[float32](c, alphas.Size())
	kernelutil.WidenAll(c, wide, alphas)
	return fillGammas(c, start, tensor.MustData[float32](out), wide)
}

func fillGammas[T kernelutil.Float](c *op.Context, start philox, out, alphas []T) error {
	each := len(out) / len(alphas)
	return c.Parallel(len(out), gammaCost, func(first, end int) {
		for i := first; i < end; i++ {
			which, draw := i%len(alphas), i/len(alphas)
			out[i] = T(drawGamma(start.skipped(uint64((which*each+draw)*reservedBlocks)), float64(alphas[which])))
		}
	})
}

// drawGamma is the method of Marsaglia and Tsang, "A simple method for generating gamma variables".
func drawGamma(p philox, alpha float64) float64 {
	normals, uniforms := pairReader{normal: true}, pairReader{}
	if alpha == 1 {
		return -math.Log1p(-uniforms.next(&p))
	}
	d := alpha - 1.0/3
	if alpha < 1 { // The method needs a larger alpha, whose draw is then scaled down.
		d++
	}
	for spread := 1 / math.Sqrt(9*d); ; {
		x := normals.next(&p)
		root := 1 + spread*x
		if root <= 0 {
			continue
		}
		v, u := root*root*root, uniforms.next(&p)
		if accepted := u < 1-0.0331*x*x*x*x || math.Log(u) < x*x/2+d*(1-v+math.Log(v)); !accepted {
			continue
		}
		if alpha < 1 {
			v *= math.Pow(uniforms.next(&p), 1/alpha)
		}
		return d * v
	}
}

// pairReader hands out the two uniform or normal numbers that a block makes, the second first.
type pairReader struct {
	normal, hasSpare bool
	spare            float64
}

func (r *pairReader) next(p *philox) float64 {
	if r.hasSpare = !r.hasSpare; !r.hasSpare {
		return r.spare
	}
	words := p.next()
	first, second := unitDouble(words[0], words[1]), unitDouble(words[2], words[3])
	if r.normal {
		radius := math.Sqrt(-2 * math.Log(max(first, leastUniform)))
		sin, cos := math.Sincos(2 * math.Pi * second)
		first, second = sin*radius, cos*radius
	}
	r.spare = first
	return second
}
