package nn

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// batchNormOp returns a version of FusedBatchNorm. Versions differ in the attribute
// that gives the statistics' type, in any further outputs, and in their data formats.
func batchNormOp(name, statisticsType, moreOutputs, formats string) op.Op {
	return op.Op{
		Signature: fmt.Sprintf(`%s(x: T, scale: %[2]s, offset: %[2]s, mean: %[2]s, variance: %[2]s)
			-> (y: T, batch_mean: %[2]s, batch_variance: %[2]s, reserve_space_1: %[2]s, reserve_space_2: %[2]s%s)
			{epsilon: float = 0.0001, exponential_avg_factor: float = 1, data_format: %s = NHWC, is_training: bool = true}`,
			name, statisticsType, moreOutputs, formats),
		Shape:  inferBatchNorm,
		Kernel: batchNormFactory(statisticsType, batchNorm.run),
		Cost:   kernelutil.PerElement(2),
	}
}

func batchNormFactory(statisticsType string, run func(batchNorm, *op.Context) error) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		if dtype := n.Type(statisticsType); dtype != tensor.Float32 {
			return nil, kernelutil.Unsupported(statisticsType, dtype)
		}
		b := newBatchNorm(n)
		return kernelutil.ByType("T", kernelutil.Factories{tensor.Float32: kernelutil.Plain(func(c *op.Context) error { return run(b, c) })})(n)
	}
}

// The outputs after y. The saved ones are for the gradient, and the third reserve is unused on a CPU.
const (
	runningMean = iota + 1
	runningVariance
	savedMean
	savedVariance
	unusedReserve
)

type batchNorm struct {
	epsilon       float32
	factor        float32 // this batch's weight in the running statistics
	channelsFirst bool
	training      bool
}

func newBatchNorm(n *op.Node) batchNorm {
	return batchNorm{
		epsilon:       n.Float("epsilon"),
		factor:        n.Float("exponential_avg_factor"),
		channelsFirst: strings.HasPrefix(n.Str("data_format"), "NC"),
		training:      n.Bool("is_training"),
	}
}

func (b batchNorm) channelAxis(rank int) (int, error) {
	if rank != 4 && rank != 5 {
		return 0, errs.Invalid("x must have rank 4 or 5, but has rank %d", rank)
	}
	if b.channelsFirst {
		return 1, nil
	}
	return rank - 1, nil
}

// reads reports whether an input is used. Training needs no old statistics if it replaces them.
func (b batchNorm) reads(input int) bool { return input <= 2 || !b.training || b.factor != 1 }

func (b batchNorm) layout(inputs []*tensor.Tensor) (channelLayout, error) {
	shape := inputs[0].Shape()
	axis, err := b.channelAxis(len(shape))
	if err != nil {
		return channelLayout{}, err
	}
	for i, name := range [...]string{"scale", "offset", "mean", "variance"} {
		if vector := inputs[i+1]; vector.Rank() != 1 || b.reads(i+1) && vector.Size() != shape[axis] {
			return channelLayout{}, notPerChannel(name, shape[axis], vector)
		}
	}
	return channelLayout{channels: shape[axis], run: shape[axis+1:].Size()}, nil
}

func notPerChannel(name string, channels int, vector *tensor.Tensor) error {
	return errs.Invalid("%s must be a vector for the %d channels of x, but has shape %v", name, channels, vector.Shape())
}

func (b batchNorm) run(c *op.Context) error {
	l, err := b.layout(c.Inputs)
	if err != nil {
		return err
	}
	input, perChannel := c.Inputs[0], tensor.Shape{l.channels}
	x, y := floats(input), floats(c.OverwriteInput(0, tensor.Float32, input.Shape(), input))
	if c.Outputs() > unusedReserve {
		op.Output[float32](c, unusedReserve, nil)[0] = 0
	}
	mean, variance := op.Output[float32](c, savedMean, perChannel), op.Output[float32](c, savedVariance, perChannel)
	clear(mean)
	clear(variance)
	switch {
	case len(x) == 0:
		undefined := c.NewOutput(runningMean, tensor.Float32, perChannel)
		kernelutil.SetAll(floats(undefined), float32(math.NaN()))
		c.SetOutput(runningVariance, undefined)
		return nil
	case b.training:
		if err := l.moments(c, mean, variance, x); err != nil {
			return err
		}
		count := len(x) / l.channels
		b.average(c, runningMean, c.Inputs[3], mean, 1)
		b.average(c, runningVariance, c.Inputs[4], variance, float32(count)/float32(max(count-1, 1)))
	default:
		c.SetOutput(runningMean, c.Inputs[3])
		c.SetOutput(runningVariance, c.Inputs[4])
		mean, variance = floats(c.Inputs[3]), floats(c.Inputs[4])
	}
	return b.normalize(c, l, y, x, mean, variance)
}

func floats(t *tensor.Tensor) []float32 { return tensor.MustData[float32](t) }

// average sets an output to a running statistic, moved toward this batch's times a correction for its bias.
func (b batchNorm) average(c *op.Context, output int, old *tensor.Tensor, batch []float32, correction float32) {
	updated := op.Output[float32](c, output, tensor.Shape{len(batch)})
	for i, value := range batch {
		updated[i] = b.factor * correction * value
	}
	if b.factor != 1 {
		for i, value := range floats(old) {
			updated[i] += (1 - b.factor) * value
		}
	}
}

func (b batchNorm) normalize(c *op.Context, l channelLayout, y, x, mean, variance []float32) error {
	gain, offset := floats(c.Temp(tensor.Float32, tensor.Shape{l.channels})), floats(c.Inputs[2])
	for i, scale := range floats(c.Inputs[1]) {
		gain[i] = scale / float32(math.Sqrt(float64(variance[i]+b.epsilon)))
	}
	if !kernelutil.WorthSharing(len(x), 1) {
		l.affine(y, x, mean, gain, offset, 0, len(x))
		return nil
	}
	return c.Parallel(len(x), 1, func(first, end int) { l.affine(y, x, mean, gain, offset, first, end) })
}

func inferBatchNorm(in *op.Inference) error {
	b := newBatchNorm(in.Node)
	vectors := in.Inputs[1:]
	if !b.reads(3) {
		vectors = vectors[:2]
	}
	x, perChannel, err := b.mergeChannels(in.Inputs[0].Shape, vectors)
	return cmp.Or(err, kernelutil.SetShapes(in, x, perChannel, perChannel, perChannel, perChannel))
}

// mergeChannels shares what is known of the number of channels between x and some vectors.
func (b batchNorm) mergeChannels(x tensor.PartialShape, vectors []op.Fact) (_, perChannel tensor.PartialShape, err error) {
	if perChannel, err = kernelutil.MergeShapes(tensor.OfRank(1), vectors); err != nil || !x.HasRank {
		return x, perChannel, err
	}
	axis, err := b.channelAxis(len(x.Dims))
	if err != nil {
		return x, perChannel, err
	}
	if perChannel, err = perChannel.Merge(tensor.Ranked(x.Dims[axis])); err != nil {
		return x, perChannel, err
	}
	x.Dims = slices.Clone(x.Dims)
	x.Dims[axis] = perChannel.Dims[0]
	return x, perChannel, nil
}
