package conv

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// A phase is the input pixels that are a whole number of strides apart. The same taps
// fall on all of them, so their gradient is a convolution of the output's gradient with
// those taps in reverse, at a stride of 1. No work goes on zeros between the strides,
// and no two threads add to one pixel.
type phase struct {
	geometry                  // of that convolution, but for its channels
	start    [spatialAxes]int // the first input pixel
	sources  []int            // for each of its taps, that of the filter
}

// axisPhase is a phase along one axis.
type axisPhase struct {
	axis
	start            int
	lastTap, tapStep int
}

// phases returns those that any tap falls on.
func (a *axis) phases() []axisPhase {
	var phases []axisPhase
	common := gcd(a.stride, a.dilation)
	step := a.stride / common
	for first := range min(step, a.taps) {
		start := ((first*a.dilation-a.before)%a.stride + a.stride) % a.stride
		if start >= a.in {
			continue
		}
		taps := ceilDiv(a.taps-first, step)
		last := first + (taps-1)*step
		phases = append(phases, axisPhase{start: start, lastTap: last, tapStep: step, axis: axis{
			in: a.out, out: ceilDiv(a.in-start, a.stride), taps: taps, stride: 1,
			dilation: a.dilation / common, before: (last*a.dilation - a.before - start) / a.stride,
		}})
	}
	return phases
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (g *geometry) phases(c *op.Context) []phase {
	phases := []phase{{geometry: *g, sources: []int{0}}}
	for i, a := range g.axes {
		var finer []phase
		for _, along := range a.phases() {
			for _, p := range phases {
				c.Poll()
				sources := make([]int, 0, len(p.sources)*along.taps)
				for _, outer := range p.sources {
					for tap := range along.taps {
						sources = append(sources, outer*a.taps+along.lastTap-tap*along.tapStep)
					}
				}
				p.axes[i], p.start[i], p.sources = along.axis, along.start, sources
				finer = append(finer, p)
			}
		}
		phases = finer
	}
	return phases
}

// byPhases fills the gradient of g's input with what compute gives for each phase.
func byPhases[T kernelutil.Real](c *op.Context, g *geometry, output []T, compute func(p *phase, result []T) error) error {
	const phaseBytes = 512 // with its share of a list that grows by copying
	if g.taps() > usualTaps {
		count := 1
		for _, a := range g.axes {
			count *= min(a.taps, a.stride)
		}
		c.Reserve(count*phaseBytes+g.taps()*int(unsafe.Sizeof(count)), 1)
	}
	phases, covered, largest := g.phases(c), 0, 0
	for _, p := range phases {
		size := p.outputs() * g.channels
		covered, largest = covered+size, max(largest, size)
	}
	if largest == len(output) {
		return compute(&phases[0], output)
	}
	if covered < len(output) {
		clear(output)
	}
	scratch := temp[T](c, largest)
	for i := range phases {
		result := scratch[:phases[i].outputs()*g.channels]
		if err := compute(&phases[i], result); err != nil {
			return err
		}
		if err := interleave(c, *g, &phases[i], output, result); err != nil {
			return err
		}
	}
	return nil
}

// interleave copies a phase's pixels to their places in the input.
func interleave[T any](c *op.Context, g geometry, p *phase, input, pixels []T) error {
	z, y, x := g.axes[planes], g.axes[rows], g.axes[cols]
	depth, height, width := p.axes[planes].out, p.axes[rows].out, p.axes[cols].out
	return inEqualParts(c, g.images*depth*height, width*(1+g.channels/memorySpeed), func(first, end int) {
		for line := first; line < end; line++ {
			plane, row := line/height/depth*z.in+p.start[planes]+line/height%depth*z.stride, p.start[rows]+line%height*y.stride
			to := input[((plane*y.in+row)*x.in+p.start[cols])*g.channels:]
			vector.CopyRows(to, x.stride*g.channels, pixels[line*width*g.channels:], g.channels, width, g.channels)
		}
	})
}

func temp[T tensor.Element](c *op.Context, dims ...int) []T {
	return tensor.MustData[T](c.Temp(tensor.DTypeOf[T](), dims))
}
