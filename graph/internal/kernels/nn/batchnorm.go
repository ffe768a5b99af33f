package nn

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/formula"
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
		Kernel: batchNormFactory(batchNorm.normalize),
		Cost:   kernelutil.PerElement(2),
	}
}

func checkBatchNormTypes(n *op.Node) error {
	switch statistics := cmp.Or(n.Type("U"), n.Type("T")); {
	case statistics != tensor.Float32:
		return kernelutil.Unsupported(map[bool]string{false: "T", true: "U"}[n.Attrs["U"] != nil], statistics)
	case !isFloat(n.Type("T")) || n.Type("T") == tensor.Float64:
		return kernelutil.Unsupported("T", n.Type("T"))
	}
	return nil
}

func batchNormFactory(body func(batchNorm, []value) []value) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		b := newBatchNorm(n)
		return formula.New(func(x []value) []value { return body(b, x) }).Run, checkBatchNormTypes(n)
	}
}

type batchNorm struct {
	epsilon       float64
	factor        float32 // this batch's weight in the running statistics
	channelsFirst bool
	training      bool
	outputs       int
}

func newBatchNorm(n *op.Node) batchNorm {
	return batchNorm{
		epsilon:       float64(n.Float("epsilon")),
		factor:        n.Float("exponential_avg_factor"),
		channelsFirst: strings.HasPrefix(n.Str("data_format"), "NC"),
		training:      n.Bool("is_training"),
		outputs:       len(n.OutputTypes),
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

// channels is where a tensor has its channels.
type channels struct {
	count     int
	size      int          // of one
	aligned   tensor.Shape // of a vector that is broadcast along the other axes
	isReduced []bool
}

func (b batchNorm) channelsOf(x value) channels {
	axis, err := b.channelAxis(len(x.Shape))
	formula.Check(err)
	ch := channels{count: x.Shape[axis], aligned: slices.Repeat([]int{1}, len(x.Shape)), isReduced: slices.Repeat([]bool{true}, len(x.Shape))}
	ch.size, ch.aligned[axis], ch.isReduced[axis] = x.Shape.Size()/max(ch.count, 1), ch.count, false
	return ch
}

func (ch channels) check(name string, vector value, isRead bool) {
	if len(vector.Shape) != 1 || isRead && vector.Shape[0] != ch.count {
		formula.Check(errs.Invalid("%s must be a vector for the %d channels of x, but has shape %v", name, ch.count, vector.Shape))
	}
}

func (ch channels) align(vector value) value { return vector.Reshape(ch.aligned...) }

// total returns a float64 for each channel.
func (ch channels) total(reduction string, x value) value {
	return x.Reduce(reduction, ch.isReduced).Reshape(ch.count)
}

func (ch channels) average(total value) value { return total.Div(total.Number(float64(ch.size))) }

// centered subtracts by adding, which a product can do in its registers.
func (ch channels) centered(x, mean value) value { return x.Widened().Add(ch.align(mean.Apply("Neg"))) }

// normalize gives y, the running statistics, those that the gradient needs, and a reserve that is unused on a CPU.
func (b batchNorm) normalize(inputs []value) []value {
	x, scale, offset, mean, variance := inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
	ch := b.channelsOf(x)
	for i, name := range [...]string{"scale", "offset", "mean", "variance"} {
		ch.check(name, inputs[i+1], b.reads(i+1))
	}
	zeros := scale.Number(0).Broadcast(scale.Shape)
	outputs := []value{x, mean, variance, zeros, zeros, scale.Number(0)}[:b.outputs]
	switch {
	case x.Shape.Size() == 0:
		outputs[1] = scale.Number(math.NaN()).Broadcast(scale.Shape)
		outputs[2] = outputs[1]
		return outputs
	case b.training:
		mean = ch.average(ch.total("Sum", x.Widened())).Cast(tensor.Float32)
		variance = ch.average(ch.total("SumOfSquares", ch.centered(x, mean))).Cast(tensor.Float32)
		copy(outputs[1:], []value{b.running(inputs[3], mean, 1), b.running(inputs[4], variance, float32(ch.size)/float32(max(ch.size-1, 1))), mean, variance})
	}
	gain := scale.Div(variance.Add(variance.Number(b.epsilon)).Apply("Sqrt"))
	outputs[0] = ch.centered(x, mean).Mul(ch.align(gain)).Add(ch.align(offset)).Cast(x.DType)
	return outputs
}

// running moves a running statistic toward this batch's, times a correction for its bias.
func (b batchNorm) running(old, batch value, correction float32) value {
	share := batch.Mul(batch.Number(float64(b.factor * correction)))
	if b.factor == 1 {
		return share
	}
	return share.Add(old.Mul(old.Number(float64(1 - b.factor))))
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
