package nn

import (
	"cmp"
	"fmt"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// batchNormGradientOp returns a version of FusedBatchNormGrad, which takes so many reserves.
// The first two are the mean and the variance that x was normalized with.
func batchNormGradientOp(name, scaleType, statisticsType string, reserves int, formats string) op.Op {
	inputs := "y_backprop: T, x: T, scale: " + scaleType
	for i := range reserves {
		inputs += fmt.Sprintf(", reserve_space_%d: %s", i+1, statisticsType)
	}
	return op.Op{
		Signature: fmt.Sprintf(`%s(%s) -> (x_backprop: T, scale_backprop: %[3]s, offset_backprop: %[3]s, reserve_space_%[4]d: %[3]s, reserve_space_%[5]d: %[3]s)
			{epsilon: float = 0.0001, data_format: %[6]s = NHWC, is_training: bool = true}`,
			name, inputs, statisticsType, reserves+1, reserves+2, formats),
		Shape:  inferBatchNormGradient,
		Kernel: batchNormFactory(batchNorm.gradient),
		Cost:   kernelutil.PerElement(2),
	}
}

// gradient gives dx = dy × gain - (x - mean) × slope - offset, with factors for each
// channel. The last two terms are what flows through the batch's own statistics.
func (b batchNorm) gradient(inputs []value) []value {
	dy, x, scale, mean, variance := inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
	if !dy.Shape.Equal(x.Shape) {
		formula.Check(errs.Invalid("y_backprop must have the shape of x, %v, but has %v", x.Shape, dy.Shape))
	}
	ch := b.channelsOf(x)
	for i, name := range [...]string{"scale", "reserve_space_1", "reserve_space_2"} {
		ch.check(name, inputs[i+2], true)
	}
	zeros, unused := scale.Number(0).Broadcast(scale.Shape), scale.Number(0).Broadcast(tensor.Shape{0})
	if x.Shape.Size() == 0 {
		return []value{x, zeros, zeros, unused, unused}
	}
	sums, products := ch.total("Sum", dy.Widened()), ch.total("Sum", dy.Widened().Mul(ch.centered(x, mean)))
	spread := variance.Add(variance.Number(b.epsilon)).Cast(tensor.Float64)
	deviation := spread.Apply("Sqrt")
	gain := scale.Cast(tensor.Float64).Div(deviation)
	factor := func(wide value) value { return ch.align(wide.Cast(tensor.Float32)) }
	slope, offset := factor(gain.Mul(ch.average(products)).Div(spread)), factor(gain.Mul(ch.average(sums)))
	dx := dy.Widened().Mul(factor(gain))
	if b.training {
		dx = dx.Sub(ch.centered(x, mean).Mul(slope).Add(offset))
	}
	return []value{dx.Cast(x.DType), products.Div(deviation).Cast(tensor.Float32), sums.Cast(tensor.Float32), unused, unused}
}

func inferBatchNormGradient(in *op.Inference) error {
	x, err := in.Inputs[0].Shape.Merge(in.Inputs[1].Shape)
	if err != nil {
		return err
	}
	x, perChannel, err := newBatchNorm(in.Node).mergeChannels(x, in.Inputs[2:5])
	return cmp.Or(err, kernelutil.SetShapes(in, x, perChannel, perChannel, tensor.Ranked(0), tensor.Ranked(0)))
}
