package conv

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func depthwiseOps() []op.Op {
	const attrs = " -> (output: T) {strides: list(int), " + paddingAttrs + ", " + formatAttr + ", " + dilationsAttr + "}"
	return []op.Op{{
		Signature: "DepthwiseConv2dNative(input: T, filter: T)" + attrs,
		Shape:     depthwiseShape,
		Kernel:    kernelutil.ByFloat(withoutEpilogue[float32](depthwise[float32]), withoutEpilogue[float64](depthwise[float64])),
		NodeCost:  filteringCost(shapeOf(0), shapeOf(1), depthwiseWork),
	}, {
		Signature: "DepthwiseConv2dNativeBackpropInput(input_sizes: int32, filter: T, out_backprop: T)" + attrs,
		Shape:     shapeFromSizes(0, 4),
		Kernel:    kernelutil.ByFloat(depthwiseInputGradient[float32], depthwiseInputGradient[float64]),
		NodeCost:  filteringCost(sizesIn(0), shapeOf(1), depthwiseWork),
	}, {
		Signature: "DepthwiseConv2dNativeBackpropFilter(input: T, filter_sizes: int32, out_backprop: T)" + attrs,
		Shape:     shapeFromSizes(1, 4),
		Kernel:    kernelutil.ByFloat(depthwiseFilterGradient[float32], depthwiseFilterGradient[float64]),
		NodeCost:  filteringCost(shapeOf(0), sizesIn(1), depthwiseWork),
	}}
}

func readDepthwise(n *op.Node) (*sliding, error) {
	s, err := readFilterSliding(n, codes.InvalidArgument)
	if err == nil && s.strides[1] != s.strides[2] {
		return nil, errs.Invalid("the strides of rows and columns must be equal, but are %d and %d", s.strides[1], s.strides[2])
	}
	return s, err
}

// depthwise checks the shapes of images and a filter, in which any size may be unknown.
// The multiplier is how many outputs each channel has.
func (s *sliding) depthwise(image, filter []int) (g geometry, multiplier int, err error) {
	if err = s.checkRank("the filter", filter); err != nil {
		return g, 0, err
	}
	if g, err = s.over(image, filter); err != nil {
		return g, 0, err
	}
	depth := filter[s.rank-2]
	if g.channels != depth && g.channels != tensor.Unknown && depth != tensor.Unknown {
		return g, 0, errs.Invalid("the input has %d channels, but the filter has %d", g.channels, depth)
	}
	g.channels = max(g.channels, depth)
	return g, filter[s.rank-1], nil
}

func depthwiseShape(in *op.Inference) error {
	return inferFiltered(in, 0, func(s *sliding, image, filter []int) ([]int, error) {
		g, multiplier, err := s.depthwise(image, filter)
		switch {
		case err != nil:
			return nil, err
		case g.channels == tensor.Unknown || multiplier == tensor.Unknown:
			return g.appendShape(nil, tensor.Unknown), nil
		}
		return g.appendShape(nil, g.channels*multiplier), nil
	})
}

// Depthwise returns the kernel of a float32 DepthwiseConv2dNative whose channels are last.
func Depthwise(n *op.Node) (gemm.Kernel, error) {
	_, kernel, err := depthwise[float32](n)
	return kernel, err
}

func depthwise[T kernelutil.Float](n *op.Node) (*sliding, gemm.Kernel, error) {
	s, err := readDepthwise(n)
	return s, func(c *op.Context, plan gemm.Planner) error {
		g, multiplier, err := s.depthwise(c.Inputs[0].Shape(), c.Inputs[1].Shape())
		if err != nil {
			return err
		}
		input, filter, output := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[1]), newImages[T](c, &g, g.channels*multiplier)
		return filterImages(c, g, tensor.MustData[T](output), input, filter, multiplier, plan.For(c, output, g.channels*multiplier))
	}, err
}

func filterImages[T gemm.Element](c *op.Context, g geometry, output, input, filter []T, multiplier int, epilogue *gemm.Epilogue) error {
	if g.channels *= multiplier; len(input) == 0 || len(filter) == 0 || len(output) == 0 {
		clear(output)
		gemm.FinishRows(epilogue, output, g.channels, 0, g.outputs())
		return nil
	}
	input, err := repeated(c, input, multiplier)
	if err != nil {
		return err
	}
	g.reserveTaps(c)
	return slide(c, g, gemm.Stencil[T]{Reduction: gemm.ByColumn, In: input, Out: output, Weights: filter, Epilogue: epilogue})
}

// repeated gives each channel once for each of its outputs.
func repeated[T gemm.Element](c *op.Context, input []T, multiplier int) ([]T, error) {
	if multiplier == 1 {
		return input, nil
	}
	copies := temp[T](c, len(input), multiplier)
	return copies, c.Parallel(len(input), multiplier, func(first, end int) {
		to := copies[first*multiplier : end*multiplier]
		for k := range multiplier {
			for i, value := range input[first:end] {
				to[i*multiplier+k] = value
			}
		}
	})
}
