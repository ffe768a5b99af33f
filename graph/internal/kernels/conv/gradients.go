package conv

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func gradientOps() []op.Op {
	ofFilter := kernelutil.ByFloat(filterGradient[float32], filterGradient[float64])
	ofInput := kernelutil.ByType("T", kernelutil.Factories{
		tensor.Float32: inputGradient[float32], tensor.Float64: inputGradient[float64], tensor.Int32: inputGradient[int32],
	})
	filterCost, inputCost := filteringCost(shapeOf(0), sizesIn(1), convolutionWork), filteringCost(sizesIn(0), shapeOf(1), convolutionWork)
	return []op.Op{{
		Signature: "Conv2DBackpropFilter(input: T, filter_sizes: int32, out_backprop: T) -> (output: T) {" + conv2DAttrs + "}",
		Shape:     shapeFromSizes(1, 4), Kernel: ofFilter, NodeCost: filterCost,
	}, {
		Signature: "Conv3DBackpropFilterV2(input: T, filter_sizes: int32, out_backprop: T) -> (output: T) {" + conv3DAttrs + "}",
		Shape:     shapeFromSizes(1, 5), Kernel: ofFilter, NodeCost: filterCost,
	}, {
		Signature: "Conv2DBackpropInput(input_sizes: int32, filter: T, out_backprop: T) -> (output: T) {" + conv2DAttrs + "}",
		Shape:     inputGradientShape, Kernel: ofInput, NodeCost: inputCost,
	}, {
		Signature: "Conv3DBackpropInputV2(input_sizes: Tshape, filter: T, out_backprop: T) -> (output: T) " +
			"{" + conv3DAttrs + ", Tshape: int32|int64 = int32}",
		Shape: shapeFromSizes(0, 5), Kernel: ofInput, NodeCost: inputCost,
	}}
}

// shapeFromSizes is the shape function of an op that is told its output's shape by an input.
func shapeFromSizes(input, rank int) op.ShapeFunc {
	return func(in *op.Inference) error {
		shape, err := in.Inputs[input].AsShape().Merge(tensor.OfRank(rank))
		in.Outputs[0].Shape = shape
		return err
	}
}

// readShape returns the shape of images or a filter that an input holds. The error calls it what.
func (s *sliding) readShape(what string, sizes *tensor.Tensor) (tensor.Shape, error) {
	if err := kernelutil.CheckRank(sizes, 1, what); err != nil {
		return nil, err
	}
	shape := tensor.Shape(kernelutil.Ints(sizes))
	if err := shape.Check(); err != nil {
		return nil, err
	}
	return shape, s.checkRank("the tensor that "+what+" describes", shape)
}

// checkOutput checks that a gradient's input has the shape of the forward op's output.
func (g *geometry) checkOutput(what string, t *tensor.Tensor, channels int) error {
	var room [spatialAxes + 2]int
	if want := g.appendShape(room[:0], channels); !t.Shape().Equal(want) {
		return errs.Invalid("%s must have shape %s, but has %v (with the channels last)", what, want.String(), t.Shape())
	}
	return nil
}

// forwardConvolution returns the convolution whose output has a gradient.
func (s *sliding) forwardConvolution(gradient *tensor.Tensor, image, filter []int) (convolution, error) {
	v, err := s.convolution(image, filter)
	if err != nil {
		return v, err
	}
	return v, v.checkOutput("out_backprop", gradient, v.filters)
}

// filterGradient multiplies the transpose of each group's patches by its channels of the output's gradient.
func filterGradient[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	s, err := readFilterSliding(n, codes.InvalidArgument)
	if err != nil {
		return nil, err
	}
	path, err := simd.Chosen()
	return inFormat[T](s, images{inputs: []int{0, 2}}, func(c *op.Context) error {
		filter, err := s.readShape("filter_sizes", c.Inputs[1])
		if err != nil {
			return err
		}
		v, err := s.forwardConvolution(c.Inputs[2], c.Inputs[0].Shape(), filter)
		if err != nil {
			return err
		}
		input, gradient := tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](c.Inputs[2])
		return patchProduct[T]{path: path, input: input, transposed: true, right: gradient, result: op.Output[T](c, 0, filter)}.multiply(c, &v)
	}), err
}

// inputGradientShape allows for input_sizes that are only the height and the width.
func inputGradientShape(in *op.Inference) error {
	return inferFiltered(in, 2, func(s *sliding, gradient, filter []int) ([]int, error) {
		sizes := in.Inputs[0].AsShape()
		if len(sizes.Dims) == 2 {
			return []int{gradient[0], sizes.Dims[0], sizes.Dims[1], filter[2]}, nil
		}
		sizes, err := sizes.Merge(tensor.OfRank(s.rank))
		if err != nil {
			return nil, err
		}
		image := s.toChannelsLast(sizes.Dims)
		image[0] = max(image[0], gradient[0])
		return image, nil
	})
}

// inputShape returns the shape of the images whose gradient is wanted, with the channels last.
func (s *sliding) inputShape(sizes, filter, gradient *tensor.Tensor) (tensor.Shape, error) {
	if sizes.Shape().Equal(tensor.Shape{2}) && filter.Rank() == 4 && gradient.Rank() == 4 {
		sides := kernelutil.Ints(sizes)
		shape := tensor.Shape{gradient.Shape()[0], sides[0], sides[1], filter.Shape()[2]}
		return shape, shape.Check()
	}
	shape, err := s.readShape("input_sizes", sizes)
	if err != nil {
		return nil, err
	}
	return s.toChannelsLast(shape), nil
}

// inputGradient convolves the output's gradient once for each [phase].
func inputGradient[T gemm.Element](n *op.Node) (op.Kernel, error) {
	s, err := readFilterSliding(n, codes.InvalidArgument)
	if err != nil {
		return nil, err
	}
	path, err := simd.Chosen()
	unread := n.Bool(gemm.Unread)
	return inFormat[T](s, images{inputs: []int{2}, output: true}, func(c *op.Context) error {
		image, err := s.inputShape(c.Inputs[0], c.Inputs[1], c.Inputs[2])
		if err != nil {
			return err
		}
		v, err := s.forwardConvolution(c.Inputs[2], image, c.Inputs[1].Shape())
		if err != nil {
			return err
		}
		filter, gradient, output := tensor.MustData[T](c.Inputs[1]), tensor.MustData[T](c.Inputs[2]), op.Output[T](c, 0, image)
		if unread || len(gradient) == 0 || len(output) == 0 {
			clear(output)
			return nil
		}
		transposed := temp[T](c, len(filter))
		return byPhases(c, &v.geometry, output, func(p *phase, result []T) error {
			back := convolution{geometry: p.geometry, depth: v.filters / v.groups(), filters: v.channels}
			back.channels = v.filters
			transposeFilter(c, &v, transposed, filter, p.sources)
			return patchProduct[T]{path: path, input: gradient, right: transposed, result: result}.multiply(c, &back)
		})
	}), err
}

// transposeFilter makes a filter of some taps of another, with the inputs and outputs of each group exchanged.
func transposeFilter[T any](c *op.Context, v *convolution, transposed, filter []T, taps []int) {
	weights, each := v.depth*v.filters, v.filters/v.groups()
	for i, tap := range taps {
		from, to := filter[tap*weights:][:weights], transposed[i*weights:][:weights]
		for group := range v.groups() {
			for first, end := range c.Chunks(v.depth, min(each, op.ChunkCost/64)) {
				vector.Transpose(to[group*v.depth+first:], v.channels, from[first*v.filters+group*each:], v.filters, end-first, each)
			}
		}
	}
}
