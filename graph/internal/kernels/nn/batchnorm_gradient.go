package nn

import (
	"cmp"
	"fmt"
	"math"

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
		Kernel: batchNormFactory(statisticsType, batchNorm.gradient),
		Cost:   kernelutil.PerElement(2),
	}
}

func (b batchNorm) gradientLayout(inputs []*tensor.Tensor) (channelLayout, error) {
	shape := inputs[1].Shape()
	if !inputs[0].Shape().Equal(shape) {
		return channelLayout{}, errs.Invalid("y_backprop must have the shape of x, %v, but has %v", shape, inputs[0].Shape())
	}
	axis, err := b.channelAxis(len(shape))
	if err != nil {
		return channelLayout{}, err
	}
	for i, name := range [...]string{"scale", "reserve_space_1", "reserve_space_2"} {
		if vector := inputs[i+2]; !vector.Shape().Equal(shape[axis : axis+1]) {
			return channelLayout{}, notPerChannel(name, shape[axis], vector)
		}
	}
	return channelLayout{channels: shape[axis], run: shape[axis+1:].Size()}, nil
}

// gradient gives dx = dy × gain + (x - mean) × slope + offset, with factors for each
// channel. The last two terms are what flows through the batch's own statistics.
func (b batchNorm) gradient(c *op.Context) error {
	l, err := b.gradientLayout(c.Inputs)
	if err != nil {
		return err
	}
	dy, x, scale, mean, variance := floats(c.Inputs[0]), floats(c.Inputs[1]), floats(c.Inputs[2]), floats(c.Inputs[3]), floats(c.Inputs[4])
	dx := floats(c.OverwriteInput(0, tensor.Float32, c.Inputs[1].Shape(), c.Inputs[1]))
	dScale, dOffset := op.Output[float32](c, 1, tensor.Shape{l.channels}), op.Output[float32](c, 2, tensor.Shape{l.channels})
	c.SetOutput(4, c.NewOutput(3, tensor.Float32, tensor.Shape{0}))
	if len(x) == 0 {
		clear(dScale)
		clear(dOffset)
		return nil
	}
	zeros, centers := kernelutil.TempSlice[float64](c, l.channels), kernelutil.TempSlice[float64](c, l.channels)
	for i, center := range mean {
		zeros[i], centers[i] = 0, float64(center)
	}
	sums, products, err := l.comoments(c, centered{dy, zeros}, centered{x, centers})
	if err != nil {
		return err
	}
	gain, slope, offset := kernelutil.TempSlice[float32](c, l.channels), kernelutil.TempSlice[float32](c, l.channels), kernelutil.TempSlice[float32](c, l.channels)
	count := float64(len(x) / l.channels)
	for i := range l.channels {
		spread := float64(variance[i] + b.epsilon)
		deviation := math.Sqrt(spread)
		g := float64(scale[i]) / deviation
		dScale[i], dOffset[i] = float32(products[i]/deviation), float32(sums[i])
		gain[i], slope[i], offset[i] = float32(g), float32(-g*products[i]/count/spread), float32(-g*sums[i]/count)
	}
	return c.Parallel(len(x), 2, func(first, end int) {
		if b.training {
			l.affine(dx, x, mean, slope, offset, first, end)
		} else {
			clear(dx[first:end])
		}
		l.addScaled(dx, dy, gain, first, end)
	})
}

func inferBatchNormGradient(in *op.Inference) error {
	x, err := in.Inputs[0].Shape.Merge(in.Inputs[1].Shape)
	if err != nil {
		return err
	}
	x, perChannel, err := newBatchNorm(in.Node).mergeChannels(x, in.Inputs[2:5])
	return cmp.Or(err, kernelutil.SetShapes(in, x, perChannel, perChannel, tensor.Ranked(0), tensor.Ranked(0)))
}
