package arith

import (
	"math"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func castOp() op.Op {
	return op.Op{
		Signature: "Cast(x: SrcT) -> (y: DstT) {Truncate: bool = false}",
		Shape:     inferCast,
		Kernel:    newCast,
		Cost:      kernelutil.Linear,
	}
}

func newCast(n *op.Node) (op.Kernel, error) {
	from, to := n.Type("SrcT"), n.Type("DstT")
	if from == to {
		return func(c *op.Context) error {
			c.SetOutput(0, c.Inputs[0])
			return nil
		}, nil
	}
	convert := conversionBetween(from, to, n.Bool("Truncate"))
	if convert == nil {
		return nil, errs.New(codes.Unimplemented, "%v can't be cast to %v", from, to)
	}
	return func(c *op.Context) error {
		return convert(c, c.NewOutput(0, to, c.Inputs[0].Shape()), c.Inputs[0])
	}, nil
}

func inferCast(in *op.Inference) error {
	out := &in.Outputs[0]
	out.Shape = in.Inputs[0].Shape
	switch in.Type("DstT") {
	case tensor.Int64:
		out.Ints = in.Inputs[0].Ints
	case tensor.Int32:
		out.Ints = slices.Clone(in.Inputs[0].Ints)
		for i, value := range out.Ints {
			if value != op.UnknownInt {
				out.Ints[i] = int(int32(value))
			}
		}
	}
	return nil
}

// conversion sets one tensor from another of the same size.
type conversion func(c *op.Context, to, from *tensor.Tensor) error

// converting is compiled for every pair of types, so it does without [unary] and its methods.
func converting[From, To tensor.Element](loop unaryLoop[From, To]) conversion {
	return func(c *op.Context, to, from *tensor.Tensor) error { return applyLoop(c, loop, 1, to, from) }
}

// conversionBetween returns nil if there is none. A type that Go doesn't count as a
// real number goes by way of one that it does.
func conversionBetween(from, to tensor.DType, truncate bool) conversion {
	via := func(middle tensor.DType, first conversion) conversion {
		if middle == to {
			return first
		}
		return chain(first, middle, conversionBetween(middle, to, truncate))
	}
	switch from {
	case tensor.Int8:
		return fromReal[int8](to)
	case tensor.Int16:
		return fromReal[int16](to)
	case tensor.Int32:
		return fromReal[int32](to)
	case tensor.Int64:
		return fromReal[int64](to)
	case tensor.Uint8:
		return fromReal[uint8](to)
	case tensor.Uint16:
		return fromReal[uint16](to)
	case tensor.Uint32:
		return fromReal[uint32](to)
	case tensor.Uint64:
		return fromReal[uint64](to)
	case tensor.Float32:
		return fromFloat[float32](to, truncate)
	case tensor.Float64:
		// TensorFlow rounds a float64 to a bfloat16 even when told to truncate.
		return fromFloat[float64](to, truncate && to != tensor.BFloat16)
	case tensor.Bool:
		return via(tensor.Uint8, converting(fromBools))
	case tensor.Float16:
		return via(tensor.Float32, converting(fromF16))
	case tensor.BFloat16:
		return via(tensor.Float32, converting(fromBF16))
	case tensor.Complex64:
		if to == tensor.Complex128 {
			return converting(convertComplex[complex64, complex128])
		}
		return via(tensor.Float32, converting(realPart[complex64, float32]))
	case tensor.Complex128:
		if to == tensor.Complex64 && truncate {
			return converting(truncateComplex)
		}
		if to == tensor.Complex64 {
			return converting(convertComplex[complex128, complex64])
		}
		return via(tensor.Float64, converting(realPart[complex128, float64]))
	}
	return nil
}

func chain(first conversion, middle tensor.DType, second conversion) conversion {
	if second == nil {
		return nil
	}
	return func(c *op.Context, to, from *tensor.Tensor) error {
		between := c.Temp(middle, from.Shape())
		if err := first(c, between, from); err != nil {
			return err
		}
		return second(c, to, between)
	}
}

func fromReal[T kernelutil.Real](to tensor.DType) conversion {
	switch to {
	case tensor.Int8:
		return converting(convertReals[T, int8])
	case tensor.Int16:
		return converting(convertReals[T, int16])
	case tensor.Int32:
		return converting(convertReals[T, int32])
	case tensor.Int64:
		return converting(convertReals[T, int64])
	case tensor.Uint8:
		return converting(convertReals[T, uint8])
	case tensor.Uint16:
		return converting(convertReals[T, uint16])
	case tensor.Uint32:
		return converting(convertReals[T, uint32])
	case tensor.Uint64:
		return converting(convertReals[T, uint64])
	case tensor.Float32:
		return converting(convertReals[T, float32])
	case tensor.Float64:
		return converting(convertReals[T, float64])
	case tensor.Bool:
		return converting(toBools[T])
	case tensor.Float16:
		return converting(toF16[T])
	case tensor.BFloat16:
		return converting(toBF16[T])
	case tensor.Complex64:
		return converting(toComplex[T, complex64])
	case tensor.Complex128:
		return converting(toComplex[T, complex128])
	}
	return nil
}

// The bits in the fractions of the narrower floats.
const float16Fraction, bfloat16Fraction, float32Fraction = 10, 7, 23

// fromFloat truncates by clearing the bits that rounding would look at.
func fromFloat[T kernelutil.Float](to tensor.DType, truncate bool) conversion {
	bits := map[tensor.DType]int{tensor.Float16: float16Fraction, tensor.BFloat16: bfloat16Fraction, tensor.Float32: float32Fraction}[to]
	if !truncate || bits == 0 {
		return fromReal[T](to)
	}
	clearBits := each(func(a T) T { return T(keepFraction(float64(a), bits)) })
	return chain(converting(clearBits), tensor.DTypeOf[T](), fromReal[T](to))
}

func keepFraction(a float64, bits int) float64 {
	if math.IsNaN(a) {
		return a
	}
	return math.Float64frombits(math.Float64bits(a) &^ (1<<(52-bits) - 1))
}

func truncateComplex(y []complex64, x []complex128) {
	each(func(a complex128) complex64 {
		return complex64(complex(keepFraction(real(a), float32Fraction), keepFraction(imag(a), float32Fraction)))
	})(y, x)
}

func convertReals[T, R kernelutil.Real](y []R, x []T)      { each(func(a T) R { return R(a) })(y, x) }
func convertComplex[T, R kernelutil.Complex](y []R, x []T) { each(func(a T) R { return R(a) })(y, x) }
func toBools[T kernelutil.Real](y []bool, x []T)           { each(func(a T) bool { return a != 0 })(y, x) }
func fromBools(y []uint8, x []bool)                        { each(bit)(y, x) }
func fromF16(y []float32, x []tensor.F16)                  { each(tensor.F16.Float32)(y, x) }
func fromBF16(y []float32, x []tensor.BF16)                { each(tensor.BF16.Float32)(y, x) }

func toF16[T kernelutil.Real](y []tensor.F16, x []T) {
	each(func(a T) tensor.F16 { return tensor.ToF16(float32(a)) })(y, x)
}

func toBF16[T kernelutil.Real](y []tensor.BF16, x []T) {
	each(func(a T) tensor.BF16 { return tensor.ToBF16(float32(a)) })(y, x)
}

func toComplex[T kernelutil.Real, R kernelutil.Complex](y []R, x []T) {
	each(func(a T) R { return R(complex(float64(a), 0)) })(y, x)
}
