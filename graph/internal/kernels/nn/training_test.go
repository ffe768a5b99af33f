package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func noise(random *rand.Rand, dims ...int) *tensor.Tensor {
	t := zeros(dims...)
	for i := range floats(t) {
		floats(t)[i] = float32(random.NormFloat64())
	}
	return t
}

func TestLogSoftmax(t *testing.T) {
	d := kerneltest.New(t, Ops())
	d.Gives(f32(-1.3132616, -0.3132617), "LogSoftmax", nil, f32(1001, 1002))
	d.Gives(f32(slices.Repeat([]float32{-2 * math.Ln10}, 100)...), "LogSoftmax", nil, zeros(100))
}

// The expected values are TensorFlow's.
func TestCrossEntropies(t *testing.T) {
	const dense, sparse = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"
	d, logits := kerneltest.New(t, Ops()), tensor.Of([]float32{1, 2}, 1, 2)
	got := d.Run(dense, nil, logits, tensor.Of([]float32{1, 0, 0.5, 2}, 2, 2))
	kerneltest.Near(t, got[0], f32(1.3132616, 1.2831541), 1e-6)
	kerneltest.Near(t, got[1], tensor.Of([]float32{-0.7310586, 0.7310586, -0.23105857, -1.2689414}, 2, 2), 1e-6)
	d.Gives(f32(0, 0), dense, nil, zeros(2, 0), zeros(2, 0))
	d.Gives(f32(0), sparse, nil, tensor.Of([]float32{1, float32(math.Inf(-1))}, 1, 2), tensor.Of([]int32{0}))
	d.Fails(codes.InvalidArgument, "broadcast to a matrix", dense, nil, zeros(2), zeros(2))
	d.Fails(codes.InvalidArgument, "broadcast to a matrix", dense, nil, logits, zeros(1, 3))
	d.Fails(codes.InvalidArgument, "label 0 is 2", sparse, nil, logits, tensor.Of([]int64{2}))
	d.Fails(codes.InvalidArgument, "a row for each label", sparse, nil, logits, tensor.Of([]int64{0, 0}))

	const rows, classes = 500, 37
	random := rand.New(rand.NewPCG(2, 2))
	logits, oneHot, labels := noise(random, rows, classes), zeros(rows, classes), make([]int64, rows)
	for i := range labels {
		labels[i] = random.Int64N(classes)
		floats(oneHot)[i*classes+int(labels[i])] = 1
	}
	want := d.Run(dense, nil, logits, oneHot)
	for i, output := range d.Run(sparse, nil, logits, tensor.Of(labels)) {
		kerneltest.Near(t, output, want[i], 1e-6)
	}
}

// The expected values are TensorFlow's.
func TestResponseNorm(t *testing.T) {
	d, attrs := kerneltest.New(t, Ops()), op.With("depth_radius", 1, "alpha", 0.5, "beta", 0.75, "bias", 2.0)
	pixel := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, 1, 1, 4) }
	x, y := pixel(1, 2, 3, -1), pixel(0.32366118, 0.38490018, 0.57735026, -0.23236808)
	d.Gives(y, "LRN", attrs, x)
	d.Gives(pixel(-0.3659427, 0.3003372, -0.11776034, 0.30369654), "LRNGrad", attrs, pixel(-1, 3, 2, 1), x, y)
	d.Gives(zeros(1, 2, 2, 0), "LRN", nil, zeros(1, 2, 2, 0))
	d.Fails(codes.InvalidArgument, "input 2", "LRNGrad", nil, x, x, zeros(1, 1, 1, 3))
	d.Fails(codes.InvalidArgument, "depth_radius", "LRN", op.With("depth_radius", -1), x)
}

// Each gradient must predict how sum(y × dy) changes along a random direction.
func TestBatchNormGradientMatchesDifferences(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(3, 3))
	dot := func(a, b *tensor.Tensor) (total float64) {
		for i, value := range floats(a) {
			total += float64(value) * float64(floats(b)[i])
		}
		return total
	}
	for _, shape := range [][]int{{2, 3, 2, 3}, {9, 3, 500, 3}} {
		for _, attrs := range []op.Attrs{nil, op.With("data_format", "NCHW"), op.With("is_training", false)} {
			inputs := []*tensor.Tensor{noise(random, shape...), noise(random, 3), noise(random, 3), noise(random, 3), f32(1, 2, 3)}
			dy, forward := noise(random, shape...), d.Run(batchNormV3, attrs, inputs...)
			statistics := forward[savedMean:]
			if attrs["is_training"] != nil {
				statistics = inputs[3:]
			}
			gradients := d.Run("FusedBatchNormGradV3", attrs, dy, inputs[0], inputs[1], statistics[0], statistics[1], forward[unusedReserve])
			for i, gradient := range gradients[:3] {
				const step = 0.01
				direction := noise(random, gradient.Shape()...)
				along := func(distance float32) float64 {
					moved := slices.Clone(inputs)
					moved[i] = inputs[i].Clone()
					for j, value := range floats(direction) {
						floats(moved[i])[j] += distance * value
					}
					return dot(d.Run(batchNormV3, attrs, moved...)[0], dy)
				}
				if got, want := dot(gradient, direction), (along(step)-along(-step))/(2*step); math.Abs(got-want) > 2e-3*(1+math.Abs(want)) {
					t.Errorf("%v %v: gradient %d gives %v, want %v", shape, attrs, i, got, want)
				}
			}
		}
	}
	x, one := zeros(0, 1, 1, 1), f32(1)
	kerneltest.Near(t, d.Run("FusedBatchNormGrad", nil, x, x, one, one, one)[1], f32(0), 0)
	d.Fails(codes.InvalidArgument, "shape of x", "FusedBatchNormGrad", nil, one, x, one, one, one)
	d.Fails(codes.InvalidArgument, "reserve_space_2 must", "FusedBatchNormGradV2", nil, x, x, one, one, f32())
}
