package conv

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// grid is a tensor of rank 4 for the plain loops that the kernels are compared with.
type grid struct{ *tensor.Tensor }

func zeros(dims ...int) grid {
	return grid{tensor.Of(make([]float32, tensor.Shape(dims).Size()), dims...)}
}

func (g grid) at(i, j, k, l int) *float32 {
	s := g.Shape()
	return &tensor.MustData[float32](g.Tensor)[((i*s[1]+j)*s[2]+k)*s[3]+l]
}

func (g grid) each(visit func(i, j, k, l int)) {
	s := g.Shape()
	for n := range g.Size() {
		visit(n/(s[1]*s[2]*s[3]), n/(s[2]*s[3])%s[1], n/s[3]%s[2], n%s[3])
	}
}

func intVector(values ...int) *tensor.Tensor {
	narrow := make([]int32, len(values))
	for i, value := range values {
		narrow[i] = int32(value)
	}
	return tensor.Of(narrow)
}

func sizesOf(t *tensor.Tensor) *tensor.Tensor { return intVector(t.Shape()...) }

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// trial is a random window on random images.
type trial struct {
	random                                  *rand.Rand
	images                                  int
	in, out, size, stride, dilation, before [2]int
	after                                   [2]int
	padding, format                         string
}

func newTrial(random *rand.Rand, maxDilation int, paddings ...string) trial {
	r := trial{
		random: random, images: 1 + random.IntN(3),
		padding: paddings[random.IntN(len(paddings))], format: []string{"NHWC", "NCHW"}[random.IntN(2)],
	}
	pointwise := random.IntN(8) == 0
	for i := range 2 {
		r.size[i], r.stride[i], r.dilation[i] = 1+random.IntN(4), 1+random.IntN(3), 1+random.IntN(maxDilation)
		if pointwise {
			r.size[i], r.stride[i] = 1, 1
		}
	}
	if random.IntN(2) == 0 {
		r.stride[1] = r.stride[0]
	}
	for i := range 2 {
		reach := (r.size[i]-1)*r.dilation[i] + 1
		if r.padding == "EXPLICIT" { // Only a convolution's windows may lie wholly on padding.
			r.before[i], r.after[i] = random.IntN(r.size[i]*maxDilation), random.IntN(r.size[i]*maxDilation)
		}
		if r.in[i] = 1 + random.IntN(13); i == 1 && r.in[0] < 5 && random.IntN(2) == 0 { // Long rows are cut into segments.
			r.in[i] = 30 + random.IntN(120)
		}
		if r.padding == "SAME" {
			r.out[i] = (r.in[i]-1)/r.stride[i] + 1
			r.before[i] = max(0, (r.out[i]-1)*r.stride[i]+reach-r.in[i]) / 2
		} else {
			r.in[i] = max(r.in[i], reach)
			r.out[i] = (r.in[i]+r.before[i]+r.after[i]-reach)/r.stride[i] + 1
		}
	}
	return r
}

// filled has small integers, which are summed exactly and often tie.
func (r trial) filled(dims ...int) grid {
	g := zeros(dims...)
	g.each(func(i, j, k, l int) { *g.at(i, j, k, l) = float32(r.random.IntN(9) - 4) })
	return g
}

func (r trial) input(channels int) grid  { return r.filled(r.images, r.in[0], r.in[1], channels) }
func (r trial) output(channels int) grid { return zeros(r.images, r.out[0], r.out[1], channels) }

func (r trial) attrs(more ...any) op.Attrs {
	attrs := op.With(append(more, "padding", r.padding, "data_format", r.format, "strides", r.list(r.stride))...)
	if r.padding == "EXPLICIT" {
		pads := []int{0, 0, r.before[0], r.after[0], r.before[1], r.after[1], 0, 0}
		if r.format == "NCHW" {
			pads = append([]int{0, 0}, pads[:6]...)
		}
		attrs["explicit_paddings"] = op.Attr(pads)
	}
	return attrs
}

func (r trial) list(spatial [2]int) []int {
	if r.format == "NCHW" {
		return []int{1, 1, spatial[0], spatial[1]}
	}
	return []int{1, spatial[0], spatial[1], 1}
}

func (r trial) formatted(g grid) *tensor.Tensor {
	if r.format == "NHWC" {
		return g.Tensor
	}
	s := g.Shape()
	moved := zeros(s[0], s[3], s[1], s[2])
	g.each(func(n, y, x, c int) { *moved.at(n, c, y, x) = *g.at(n, y, x, c) })
	return moved.Tensor
}

// eachTap visits the places of an output pixel's window that are on the image.
func (r trial) eachTap(row, col int, visit func(i, j, y, x int)) {
	for i := range r.size[0] {
		for j := range r.size[1] {
			y, x := row*r.stride[0]+i*r.dilation[0]-r.before[0], col*r.stride[1]+j*r.dilation[1]-r.before[1]
			if y >= 0 && y < r.in[0] && x >= 0 && x < r.in[1] {
				visit(i, j, y, x)
			}
		}
	}
}

func TestConvolutionsAgreeWithPlainLoops(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), newRandom()
	for range 120 {
		r := newTrial(random, 1+random.IntN(3), "SAME", "VALID", "EXPLICIT")
		groups, depth, each := 1+random.IntN(2)*random.IntN(3), 1+random.IntN(1<<random.IntN(7)), 1+random.IntN(1<<random.IntN(6))
		input, filter := r.input(groups*depth), r.filled(r.size[0], r.size[1], depth, groups*each)
		output, filterGradient, inputGradient := r.output(groups*each), zeros(filter.Shape()...), zeros(input.Shape()...)
		gradient := r.filled(output.Shape()...)
		output.each(func(n, row, col, f int) {
			r.eachTap(row, col, func(i, j, y, x int) {
				for c := range depth {
					value := *input.at(n, y, x, f/each*depth+c)
					*output.at(n, row, col, f) += value * *filter.at(i, j, c, f)
					*filterGradient.at(i, j, c, f) += value * *gradient.at(n, row, col, f)
					*inputGradient.at(n, y, x, f/each*depth+c) += *filter.at(i, j, c, f) * *gradient.at(n, row, col, f)
				}
			})
		})
		attrs := r.attrs("dilations", r.list(r.dilation))
		d.Gives(r.formatted(output), "Conv2D", attrs, r.formatted(input), filter.Tensor)
		x, dy := r.formatted(input), r.formatted(gradient)
		d.Gives(filterGradient.Tensor, "Conv2DBackpropFilter", attrs, x, sizesOf(filter.Tensor), dy)
		d.Gives(r.formatted(inputGradient), "Conv2DBackpropInput", attrs, sizesOf(x), filter.Tensor, dy)
	}
}

func TestDepthwiseAgreesWithPlainLoops(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), newRandom()
	for range 150 {
		r := newTrial(random, 1+random.IntN(3), "SAME", "VALID", "EXPLICIT")
		if r.stride[0] != r.stride[1] {
			continue
		}
		channels, multiplier := 1+random.IntN(40), 1+random.IntN(2)*random.IntN(3)
		input, filter, output := r.input(channels), r.filled(r.size[0], r.size[1], channels, multiplier), r.output(channels*multiplier)
		gradient, filterGradient, inputGradient := r.filled(output.Shape()...), zeros(filter.Shape()...), zeros(input.Shape()...)
		output.each(func(n, row, col, f int) {
			r.eachTap(row, col, func(i, j, y, x int) {
				c, m := f/multiplier, f%multiplier
				*output.at(n, row, col, f) += *input.at(n, y, x, c) * *filter.at(i, j, c, m)
				*filterGradient.at(i, j, c, m) += *input.at(n, y, x, c) * *gradient.at(n, row, col, f)
				*inputGradient.at(n, y, x, c) += *filter.at(i, j, c, m) * *gradient.at(n, row, col, f)
			})
		})
		attrs, x, dy := r.attrs("dilations", r.list(r.dilation)), r.formatted(input), r.formatted(gradient)
		d.Gives(r.formatted(output), "DepthwiseConv2dNative", attrs, x, filter.Tensor)
		d.Gives(filterGradient.Tensor, "DepthwiseConv2dNativeBackpropFilter", attrs, x, sizesOf(filter.Tensor), dy)
		d.Gives(r.formatted(inputGradient), "DepthwiseConv2dNativeBackpropInput", attrs, sizesOf(x), filter.Tensor, dy)
	}
}

func TestPoolsAgreeWithPlainLoops(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), newRandom()
	for range 100 {
		r, channels := newTrial(random, 1, "SAME", "VALID", "EXPLICIT"), 1+random.IntN(40)
		input, maxima, means := r.input(channels), r.output(channels), r.output(channels)
		gradient, routed, shared := r.filled(maxima.Shape()...), zeros(input.Shape()...), zeros(input.Shape()...)
		maxima.each(func(n, row, col, c int) {
			var sum, count float32
			var winner *float32
			largest := float32(math.Inf(-1))
			r.eachTap(row, col, func(_, _, y, x int) {
				value := *input.at(n, y, x, c)
				if sum, count = sum+value, count+1; value > largest {
					largest, winner = value, routed.at(n, y, x, c)
				}
			})
			*maxima.at(n, row, col, c), *means.at(n, row, col, c) = largest, sum/count
			*winner += *gradient.at(n, row, col, c)
			r.eachTap(row, col, func(_, _, y, x int) { *shared.at(n, y, x, c) += *gradient.at(n, row, col, c) / count })
		})
		attrs, x := r.attrs("ksize", r.list(r.size)), r.formatted(input)
		d.Gives(r.formatted(maxima), "MaxPool", attrs, x)
		d.Gives(r.formatted(routed), "MaxPoolGrad", attrs, x, r.formatted(maxima), r.formatted(gradient))
		if r.padding != "EXPLICIT" {
			d.Gives(r.formatted(means), "AvgPool", attrs, x)
			d.Gives(r.formatted(shared), "AvgPoolGrad", attrs, sizesOf(x), r.formatted(gradient))
			size, strides := intVector(r.list(r.size)...), intVector(r.list(r.stride)...)
			attrs = op.With("padding", r.padding, "data_format", r.format)
			d.Gives(r.formatted(maxima), "MaxPoolV2", attrs, x, size, strides)
			d.Gives(r.formatted(routed), "MaxPoolGradV2", attrs, x, r.formatted(maxima), r.formatted(gradient), size, strides)
		}
	}
}
