package text

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func words(values ...string) *tensor.Tensor { return tensor.Of(values) }

// The expected strings are TensorFlow 2.19's.
func TestAsString(t *testing.T) {
	d := kerneltest.New(t, Ops())
	floats := tensor.Of([]float32{1.5, float32(math.Copysign(0, -1)), float32(math.NaN()), float32(math.Inf(-1)), 1e-5, 123456789, 1e5, 1e6})
	signed, unsigned := tensor.Of([]int8{5, -7}), tensor.Of([]uint64{5, 200})
	for _, test := range []struct {
		input *tensor.Tensor
		attrs op.Attrs
		want  string
	}{
		{floats, nil, "1.500000|-0.000000|nan|-inf|0.000010|123456792.000000|100000.000000|1000000.000000"},
		{floats, op.With("shortest", true), "1.5|-0|nan|-inf|1e-05|1.23457e+08|100000|1e+06"},
		{floats, op.With("shortest", true, "precision", 0), "2|-0|nan|-inf|1e-05|1e+08|1e+05|1e+06"},
		{floats, op.With("shortest", true, "precision", 3, "width", 9, "fill", "0"),
			"0000001.5|-00000000|      nan|     -inf|00001e-05|01.23e+08|00001e+05|00001e+06"},
		{floats, op.With("shortest", true, "fill", "#"), "1.50000|-0.00000|nan|-inf|1.00000e-05|1.23457e+08|100000.|1.00000e+06"},
		{floats, op.With("scientific", true, "precision", 0, "fill", "#"), "2.e+00|-0.e+00|nan|-inf|1.e-05|1.e+08|1.e+05|1.e+06"},
		{floats, op.With("width", 7, "precision", 1, "fill", "+"), "   +1.5|   -0.0|   +nan|   -inf|   +0.0|+123456792.0|+100000.0|+1000000.0"},
		{signed, op.With("width", 6, "fill", "0"), "000005|-00007"},
		{signed, op.With("width", 6, "fill", "-"), "5     |-7    "},
		{signed, op.With("fill", " "), " 5|-7"},
		{unsigned, op.With("width", 6, "fill", "+"), "     5|   200"},
		{tensor.Of([]bool{true, false}), op.With("width", 6), "true|false"},
		{words("ab"), op.With("width", 6, "fill", "0", "precision", 1), "    ab"},
		{tensor.Of([]complex128{1 + 2i}), op.With("width", 12, "precision", 1), "(         1.0,         2.0)"},
		{tensor.Of([]tensor.F16{tensor.ToF16(1.1)}), op.With("shortest", true), "1.09961"},
	} {
		d.Gives(words(strings.Split(test.want, "|")...), "AsString", test.attrs, test.input)
	}
	d.Fails(codes.InvalidArgument, "choices", "AsString", op.With("fill", "00"), floats)
	d.Fails(codes.InvalidArgument, "both", "AsString", op.With("shortest", true, "scientific", true), floats)
	d.Fails(codes.InvalidArgument, "apply to int8", "AsString", op.With("precision", 1), signed)
	d.Fails(codes.InvalidArgument, "at most", "AsString", op.With("width", 1<<40), signed)
	d.Fails(codes.ResourceExhausted, "limit", "AsString", op.With("width", maxField), tensor.Of(make([]int8, 1<<19)))
}

func TestStringJoin(t *testing.T) {
	d := kerneltest.New(t, Ops())
	parts, want := make([]string, 2000), make([]string, 2000)
	for i := range parts {
		parts[i] = strconv.Itoa(i)
		want[i] = parts[i] + "·and·" + parts[i]
	}
	matrix := tensor.Of(parts, 2, 1000)
	d.Gives(tensor.Of(want, 2, 1000), "StringJoin", op.With("separator", "·"), matrix, tensor.Scalar("and"), matrix)
	d.Gives(tensor.Scalar("ab"), "StringJoin", nil, tensor.Scalar("a"), tensor.Scalar("b"))
	d.Gives(tensor.Scalar(""), "StringJoin", nil)
	d.Gives(words(), "StringJoin", nil, tensor.Scalar("a"), words())
	d.Fails(codes.InvalidArgument, "[1] and [2]", "StringJoin", nil, words("a"), words("a", "b"))
}
