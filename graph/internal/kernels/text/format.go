package text

import (
	"strconv"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const formatCost = 4 * stringCost

func formatOps() []op.Op {
	return []op.Op{{
		Signature: `AsString(input: T) -> (output: string)
			{precision: int = -1, scientific: bool = false, shortest: bool = false, width: int = -1, fill: string = ''}`,
		Shape: op.SameShape,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Int8: asString(appendSigned[int8]), tensor.Uint8: asString(appendUnsigned[uint8]),
			tensor.Int16: asString(appendSigned[int16]), tensor.Uint16: asString(appendUnsigned[uint16]),
			tensor.Int32: asString(appendSigned[int32]), tensor.Uint32: asString(appendUnsigned[uint32]),
			tensor.Int64: asString(appendSigned[int64]), tensor.Uint64: asString(appendUnsigned[uint64]),
			tensor.Float32: asString(appendFloat[float32]), tensor.Complex64: asString(appendComplex[complex64]),
			tensor.Float64: asString(appendFloat[float64]), tensor.Complex128: asString(appendComplex[complex128]),
			tensor.Bool: asString(appendBool), tensor.String: asString(appendString),
		}),
		Cost: kernelutil.PerElement(formatCost),
		NodeCost: func(n *op.Node) kernelutil.CostFunc {
			length := min(max(n.Int("width"), n.Int("precision"), 0), maxField)
			return func(inputs []*tensor.Tensor) int { return (formatCost+length)*inputs[0].Size() + textCost(inputs) }
		},
	}}
}

func asString[T tensor.Element](write func([]byte, T, *style) []byte) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		s, err := styleOf(n)
		if err != nil {
			return nil, err
		}
		length := max(s.width, s.precision)
		return func(c *op.Context) error {
			values := tensor.MustData[T](c.Inputs[0])
			c.Reserve(len(values), length) // Refuses at once what the builders would in the end.
			texts := op.Output[string](c, 0, c.Inputs[0].Shape())
			return c.Parallel(len(values), formatCost+length, func(first, end int) {
				b := newBuilder(c)
				for i := first; i < end; i++ {
					b.buffer = write(b.buffer, values[i], s)
					texts[i] = b.finish()
				}
			})
		}, nil
	}
}

func appendSigned[T kernelutil.Signed](to []byte, value T, s *style) []byte {
	return s.pad(strconv.AppendInt(s.appendPlus(to, value < 0), int64(value), 10), len(to), true)
}

func appendUnsigned[T kernelutil.Unsigned](to []byte, value T, s *style) []byte {
	return s.pad(strconv.AppendUint(to, uint64(value), 10), len(to), true)
}

func appendFloat[T kernelutil.Float](to []byte, value T, s *style) []byte {
	return s.appendFloat(to, float64(value))
}

func appendComplex[T kernelutil.Complex](to []byte, value T, s *style) []byte {
	z := complex128(value)
	to = s.appendFloat(append(to, '('), real(z))
	to = s.appendFloat(append(to, ','), imag(z))
	return append(to, ')')
}

// appendBool ignores the width, as TensorFlow does.
func appendBool(to []byte, value bool, _ *style) []byte { return strconv.AppendBool(to, value) }

func appendString(to []byte, value string, s *style) []byte {
	return s.pad(append(to, value...), len(to), false)
}
