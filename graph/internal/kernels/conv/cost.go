package conv

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// These are the ops' NodeCosts. A call that the kernel will refuse costs next to nothing.

// About so many elements are read or written in a nanosecond.
const memorySpeed = 4

func withInputs(inputs []*tensor.Tensor, nanoseconds float64) int {
	return kernelutil.Linear(inputs)/memorySpeed + kernelutil.BoundedCost(nanoseconds)
}

// operand tells where an op has the shape of its images or its filter: an input has that shape, or holds its sizes.
type operand struct {
	input   int
	isSizes bool
}

func shapeOf(input int) operand { return operand{input: input} }
func sizesIn(input int) operand { return operand{input: input, isSizes: true} }

func (o operand) dims(inputs []*tensor.Tensor) []int {
	if t := inputs[o.input]; !o.isSizes || t.Size() > spatialAxes+2 {
		return t.Shape()
	}
	return kernelutil.Ints(inputs[o.input])
}

// imageDims returns the shape of the images with the channels last, or nil if it has another rank.
func (s *sliding) imageDims(dims []int) []int {
	if len(dims) != s.rank {
		return nil
	}
	return s.toChannelsLast(dims)
}

// visits returns about how many pixels the windows read between them.
func (g *geometry) visits() float64 {
	visits := float64(max(g.images, 0))
	for _, a := range g.axes {
		visits *= float64(max(a.out, 0)) * float64(max(min(a.taps, a.in), 1))
	}
	return visits
}

// pixels returns how many pixels the input and the output have. Their shapes need not have been checked.
func (g *geometry) pixels() (in, out float64) {
	in, out = float64(max(g.images, 0)), float64(max(g.images, 0))
	for _, a := range g.axes {
		in, out = in*float64(max(a.in, 0)), out*float64(max(a.out, 0))
	}
	return in, out
}

// filteringCost returns the NodeCost of an op that places a filter on images, or of one of its gradients.
func filteringCost(image, filter operand, work func(s *sliding, dtype tensor.DType, image, filter []int) float64) func(*op.Node) kernelutil.CostFunc {
	return func(n *op.Node) kernelutil.CostFunc {
		s, err := readSliding(n)
		if err != nil {
			return nil
		}
		dtype := n.Type("T")
		return func(inputs []*tensor.Tensor) int {
			imageDims, filterDims := image.dims(inputs), filter.dims(inputs)
			if image.isSizes && len(imageDims) == 2 {
				imageDims, _ = s.inputShape(inputs[0], inputs[1], inputs[2])
			} else {
				imageDims = s.imageDims(imageDims)
			}
			return withInputs(inputs, work(s, dtype, imageDims, filterDims))
		}
	}
}

func convolutionWork(s *sliding, dtype tensor.DType, image, filter []int) float64 {
	const lanes = 8 // Fewer filters take as long.
	v, err := s.convolution(image, filter)
	if err != nil {
		return 0
	}
	in, out := v.pixels()
	multiplications := out * float64(max(v.depth, 0)) * float64(max(v.filters, lanes*v.groups(), 0))
	for _, a := range v.axes {
		multiplications *= float64(max(a.taps, 0))
	}
	return float64(gemm.Cost(dtype, multiplications)) + (in*float64(max(v.channels, 0))+out*float64(max(v.filters, 0)))/memorySpeed
}

// depthwiseWork is for the op and its gradients.
func depthwiseWork(s *sliding, _ tensor.DType, image, filter []int) float64 {
	g, multiplier, err := s.depthwise(image, filter)
	if err != nil {
		return 0
	}
	g.channels *= multiplier
	return g.work(true)
}

// work is that of visiting every tap of every window, in vectors or not.
func (g *geometry) work(isStencil bool) float64 {
	speed, channels := 1, float64(max(g.channels, 0))
	if path, _ := simd.Chosen(); isStencil {
		speed = stencilSpeed(path)
	}
	in, _ := g.pixels()
	return g.visits()*(1+channels/float64(speed)) + in*channels/memorySpeed
}

func genericCost(n *op.Node) kernelutil.CostFunc {
	g, err := readGeneric(n)
	if err != nil {
		return nil
	}
	s, err := readSliding(g.plain)
	if err != nil {
		return nil
	}
	return func(inputs []*tensor.Tensor) int {
		shape := inputs[0].Shape()
		if len(shape) < g.batchAxes {
			return 0
		}
		image := s.imageDims(slices.Concat([]int{shape[:g.batchAxes].Size()}, shape[g.batchAxes:]))
		return withInputs(inputs, convolutionWork(s, inputs[0].DType(), image, inputs[1].Shape()))
	}
}

// poolCost returns the NodeCost of a pool or its gradient. Some are stencils for float32.
func poolCost(image operand, hasStencil bool) func(*op.Node) kernelutil.CostFunc {
	return func(n *op.Node) kernelutil.CostFunc {
		p, err := readPooling(n, true)
		if err != nil {
			return nil
		}
		isStencil := hasStencil && n.Type("T") == tensor.Float32
		return func(inputs []*tensor.Tensor) int {
			var room [spatialAxes + 2]int
			g, _, err := p.place(room[:0], p.imageDims(image.dims(inputs)))
			if err != nil {
				return 0
			}
			return withInputs(inputs, g.work(isStencil))
		}
	}
}

// poolV2Cost is for the ops of [windowFromInputs].
func poolV2Cost(n *op.Node) kernelutil.CostFunc {
	return func(inputs []*tensor.Tensor) int {
		if cost := poolCost(shapeOf(0), true)(withWindow(n, inputs)); cost != nil {
			return cost(inputs)
		}
		return 0
	}
}

func patchesCost(n *op.Node) kernelutil.CostFunc {
	s, window, err := readPatching(n)
	if err != nil {
		return nil
	}
	return func(inputs []*tensor.Tensor) int {
		g, err := s.over(inputs[0].Shape(), window)
		if err != nil {
			return 0
		}
		_, out := g.pixels()
		return withInputs(inputs, out*float64(g.taps())*float64(g.channels))
	}
}
