package random

import (
	"bytes"
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ints(values ...int32) *tensor.Tensor { return tensor.Of(values) }

// The key and the counter are what the seed gives. All the expected numbers are TensorFlow's.
var (
	seed    = ints(1, 2)
	key     = tensor.Of([]uint64{10413732777507651514})
	counter = tensor.Of([]uint64{0, 17830669156045600267})
	auto    = tensor.Scalar[int32](algAuto)
)

func TestDrawsAreTensorFlows(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for name, wants := range map[string][]*tensor.Tensor{
		"StatelessRandomUniform": {
			tensor.Of([]float32{0.8440604, 0.19204533, 0.9962232, 0.1603874, 0.27199018}),
			tensor.Of([]float64{0.7524837538451801, 0.9697857725627486, 0.17592233912897481}),
			tensor.Of([]tensor.F16{tensor.ToF16(0.54296875), tensor.ToF16(0.2353515625)}),
		},
		"StatelessRandomNormal": {
			tensor.Of([]float32{0.5441101, 0.20738031, 0.07356432, 0.04643455, -1.3015898}),
			tensor.Of([]float64{-0.1423118100189212, 0.7406072461585091, -1.469047669443883}),
		},
		"StatelessTruncatedNormal": {
			tensor.Of([]float32{0.5441101, 0.20738031, 0.07356432, 0.04643455, 0.16820592}),
			tensor.Of([]float64{-0.1423118100189212, 0.7406072461585091, -0.552387756244845}),
		},
	} {
		for _, want := range wants {
			attrs, shape := op.With("dtype", want.DType()), ints(int32(want.Size()))
			d.Gives(want, name, attrs, shape, seed)
			d.Gives(want, name+"V2", attrs, shape, key, counter, auto)
		}
	}
	d.Gives(ints(-10, -1, 44, 29, -23), "StatelessRandomUniformInt", nil, ints(5), seed, tensor.Scalar[int32](-50), tensor.Scalar[int32](50))
	d.Gives(tensor.Of([]uint64{7464880146280614444, 1591045637757961278, 17389275318164050067}),
		"StatelessRandomUniformFullIntV2", nil, ints(3), key, counter, auto)
	d.Gives(ints(5, 6, 1, 2, 0, 3, 4), "StatelessShuffle", nil, ints(0, 1, 2, 3, 4, 5, 6), key, counter, auto)
	d.Gives(tensor.Of([]int64{2, 2, 0, 2, 2, 0, 1, 0, 1, 1}, 2, 5), "StatelessMultinomial", nil,
		tensor.Of([]float32{0, float32(math.Inf(-1)), 1, 2, 1, 0}, 2, 3), tensor.Scalar[int32](5), seed)
	for i, want := range []*tensor.Tensor{key, counter, tensor.Scalar[int32](algPhilox)} {
		kerneltest.Near(t, d.Run("StatelessRandomGetKeyCounterAlg", nil, seed)[i], want, 0)
	}
}

func TestALargeDrawIsOneSequence(t *testing.T) {
	start := philox{key: 7, low: math.MaxUint64 - 1000}
	got := kerneltest.New(t, Ops()).Run("StatelessRandomUniformV2", nil, ints(50_001),
		tensor.Of([]uint64{start.key}), tensor.Of([]uint64{start.low, 0}), auto)[0]
	w := wordReader{philox: start}
	for i, value := range tensor.MustData[float32](got) {
		if want := unitFloat(w.word()); value != want {
			t.Fatalf("element %d is %v, not %v", i, value, want)
		}
	}
}

func TestASeededNodeDrawsOnInAnotherKernel(t *testing.T) {
	d, attrs := kerneltest.New(t, Ops()), op.With("dtype", tensor.Float32, "seed", 3, "seed2", 4)
	d.Gives(tensor.Of([]float32{0.9237367, 0.37043047}), "RandomUniform", attrs, ints(2))
	d.Gives(tensor.Of([]float32{0.77825224, 0.22485542}), "RandomUniform", attrs, ints(2))
	d.Resources.Clear()
	d.Gives(tensor.Of([]float32{0.9237367, 0.37043047}), "RandomUniform", attrs, ints(2))
}

func TestUnseededDrawsDiffer(t *testing.T) {
	draw := func() []byte {
		return kerneltest.New(t, Ops()).Run("RandomUniform", op.With("dtype", tensor.Float32), ints(8))[0].Bytes()
	}
	if first, second := draw(), draw(); bytes.Equal(first, second) {
		t.Errorf("both draws are %x", first)
	}
}

func TestReadAndSkipCarries(t *testing.T) {
	d, handle := kerneltest.New(t, Ops()), tensor.Handle{Device: kerneltest.DeviceName, Name: "state"}
	inputs, state := []*tensor.Tensor{tensor.Scalar(handle), auto, tensor.Scalar[uint64](2)}, tensor.Of([]int64{-12, 1, 9})
	d.Fails(codes.NotFound, "state", "RngReadAndSkip", nil, inputs...)
	if _, err := op.Resource(&op.Context{Env: d.Env}, handle, func() *op.Variable { return &op.Variable{Value: state.Keep()} }); err != nil {
		t.Fatal(err)
	}
	d.Gives(state, "RngReadAndSkip", nil, inputs...)
	d.Gives(tensor.Of([]int64{500, 2, 9}), "RngReadAndSkip", nil, inputs...)
}

func TestBadInputs(t *testing.T) {
	d, three := kerneltest.New(t, Ops()), tensor.Scalar[int32](3)
	d.Fails(codes.InvalidArgument, "negative", "StatelessRandomUniform", nil, ints(-1), seed)
	d.Fails(codes.ResourceExhausted, "limit", "StatelessRandomUniform", nil, ints(1<<30, 1<<30), seed)
	d.Fails(codes.InvalidArgument, "seed must", "StatelessRandomNormal", nil, ints(1), ints(1))
	d.Fails(codes.InvalidArgument, "minval must be below", "RandomUniformInt", nil, ints(1), three, three)
	d.Fails(codes.InvalidArgument, "key must", "StatelessRandomUniformV2", nil, ints(1), counter, counter, auto)
	d.Fails(codes.InvalidArgument, "counter must", "StatelessRandomUniformV2", nil, ints(1), key, key, auto)
	d.Fails(codes.InvalidArgument, "Philox", "StatelessRandomUniformV2", nil, ints(1), key, counter, tensor.Scalar[int32](algThreeFry))
	d.Fails(codes.InvalidArgument, "one class", "Multinomial", nil, tensor.Of([]float32{}, 2, 0), three)
	d.Fails(codes.InvalidArgument, "negative", "Multinomial", nil, tensor.Of([]float32{1}, 1, 1), tensor.Scalar[int32](-1))
}
