package conv

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func convolutionOps() []op.Op {
	const attrs = " {strides: list(int), use_cudnn_on_gpu: bool = true, " + paddingAttrs + ", " + formatAttr + ", " + dilationsAttr + "}"
	return []op.Op{{
		Signature: "Conv2D(input: T, filter: T) -> (output: T)" + attrs,
		Shape:     convolutionShape,
		Kernel: kit.ByType("T", kit.Factories{
			tensor.Float32: convolve[float32], tensor.Float64: convolve[float64], tensor.Int32: convolve[int32],
		}),
		Cost: func(inputs []*tensor.Tensor) int {
			return kit.Linear(inputs) + gemm.Cost(inputs[0].DType(), filterMultiplications(inputs))
		},
	}, {
		Signature: "Conv2DBackpropFilter(input: T, filter_sizes: int32, out_backprop: T) -> (output: T)" + attrs,
		Shape:     filterGradientShape,
		Kernel:    kit.ByType("T", kit.Factories{tensor.Float32: filterGradient[float32], tensor.Float64: filterGradient[float64]}),
		Cost:      filterGradientCost,
	}}
}

// convolution is a filter placed on images. Their channels are split into groups,
// each of which has its own share of the filter's outputs.
type convolution struct {
	geometry
	depth   int // channels in a group
	filters int // output channels, of all groups
}

// convolution checks the shapes of images and a filter, in which any size may be unknown.
func (s *sliding) convolution(image, filter []int) (convolution, error) {
	if err := s.checkRank("the filter", filter); err != nil {
		return convolution{}, err
	}
	g, err := s.over(image, filter)
	v := convolution{geometry: g, depth: filter[s.rank-2], filters: filter[s.rank-1]}
	switch {
	case err != nil:
		return v, err
	case v.depth == 0 || v.taps() == 0 && v.filters > 0:
		return v, errs.Invalid("a filter of shape %v has no weights", tensor.Ranked(filter...))
	case v.depth == tensor.Unknown || v.channels <= 0:
	case v.channels%v.depth != 0:
		return v, errs.Invalid("the input's %d channels are not a multiple of the filter's %d", v.channels, v.depth)
	case v.filters != tensor.Unknown && v.filters%v.groups() != 0:
		return v, errs.Invalid("the filter's %d outputs can't be shared among %d groups", v.filters, v.groups())
	}
	return v, nil
}

func (v *convolution) groups() int { return v.channels / v.depth }

func convolutionShape(in *op.Inference) error {
	return inferFiltered(in, func(s *sliding, image, filter []int) ([]int, error) {
		v, err := s.convolution(image, filter)
		if err != nil {
			return nil, err
		}
		return v.appendShape(nil, v.filters), nil
	})
}

// inferFiltered is the shape function of an op on flat images and a filter.
func inferFiltered(in *op.Inference, outputShape func(s *sliding, image, filter []int) ([]int, error)) error {
	s, err := readSliding(in.Node, 4)
	if err != nil {
		return err
	}
	image, err := s.knownImage(in, 0)
	if err != nil {
		return err
	}
	filter, err := in.InputOfRank(1, s.rank)
	if err != nil {
		return err
	}
	dims, err := outputShape(s, image, filter.Dims)
	if err == nil {
		s.inferImage(in, dims)
	}
	return err
}

// filterMultiplications is an op's work if its strides are 1: a cost can't see the attributes.
func filterMultiplications(inputs []*tensor.Tensor) float64 {
	depth := tensor.Ranked(inputs[1].Shape()...).Dim(-2)
	return float64(inputs[0].Size()) * float64(inputs[1].Size()/max(depth, 1))
}

// convolve multiplies each group's patches by its columns of the filter.
func convolve[T kit.Real](n *op.Node) (op.Kernel, error) {
	s, err := readFilterSliding(n, 4, codes.Unimplemented)
	if err != nil {
		return nil, err
	}
	path, err := simd.Chosen()
	return inFormat[T](s, imageToImage(), func(c *op.Context) error {
		v, err := s.convolution(c.Inputs[0].Shape(), c.Inputs[1].Shape())
		if err != nil {
			return err
		}
		input, filter := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[1])
		output := newImages[T](c, &v.geometry, v.filters)
		return multiplyPatches(c, path, &v, input, false, filter, output)
	}), err
}

func newImages[T tensor.Element](c *op.Context, g *geometry, channels int) []T {
	var room [spatialAxes + 2]int
	return op.Output[T](c, 0, g.appendShape(room[:0], channels))
}

func filterGradientShape(in *op.Inference) error {
	shape, err := in.Inputs[1].AsShape().Merge(tensor.OfRank(4))
	in.Outputs[0].Shape = shape
	return err
}

func filterGradientCost(inputs []*tensor.Tensor) int {
	multiplications := float64(inputs[2].Size())
	if sizes := tensor.MustData[int32](inputs[1]); len(sizes) > 0 {
		for _, size := range sizes[:min(len(sizes)-1, spatialAxes+1)] {
			multiplications *= float64(max(size, 0))
		}
	}
	return kit.Linear(inputs) + gemm.Cost(inputs[0].DType(), multiplications)
}

// filterGradient multiplies the transpose of each group's patches by its channels of the output's gradient.
func filterGradient[T kit.Float](n *op.Node) (op.Kernel, error) {
	s, err := readFilterSliding(n, 4, codes.InvalidArgument)
	if err != nil {
		return nil, err
	}
	path, err := simd.Chosen()
	return inFormat[T](s, images{inputs: []int{0, 2}}, func(c *op.Context) error {
		if c.Inputs[1].Rank() != 1 {
			return errs.Invalid("filter_sizes must be a vector, but has shape %v", c.Inputs[1].Shape())
		}
		filter := tensor.Shape(kit.Ints(c.Inputs[1]))
		if err := filter.Check(); err != nil {
			return err
		}
		v, err := s.convolution(c.Inputs[0].Shape(), filter)
		if err != nil {
			return err
		}
		if err := v.checkOutput("out_backprop", c.Inputs[2], v.filters); err != nil {
			return err
		}
		input, gradient := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[2])
		return multiplyPatches(c, path, &v, input, true, gradient, op.Output[T](c, 0, filter))
	}), err
}

// checkOutput checks that a gradient's input has the shape of the forward op's output.
func (g *geometry) checkOutput(what string, t *tensor.Tensor, channels int) error {
	var room [spatialAxes + 2]int
	if want := g.appendShape(room[:0], channels); !t.Shape().Equal(want) {
		return errs.Invalid("%s must have shape %s, but has %v (with the channels last)", what, want.String(), t.Shape())
	}
	return nil
}
