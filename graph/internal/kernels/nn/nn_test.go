package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func f32(values ...float32) *tensor.Tensor { return tensor.Of(values) }

func zeros(dims ...int) *tensor.Tensor {
	return tensor.Of(make([]float32, tensor.Shape(dims).Size()), dims...)
}

func TestSoftmax(t *testing.T) {
	d, nan, inf := kerneltest.New(t, Ops()), float32(math.NaN()), float32(math.Inf(1))
	d.Gives(f32(0.26894143, 0.7310586), "Softmax", nil, f32(1001, 1002))
	d.Gives(tensor.Of([]float64{0.25, 0.75}), "Softmax", nil, tensor.Of([]float64{0, math.Log(3)}))
	d.Gives(tensor.Of([]float32{nan, nan, 0, 1, nan, nan, nan, nan}, 4, 2),
		"Softmax", nil, tensor.Of([]float32{inf, 1, -inf, 1, -inf, -inf, 1, nan}, 4, 2))
	d.Gives(tensor.Of(slices.Repeat([]float32{0.25}, 20000), 5000, 4), "Softmax", nil, zeros(5000, 4))
	d.Gives(zeros(2, 0), "Softmax", nil, zeros(2, 0))
	d.Fails(codes.InvalidArgument, "scalar", "Softmax", nil, tensor.Scalar[float32](1))
}

const batchNormV3 = "FusedBatchNormV3"

// The expected values are TensorFlow's.
func TestBatchNorm(t *testing.T) {
	d, nan := kerneltest.New(t, Ops()), float32(math.NaN())
	image := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, 2, 2, 2) }
	x := image(0, 1, 2, 3, 4, 5, 6, 7)
	trained := image(-1.6832547, -1.6832547, 0.10558176, 0.10558176, 1.8944182, 1.8944182, 3.6832547, 3.6832547)
	inferred := image(-1.9999624, -0.99997497, 1.25e-5, 1, 1.9999875, 2.999975, 3.9999623, 4.99995)
	for _, test := range []struct {
		attrs             op.Attrs
		x, mean, variance *tensor.Tensor
		want              []*tensor.Tensor
	}{
		{nil, x, f32(), f32(), []*tensor.Tensor{trained, f32(3, 4), f32(6.666667, 6.666667), f32(3, 4), f32(5, 5)}},
		{op.With("exponential_avg_factor", 0.25), x, f32(3, 3), f32(4, 4), []*tensor.Tensor{trained, f32(3, 3.25), f32(4.666667, 4.666667)}},
		{op.With("is_training", false), x, f32(3, 3), f32(4, 4), []*tensor.Tensor{inferred, f32(3, 3), f32(4, 4)}},
		{nil, zeros(0, 2, 2, 2), f32(), f32(), []*tensor.Tensor{zeros(0, 2, 2, 2), f32(nan, nan), f32(nan, nan)}},
		{nil, tensor.Of([]tensor.F16{0, 0}, 1, 1, 1, 2), f32(), f32(), []*tensor.Tensor{
			tensor.Of([]tensor.F16{tensor.ToF16(1), tensor.ToF16(1)}, 1, 1, 1, 2), f32(0, 0), f32(0, 0),
		}},
	} {
		got := d.Run(batchNormV3, test.attrs, test.x, f32(2, 2), f32(1, 1), test.mean, test.variance)
		for i, want := range test.want {
			kerneltest.Near(t, got[i], want, 1e-6)
		}
	}
	two := zeros(2)
	d.Fails(codes.InvalidArgument, "rank 4 or 5", batchNormV3, nil, zeros(2, 2), two, two, two, two)
	d.Fails(codes.InvalidArgument, "offset must", batchNormV3, nil, x, two, zeros(3), two, two)
	d.Fails(codes.InvalidArgument, "mean must", batchNormV3, op.With("is_training", false), x, two, two, f32(), two)
}

func TestBatchNormMatchesItsReferenceFarFromZero(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for _, shape := range []tensor.Shape{{2, 3, 4, 5}, {3, 7, 1, 1}, {9, 7, 41, 31}, {5, 3, 40, 41, 3}} {
		for format, axis := range map[string]int{"NCHW": 1, "NHWC": len(shape) - 1} {
			random := rand.New(rand.NewPCG(1, 1))
			channels, run := shape[axis], shape[axis+1:].Size()
			x, y, count := make([]float32, shape.Size()), make([]float32, shape.Size()), float64(shape.Size()/channels)
			mean, variance, scale := make([]float64, channels), make([]float64, channels), make([]float32, channels)
			for i := range x {
				x[i] = float32(100*(i/run%channels)) + 10*random.Float32()
				mean[i/run%channels] += float64(x[i]) / count
			}
			for i, value := range x {
				variance[i/run%channels] += math.Pow(float64(value)-mean[i/run%channels], 2) / count
			}
			for i, value := range x {
				channel := i / run % channels
				scale[channel] = 1 / float32(1+channel)
				y[i] = float32((float64(value)-mean[channel])/math.Sqrt(variance[channel]+1e-4)+1) * scale[channel]
			}
			got := d.Run(batchNormV3, op.With("data_format", format), tensor.Of(x, shape...), f32(scale...), f32(scale...), f32(), f32())
			kerneltest.Near(t, got[0], tensor.Of(y, shape...), 1e-4)
		}
	}
}

func TestBatchNormInfersChannelsFromItsVectors(t *testing.T) {
	facts, err := kerneltest.New(t, Ops()).Infer(batchNormV3, nil, slices.Repeat([]*tensor.Tensor{f32()}, 5),
		op.Fact{Shape: tensor.OfRank(4)}, op.Fact{}, op.FactOf(zeros(3)), op.FactOf(f32()), op.Fact{})
	if got := fmt.Sprint(facts[0].Shape, facts[runningMean].Shape); err != nil || got != "[?,?,?,3] [3]" {
		t.Errorf("got %s, %v", got, err)
	}
}

// Some of a batch norm's outputs.
const runningMean, savedMean, unusedReserve = 1, 3, 5

func floats(t *tensor.Tensor) []float32 { return tensor.MustData[float32](t) }
