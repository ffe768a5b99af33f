package arith

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	biasArgs   = "(value: T, bias: T) -> (output: T)"
	formatAttr = " {data_format: NHWC|NCHW = NHWC}"
)

func biasAddOp[T kernelutil.Number](signature string, add binaryLoop[T, T]) kernelutil.Row {
	return kernelutil.RowOf[T](signature, inferBiasAdd, kernelutil.Linear, func(n *op.Node) (op.Kernel, error) {
		adder, channelsFirst := binary[T, T]{add, 1}, hasChannelsFirst(n)
		return func(c *op.Context) error {
			value, bias := c.Inputs[0], c.Inputs[1]
			axis, err := channelAxis(value.Rank(), channelsFirst)
			if err != nil {
				return err
			}
			if !bias.Shape().Equal(value.Shape()[axis : axis+1]) {
				return badBias(value.Shape(), bias.Shape())
			}
			var dims [usualRank]int
			aligned := append(dims[:0], bias.Size())
			for range value.Shape()[axis+1:] {
				aligned = append(aligned, 1)
			}
			return adder.strided(c, c.OverwriteInput(0, value.DType(), value.Shape(), value), value, bias, aligned)
		}, nil
	})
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

// biasGradientOp returns the row for the op that sums over every axis but the channels'.
func biasGradientOp[T, Total tensor.Element](sum reducer[T, Total]) kernelutil.Row {
	return kernelutil.RowOf[T]("BiasAddGrad(out_backprop: T) -> (output: T)"+formatAttr, inferBiasGradient, reductionCost, func(n *op.Node) (op.Kernel, error) {
		channelsFirst := hasChannelsFirst(n)
		return func(c *op.Context) error {
			rank := c.Inputs[0].Rank()
			axis, err := channelAxis(rank, channelsFirst)
			if err != nil {
				return err
			}
			var reduced axisSet
			kernelutil.SetAll(reduced[:rank], true)
			reduced[axis] = false
			return sum.reduce(c, &reduced, false)
		}, nil
	})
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
