package arith

import (
	"fmt"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func biases() []*entry {
	const args, format = "(value: T, bias: T) -> (output: T)", " {data_format: NHWC|NCHW = NHWC}"
	return []*entry{
		{signature: "BiasAdd" + args + format, types: numbers, shape: inferBiasAdd, cost: kernelutil.Linear, compute: addBias},
		{signature: "BiasAddV1" + args, types: numbers, shape: inferBiasAdd, cost: kernelutil.Linear, compute: addBias},
		{signature: "BiasAddGrad(out_backprop: T) -> (output: T)" + format, types: numbers, shape: inferBiasGradient, cost: reductionCost, compute: biasGradient},
	}
}

func addBias(n *op.Node, x []value) value {
	shape, bias := x[0].Shape, x[1]
	axis, err := channelAxis(len(shape), hasChannelsFirst(n))
	if formula.Check(err); !bias.Shape.Equal(shape[axis : axis+1]) {
		formula.Check(badBias(shape, bias.Shape))
	}
	aligned := slices.Repeat([]int{1}, len(shape)-axis)
	aligned[0] = shape[axis]
	return x[0].Add(bias.Reshape(aligned...))
}

// biasGradient sums over every axis but the channels'.
func biasGradient(n *op.Node, x []value) value {
	shape := x[0].Shape
	axis, err := channelAxis(len(shape), hasChannelsFirst(n))
	formula.Check(err)
	isReduced := slices.Repeat([]bool{true}, len(shape))
	isReduced[axis] = false
	return sum(x[0], isReduced).Reshape(shape[axis])
}

func hasChannelsFirst(n *op.Node) bool { return n.Str("data_format") == "NCHW" }

func channelAxis(rank int, channelsFirst bool) (int, error) {
	if rank < 2 {
		return 0, errs.Invalid("the value must have rank 2 or more, but has rank %d", rank)
	}
	if channelsFirst {
		return 1, nil
	}
	return rank - 1, nil
}

func badBias(value, bias fmt.Stringer) error {
	return errs.Invalid("the bias must be a vector with an entry for each channel of shape %v, but has shape %v", value, bias)
}

func inferBiasAdd(in *op.Inference) error {
	value := in.Inputs[0].Shape
	bias, err := in.InputOfRank(1, 1)
	if err != nil || !value.HasRank {
		return err
	}
	axis, err := channelAxis(len(value.Dims), hasChannelsFirst(in.Node))
	if err != nil {
		return err
	}
	implied := tensor.OfRank(len(value.Dims))
	implied.Dims[axis] = bias.Dim(0)
	if in.Outputs[0].Shape, err = value.Merge(implied); err != nil {
		return badBias(value, bias)
	}
	return nil
}

func inferBiasGradient(in *op.Inference) error {
	in.Outputs[0].Shape = tensor.OfRank(1)
	gradient := in.Inputs[0].Shape
	if !gradient.HasRank {
		return nil
	}
	axis, err := channelAxis(len(gradient.Dims), hasChannelsFirst(in.Node))
	if err == nil {
		in.Outputs[0].Shape = tensor.Ranked(gradient.Dims[axis])
	}
	return err
}
