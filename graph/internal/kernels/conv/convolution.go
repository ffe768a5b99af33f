package conv

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func convolutionOps() []op.Op {
	return kernelutil.Versions(op.Op{Shape: convolutionShape, Kernel: convolutionKernel(), NodeCost: filteringCost(shapeOf(0), shapeOf(1), convolutionWork)},
		"Conv2D(input: T, filter: T) -> (output: T) {"+conv2DAttrs+"}",
		"Conv3D(input: T, filter: T) -> (output: T) {"+conv3DAttrs+"}")
}

func convolutionKernel() kernelutil.Factory {
	return kernelutil.ByType("T", kernelutil.Factories{
		tensor.Float32: withoutEpilogue[float32](convolve[float32]), tensor.Float64: withoutEpilogue[float64](convolve[float64]),
		tensor.Int32: withoutEpilogue[int32](convolve[int32]),
	})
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
	return inferFiltered(in, 0, func(s *sliding, image, filter []int) ([]int, error) {
		v, err := s.convolution(image, filter)
		if err != nil {
			return nil, err
		}
		return v.appendShape(nil, v.filters), nil
	})
}

// inferFiltered is the shape function of an op on images, and a filter that is its second input.
func inferFiltered(in *op.Inference, imagesAt int, outputShape func(s *sliding, image, filter []int) ([]int, error)) error {
	s, err := readSliding(in.Node)
	if err != nil {
		return err
	}
	image, err := s.knownImage(in, imagesAt)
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

// withoutEpilogue returns the factory of an op that only filters its images, in any format.
func withoutEpilogue[T tensor.Element](prepare func(*op.Node) (*sliding, gemm.Kernel, error)) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		s, kernel, err := prepare(n)
		if err != nil {
			return nil, err
		}
		return inFormat[T](s, imageToImage(), kernel.Plain()), nil
	}
}

// Convolution returns the kernel of a float32 Conv2D or Conv3D whose channels are last.
func Convolution(n *op.Node) (gemm.Kernel, error) {
	_, kernel, err := convolve[float32](n)
	return kernel, err
}

// convolve multiplies each group's patches by its columns of the filter.
func convolve[T gemm.Element](n *op.Node) (*sliding, gemm.Kernel, error) {
	s, err := readFilterSliding(n, codes.Unimplemented)
	if err != nil {
		return nil, nil, err
	}
	path, err := simd.Chosen()
	cache := new(gemm.Cache)
	return s, func(c *op.Context, plan gemm.Planner) error {
		input, filter := c.Inputs[0], c.Inputs[1]
		v, err := s.convolution(input.Shape(), filter.Shape())
		if err != nil {
			return err
		}
		output := newImages[T](c, &v.geometry, v.filters)
		return patchProduct[T]{
			path: path, input: tensor.MustData[T](input), right: tensor.MustData[T](filter), result: tensor.MustData[T](output),
			epilogue: plan.For(c, output, v.filters), cache: cache, weights: filter,
		}.multiply(c, &v)
	}, err
}

func newImages[T tensor.Element](c *op.Context, g *geometry, channels int) *tensor.Tensor {
	var room [spatialAxes + 2]int
	return c.NewOutput(0, tensor.DTypeOf[T](), g.appendShape(room[:0], channels))
}
