package arith_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

func vec[T tensor.Element](values ...T) *tensor.Tensor { return tensor.Of(values) }
func f32(values ...float32) *tensor.Tensor             { return tensor.Of(values) }
func i32(values ...int32) *tensor.Tensor               { return tensor.Of(values) }
func zeros(dims ...int) *tensor.Tensor                 { return filled[float32](dims, 0) }
func list(inputs ...*tensor.Tensor) []*tensor.Tensor   { return inputs }

func filled[T tensor.Element](shape tensor.Shape, value T) *tensor.Tensor {
	t, _ := tensor.Shaped(slices.Repeat([]T{value}, shape.Size()), shape)
	return t
}

func TestResults(t *testing.T) {
	scalar, grid := tensor.Scalar[int32], tensor.Of([]int32{1, 2, 3, 4, 5, 6}, 2, 3)
	half := func(f float32) *tensor.Tensor { return vec(tensor.ToF16(f)) }
	for _, test := range []struct {
		op     string
		attrs  op.Attrs
		inputs []*tensor.Tensor
		want   *tensor.Tensor
	}{
		{"Add", nil, list(vec("a", "b"), tensor.Scalar("!")), vec("a!", "b!")},
		{"AddV2", nil, list(vec[uint8](200, 1), vec[uint8](100, 2)), vec[uint8](44, 3)},
		{"AddV2", nil, list(half(1.5), half(2)), half(3.5)},
		{"AddV2", nil, list(zeros(0, 3), zeros(1, 3)), zeros(0, 3)},
		{"AddN", nil, list(grid), grid},
		{"AddN", nil, list(f32(1, 2), f32(10, 20), f32(100, 200)), f32(111, 222)},
		{"AddN", nil, slices.Repeat(list(filled[int32]([]int{40000}, 2)), 3), filled[int32]([]int{40000}, 6)},
		{"Mul", nil, list(vec(1i, 2), vec(1i)), vec(-1, 2i)},
		{"RealDiv", nil, list(f32(1, -1, 0, 3), f32(0, 0, 0, 2)), f32(inf, -inf, nan, 1.5)},
		{"FloorDiv", nil, list(i32(7, -7, 7, -7, -6, math.MinInt32), i32(2, 2, -2, -2, 3, -1)), i32(3, -4, -4, 3, -2, math.MinInt32)},
		{"FloorDiv", nil, list(i32(), i32(0)), i32()},
		{"FloorDiv", nil, list(f32(1, -1, 1), f32(0, 4, 0.1)), f32(inf, -1, 10)},
		{"FloorMod", nil, list(i32(7, -7, 7, -7, -6), i32(2, 2, -2, -2, 3)), i32(1, 1, -1, -1, 0)},
		{"FloorMod", nil, list(f32(1, -1, inf, -0.5), f32(0, inf, 1, 2)), f32(nan, inf, nan, 1.5)},
		{"Maximum", nil, list(f32(nan, 1, 2), f32(1, nan, 3)), f32(nan, nan, 3)},
		{"Neg", nil, list(i32(1, -2)), i32(-1, 2)},
		{"Neg", nil, list(filled[int32]([]int{70000}, 2)), filled[int32]([]int{70000}, -2)},
		{"Square", nil, list(f32(-3)), f32(9)},
		{"Sqrt", nil, list(f32(4, -1)), f32(2, nan)},
		{"Sqrt", nil, list(vec[complex64](-4)), vec[complex64](2i)},
		{"Rsqrt", nil, list(f32(4, 0, inf)), f32(0.5, inf, 0)},
		{"Exp", nil, list(vec(1.0)), vec(math.E)},
		{"Sin", nil, list(f32(math.Pi/6, inf)), f32(0.5, nan)},
		{"Cos", nil, list(f32(math.Pi / 3)), f32(0.5)},
		{"Tanh", nil, list(f32(-inf, inf, nan, 0.5)), f32(-1, 1, nan, 0.46211716)},
		{"Tanh", nil, list(vec(-400 + 1i)), vec(-1 + 0i)},
		{"TanhGrad", nil, list(f32(0.5), f32(2)), f32(1.5)},
		{"TanhGrad", nil, list(vec(1+1i), vec(2+0i)), vec(2 - 4i)},
		{"Sigmoid", nil, list(f32(-inf, -200, 0, 1, inf, nan)), f32(0, 0, 0.5, 0.7310586, 1, nan)},
		{"Relu", nil, list(f32(nan, -1, 2)), f32(nan, 0, 2)},
		{"LeakyRelu", op.With("alpha", 2.0), list(f32(nan, -1, 2)), f32(nan, -2, 2)},
		{"LeakyReluGrad", nil, list(f32(1, 2, 3, 4), f32(nan, 0, -1, 2)), f32(0.2, 0.4, 0.6, 4)},
		{"Equal", nil, list(f32(nan, 1), f32(nan, 1)), vec(false, true)},
		{"Equal", op.With("incompatible_shape_error", false), list(vec("a", "b"), vec("b")), vec(false, true)},
		{"Equal", op.With("incompatible_shape_error", false), list(zeros(2), zeros(3)), tensor.Scalar(false)},
		{"Greater", nil, list(f32(1, 2, 3, nan), f32(2)), vec(false, false, true, false)},
		{"GreaterEqual", nil, list(f32(1, 2, 3, nan), f32(2)), vec(false, true, true, false)},
		{"Less", nil, list(f32(1, 2, 3, nan), f32(2)), vec(true, false, false, false)},
		{"LogicalAnd", nil, list(vec(true, true, false), vec(true, false, true)), vec(true, false, false)},
		{"BiasAdd", nil, list(grid, i32(10, 20, 30)), tensor.Of([]int32{11, 22, 33, 14, 25, 36}, 2, 3)},
		{"BiasAdd", op.With("data_format", "NCHW"), list(zeros(1, 2, 2), f32(1, 2)), tensor.Of([]float32{1, 1, 2, 2}, 1, 2, 2)},
		{"Sum", op.With("keep_dims", true), list(grid, scalar(-1)), tensor.Of([]int32{6, 15}, 2, 1)},
		{"Sum", nil, list(zeros(2, 0), scalar(1)), f32(0, 0)},
		{"Sum", nil, list(zeros(0, 2), scalar(1)), f32()},
		{"Mean", nil, list(zeros(0, 2), scalar(0)), f32(nan, nan)},
		{"Mean", nil, list(i32(), scalar(0)), scalar(0)},
		{"Mean", nil, list(i32(-3, -4), scalar(0)), scalar(-3)},
		{"Mean", nil, list(vec[int8](100, 100, 100), scalar(0)), tensor.Scalar[int8](100)},
		{"Mean", nil, list(vec[complex64](1, 3i), scalar(0)), tensor.Scalar[complex64](0.5 + 1.5i)},
		{"Cumsum", op.With("exclusive", true), list(f32(1, 2, inf, 3), scalar(0)), f32(0, 1, 3, inf)},
		{"Cumsum", nil, list(zeros(0, 2), scalar(0)), zeros(0, 2)},
		{"Range", nil, list(scalar(5), scalar(0), scalar(-2)), i32(5, 3, 1)},
		{"Range", nil, list(scalar(4), scalar(4), scalar(1)), i32()},
		{"Range", nil, list(i32(math.MinInt32), i32(math.MaxInt32), i32(1<<30)), i32(-2<<30, -1<<30, 0, 1<<30)},
		{"Range", nil, list(f32(0), f32(0.3), f32(0.1)), f32(0, 0.1, 0.2)},
		{"Cast", op.With("DstT", tensor.Int32), list(f32(-1.9, 1.9)), i32(-1, 1)},
		{"Cast", op.With("DstT", tensor.Int32), list(vec[int64](1<<32 + 5)), i32(5)},
		{"Cast", op.With("DstT", tensor.Bool), list(vec(1i, 2)), vec(false, true)},
		{"Cast", op.With("DstT", tensor.Complex64), list(vec(1 + 2i)), vec[complex64](1 + 2i)},
		{"Cast", op.With("DstT", tensor.Float16), list(f32(1.9999)), half(2)},
		{"Cast", op.With("DstT", tensor.Float16, "Truncate", true), list(f32(1.9999)), half(1.9990234375)},
		{"Cast", op.With("DstT", tensor.String), list(vec("a")), vec("a")},
	} {
		t.Run(test.op, func(t *testing.T) {
			kerneltest.New(t, arith.Ops()).Gives(test.want, test.op, test.attrs, test.inputs...)
		})
	}
}

func TestBadInputs(t *testing.T) {
	d, scalar := kerneltest.New(t, arith.Ops()), tensor.Scalar[int32]
	for _, test := range []struct {
		op, words string
		inputs    []*tensor.Tensor
	}{
		{"Sub", "[2,3] and [4] don't broadcast", list(zeros(2, 3), zeros(4))},
		{"Equal", "don't broadcast", list(zeros(2), zeros(3))},
		{"Sqrt", "no kernel for T = int32", list(i32(1))},
		{"FloorDiv", "division by zero", list(i32(4, 5), i32(2, 0))},
		{"FloorMod", "division by zero", list(i32(4, 5), scalar(0))},
		{"AddN", "one shape", list(zeros(2, 1), zeros(2))},
		{"TanhGrad", "one shape", list(zeros(1), zeros(2))},
		{"LeakyReluGrad", "one shape", list(zeros(2, 1), zeros(2))},
		{"BiasAdd", "rank 2 or more", list(zeros(2), zeros(2))},
		{"BiasAdd", "each channel", list(zeros(2, 3), zeros(1))},
		{"BiasAdd", "each channel", list(zeros(2, 3), zeros(1, 3))},
		{"Sum", "listed twice", list(zeros(2, 3), i32(0, -2))},
		{"Mean", "axis 2", list(zeros(2, 3), i32(2))},
		{"Cumsum", "scalar", list(zeros(2), i32(0))},
		{"Cumsum", "axis 0", list(zeros(), scalar(0))},
		{"Range", "don't lead", list(scalar(0), scalar(4), scalar(0))},
		{"Range", "don't lead", list(scalar(4), scalar(0), scalar(1))},
		{"Range", "don't lead", list(f32(0), f32(nan), f32(1))},
		{"Range", "too many", list(f32(0), f32(inf), f32(1))},
		{"Range", "limit must be a scalar", list(f32(0), f32(), f32(1))},
	} {
		d.Fails(codes.InvalidArgument, test.words, test.op, nil, test.inputs...)
	}
	d.Fails(codes.ResourceExhausted, "limit", "Range", nil, f32(0), f32(1e15), f32(1))
	d.Fails(codes.ResourceExhausted, "limit", "Mul", nil, zeros(1<<17, 1), zeros(1<<17))
	d.Fails(codes.Unimplemented, "can't be cast", "Cast", op.With("DstT", tensor.String), vec(true))
}

func TestCastBetweenEveryPairOfTypes(t *testing.T) {
	d := kerneltest.New(t, arith.Ops())
	forms := list(
		vec(false, true), vec[int8](0, 1), vec[int16](0, 1), i32(0, 1), vec[int64](0, 1),
		vec[uint8](0, 1), vec[uint16](0, 1), vec[uint32](0, 1), vec[uint64](0, 1),
		vec(0, tensor.ToF16(1)), vec(0, tensor.ToBF16(1)), f32(0, 1), vec(0, 1.0), vec[complex64](0, 1), vec(0, 1+0i),
	)
	for _, from := range forms {
		for _, to := range forms {
			for _, truncate := range []bool{false, true} {
				d.Gives(to, "Cast", op.With("DstT", to.DType(), "Truncate", truncate), from)
			}
		}
	}
}

func TestAddNOfOptionals(t *testing.T) {
	optional := func(value float32) *tensor.Tensor {
		return tensor.Scalar(tensor.Box{Value: &variant.Optional{Present: true, Components: list(f32(value))}})
	}
	sum := kerneltest.New(t, arith.Ops()).Run("AddN", nil, optional(1), optional(2), optional(4))[0]
	kerneltest.Near(t, tensor.MustData[tensor.Box](sum)[0].Value.Encode().Tensors[0], f32(7), 0)
}

func TestInference(t *testing.T) {
	const unknown = tensor.Unknown
	d := kerneltest.New(t, arith.Ops())
	shaped := func(dims ...int) op.Fact { return op.Fact{Shape: tensor.Ranked(dims...)} }
	known := func(value int32) op.Fact { return op.FactOf(tensor.Scalar(value)) }
	lenient := op.With("incompatible_shape_error", false)
	for _, test := range []struct {
		op    string
		attrs op.Attrs
		facts []op.Fact
		want  string
	}{
		{"Mul", nil, []op.Fact{shaped(unknown, 1, unknown), shaped(2, 1, 4, 3)}, "[2,?,4,3] []"},
		{"Equal", lenient, []op.Fact{shaped(unknown), shaped(3)}, "[...] []"},
		{"Equal", lenient, []op.Fact{shaped(unknown), shaped(3, 1)}, "[3,?] []"},
		{"AddN", nil, []op.Fact{shaped(unknown, 2), {}, shaped(3, unknown)}, "[3,2] []"},
		{"BiasAdd", nil, []op.Fact{shaped(2, unknown), shaped(5)}, "[2,5] []"},
		{"Sum", nil, []op.Fact{shaped(unknown, 2, 3), known(1)}, "[?,3] []"},
		{"Sum", nil, []op.Fact{shaped(4, 2, 3), shaped(2)}, "[?] []"},
		{"Sum", op.With("keep_dims", true), []op.Fact{shaped(4, 1), {}}, "[?,1] []"},
		{"Range", nil, []op.Fact{known(0), {Ints: []int{7}}, known(2)}, "[4] []"},
		{"Cast", op.With("DstT", tensor.Int64), []op.Fact{op.FactOf(i32(4, -1))}, "[2] [4 -1]"},
		{"Cast", op.With("DstT", tensor.Float32), []op.Fact{op.FactOf(i32(4, -1))}, "[2] []"},
	} {
		facts, err := d.Infer(test.op, test.attrs, slices.Repeat(list(i32()), len(test.facts)), test.facts...)
		if got := fmt.Sprint(facts[0].Shape, facts[0].Ints); err != nil || got != test.want {
			t.Errorf("%s of %v: got %s, %v; want %s", test.op, test.facts, got, err, test.want)
		}
	}
}
