package arith_test

import (
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestInversesUndoTheirFunctions(t *testing.T) {
	d := kerneltest.New(t, arith.Ops())
	for function, inverse := range map[string]string{
		"Exp": "Log", "Expm1": "Log1p", "Sin": "Asin", "Cos": "Acos", "Tan": "Atan",
		"Sinh": "Asinh", "Cosh": "Acosh", "Tanh": "Atanh", "Reciprocal": "Inv",
	} {
		for _, x := range list(f32(0.25, 0.5, 1.25), vec(0.25+0.125i, 1-0.5i)) {
			d.Gives(x, inverse, nil, d.Run(function, nil, x)[0])
		}
	}
}

// The expected values at the edges are TensorFlow's.
func TestFunctionsOfOneNumber(t *testing.T) {
	d, edges := kerneltest.New(t, arith.Ops()), f32(nan, inf, -inf, 0, -1, 1, -2.5)
	for name, want := range map[string]*tensor.Tensor{
		"Abs":      f32(nan, inf, inf, 0, 1, 1, 2.5),
		"Sign":     f32(nan, 1, -1, 0, -1, 1, -1),
		"Floor":    f32(nan, inf, -inf, 0, -1, 1, -3),
		"Ceil":     f32(nan, inf, -inf, 0, -1, 1, -2),
		"Round":    f32(nan, inf, -inf, 0, -1, 1, -2),
		"Relu6":    f32(nan, 6, 0, 0, 0, 1, 0),
		"Elu":      f32(nan, inf, -1, 0, -0.63212055, 1, -0.917915),
		"Selu":     f32(nan, inf, -1.7580993, 0, -1.1113307, 1.050701, -1.6137857),
		"Softplus": f32(nan, inf, 0, 0.6931472, 0.3132617, 1.3132616, 0.07888973),
		"Softsign": f32(nan, nan, nan, 0, -0.5, 0.5, -0.71428573),
		"Lgamma":   f32(nan, inf, inf, inf, inf, 0, -0.056243714),
		"Digamma":  f32(nan, inf, nan, nan, nan, -0.5772159, 1.1031568),
		"Erf":      f32(nan, 1, -1, 0, -0.8427008, 0.8427008, -0.999593),
		"Erfc":     f32(nan, 0, 2, 1, 1.8427008, 0.1572992, 1.999593),
		"Erfinv":   f32(nan, nan, nan, 0, -inf, inf, nan),
		"IsNan":    vec(true, false, false, false, false, false, false),
		"IsInf":    vec(false, true, true, false, false, false, false),
		"IsFinite": vec(false, false, false, true, true, true, true),
	} {
		t.Run(name, func(t *testing.T) { kerneltest.New(t, arith.Ops()).Gives(want, name, nil, edges) })
	}
	for name, want := range map[string]*tensor.Tensor{
		"ReluGrad":     f32(0, 2, 0, 0, 0, 2, 0),
		"Relu6Grad":    f32(0, 0, 0, 0, 0, 2, 0),
		"EluGrad":      f32(2, 2, -inf, 2, 0, 2, -3),
		"SeluGrad":     f32(2.101402, 2.101402, -inf, 2.101402, 1.5161986, 2.101402, -1.4838014),
		"SoftplusGrad": f32(nan, 2, 0, 1, 0.53788286, 1.4621172, 0.15171635),
		"SoftsignGrad": f32(nan, 0, 0, 2, 0.5, 0.5, 0.1632653),
	} {
		d.Gives(want, name, nil, filled[float32](edges.Shape(), 2), edges)
	}
}

func TestFunctionsOfTwoNumbers(t *testing.T) {
	x, y := f32(0, 0, nan, inf, -7, 1), f32(0, nan, 0, 0, 2, -1)
	for name, want := range map[string]*tensor.Tensor{
		"MulNoNan":          f32(0, nan, 0, 0, -14, -1),
		"DivNoNan":          f32(0, nan, 0, 0, -3.5, -1),
		"Xdivy":             f32(0, 0, nan, inf, -3.5, -1),
		"Xlogy":             f32(0, 0, nan, -inf, -4.8520303, nan),
		"Xlog1py":           f32(0, 0, nan, nan, -7.690286, -inf),
		"TruncateDiv":       f32(nan, nan, nan, inf, -3, -1),
		"TruncateMod":       f32(nan, nan, nan, nan, -1, 0),
		"Pow":               f32(1, nan, 1, 1, 49, 1),
		"Atan2":             f32(0, nan, nan, math.Pi/2, -1.2924967, 3*math.Pi/4),
		"Minimum":           f32(0, nan, nan, 0, -7, -1),
		"SquaredDifference": f32(0, nan, nan, inf, 81, 4),
		"SigmoidGrad":       f32(0, nan, nan, nan, -112, 0),
		"SqrtGrad":          f32(0, nan, 0, 0, -1.0/7, -0.5),
		"RsqrtGrad":         f32(0, nan, 0, 0, 343, 0.5),
		"ReciprocalGrad":    f32(0, nan, 0, 0, -98, 1),
		"NotEqual":          vec(false, true, true, true, true, true),
		"LessEqual":         vec(true, false, false, false, true, false),
		"ApproximateEqual":  vec(true, false, false, false, false, false),
	} {
		t.Run(name, func(t *testing.T) { kerneltest.New(t, arith.Ops()).Gives(want, name, nil, x, y) })
	}
}

func TestIntegersAndBits(t *testing.T) {
	d, i8 := kerneltest.New(t, arith.Ops()), vec[int8]
	d.Gives(i32(3, -3), "Div", nil, i32(7, -7), i32(2))
	d.Gives(i32(1, -1), "Mod", nil, i32(7, -7), i32(-2))
	d.Gives(i32(1, -243, 0), "Pow", nil, i32(0, -3, 2), i32(0, 5, 32))
	d.Gives(i8(1, -128, -128), "LeftShift", nil, i8(1), i8(-1, 8, 7))
	d.Gives(i8(-1, 64, 16), "RightShift", nil, i8(-128, 64, 64), i8(9, -1, 2))
	d.Gives(i8(8), "BitwiseAnd", nil, i8(12), i8(10))
	d.Gives(i8(14), "BitwiseOr", nil, i8(12), i8(10))
	d.Gives(i8(6), "BitwiseXor", nil, i8(12), i8(10))
	d.Gives(i8(-13), "Invert", nil, i8(12))
	d.Gives(vec[uint8](8, 2), "PopulationCount", nil, i8(-1, 3))
	d.Gives(vec(true, false), "LogicalOr", nil, vec(true, false), vec(false))
	d.Gives(vec(false, true), "LogicalNot", nil, vec(true, false))
	d.Fails(codes.InvalidArgument, "negative power -1", "Pow", nil, i32(2), i32(1, -1))
	d.Fails(codes.InvalidArgument, "division by zero", "Mod", nil, i32(2), i32(0))
}

func TestComplexNumbers(t *testing.T) {
	d, z := kerneltest.New(t, arith.Ops()), vec[complex64](3+4i)
	d.Gives(z, "Complex", nil, f32(3), f32(4))
	d.Gives(f32(3), "Real", nil, z)
	d.Gives(f32(4), "Imag", nil, z)
	d.Gives(f32(5), "ComplexAbs", nil, z)
	d.Gives(f32(0.9272952), "Angle", nil, z)
	d.Gives(vec[complex64](3-4i), "Conj", nil, z)
	d.Gives(vec(0, 0.6+0.8i), "Sign", nil, vec(0, 3+4i))
	d.Gives(vec(5+0i), "SquaredDifference", nil, vec(1+2i), vec(0i))
	d.Gives(vec(14-2i), "SigmoidGrad", nil, vec(1+2i), vec(3+1i))
	d.Gives(vec(0.1+0.7i), "SqrtGrad", nil, vec(1+2i), vec(3+1i))
	d.Fails(codes.InvalidArgument, "Tout must be float32", "Real", op.With("Tout", tensor.Float64), z)
}

func TestOtherReductionsAndScans(t *testing.T) {
	d, grid, last := kerneltest.New(t, arith.Ops()), tensor.Of([]float32{3, -4, 1, nan}, 2, 2), tensor.Scalar[int32](-1)
	d.Gives(f32(-12, nan), "Prod", nil, grid, last)
	d.Gives(f32(3, nan), "Max", nil, grid, last)
	d.Gives(f32(-4, nan), "Min", nil, grid, last)
	d.Gives(f32(5, nan), "EuclideanNorm", nil, grid, last)
	d.Gives(f32(3, 4), "EuclideanNorm", nil, f32(3, -4), i32())
	d.Gives(tensor.Scalar(-inf), "Max", nil, f32(), last)
	d.Gives(tensor.Scalar[int32](math.MaxInt32), "Min", nil, i32(), last)
	d.Gives(tensor.Scalar(false), "All", nil, vec(true, false), last)
	d.Gives(tensor.Scalar(true), "Any", nil, vec(true, false), last)
	d.Gives(tensor.Scalar[float32](4.5), "L2Loss", nil, tensor.Scalar[float32](3))
	d.Gives(f32(4, nan), "BiasAddGrad", nil, grid)
	d.Gives(f32(6, 6), "BiasAddGrad", op.With("data_format", "NCHW"), filled[float32](tensor.Shape{2, 2, 3}, 1))
	d.Gives(i32(12, 4, 1), "Cumprod", op.With("exclusive", true, "reverse", true), i32(2, 3, 4), last)
	d.Gives(f32(-inf, -inf, 1000, 1000+math.Ln2), "CumulativeLogsumexp", nil, f32(-inf, -inf, 1000, 1000), last)
	d.Fails(codes.InvalidArgument, "rank 2 or more", "BiasAddGrad", nil, f32(1))
}

func TestClipsChecksAndSpacings(t *testing.T) {
	d, number, count := kerneltest.New(t, arith.Ops()), tensor.Scalar[float32], tensor.Scalar[int32]
	d.Gives(f32(nan, 1, 3, 2), "ClipByValue", nil, f32(nan, 1, 5, 5), f32(0, nan, 3, 0), number(2))
	d.Gives(f32(1, 1.5, 2), "LinSpace", nil, number(1), number(2), count(3))
	d.Gives(f32(1), "LinSpace", nil, number(1), number(2), count(1))
	d.Gives(f32(1), "CheckNumerics", op.With("message", "loss"), f32(1))
	d.Fails(codes.InvalidArgument, "loss: the tensor holds -Inf and NaN, first at element 1", "CheckNumerics", op.With("message", "loss"), f32(1, nan, -inf))
	d.Fails(codes.InvalidArgument, "a bound must", "ClipByValue", nil, zeros(2), zeros(1), number(1))
	d.Fails(codes.InvalidArgument, "positive", "LinSpace", nil, number(1), number(2), count(0))
}
