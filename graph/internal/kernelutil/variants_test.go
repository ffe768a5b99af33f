package kernelutil_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func floatList(items ...*tensor.Tensor) tensor.Box {
	return tensor.Box{Value: variant.NewList(tensor.Float32, tensor.PartialShape{}, items)}
}

func optionalOf(components ...*tensor.Tensor) tensor.Box {
	return tensor.Box{Value: &variant.Optional{Present: len(components) > 0, Components: components}}
}

func TestSumsAndZerosOfVariants(t *testing.T) {
	c := &op.Context{Env: kerneltest.New(t).Env}
	f := func(values ...float32) *tensor.Tensor { return tensor.Of(values) }
	nested := func(count int64, list tensor.Box) tensor.Box {
		return optionalOf(tensor.Scalar(count), tensor.Scalar(list))
	}
	a, b := nested(1, floatList(f(1, 2), nil, f(3), nil)), nested(2, floatList(f(10, 20), f(5), nil, nil))
	received, err := tensor.FromProto(tensor.Scalar(a).Proto())
	if err != nil {
		t.Fatal(err)
	}
	check := func(got tensor.Box, err error, want tensor.Box) {
		t.Helper()
		if got, want := tensor.Scalar(got).Proto(), tensor.Scalar(want).Proto(); err != nil || !proto.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	for _, a := range []tensor.Box{a, tensor.MustData[tensor.Box](received)[0]} {
		sum, err := kernelutil.AddVariants(c, a, b)
		check(sum, err, nested(3, floatList(f(11, 22), f(5), f(3), nil)))
		zeros, err := kernelutil.ZerosLikeVariant(c, a)
		check(zeros, err, nested(0, floatList(f(0, 0), nil, f(0), nil)))
	}
}

func TestVariantsThatHaveNoSumOrZeros(t *testing.T) {
	c := &op.Context{Env: kerneltest.New(t).Env}
	one, word := tensor.Scalar[float32](1), optionalOf(tensor.Scalar("a"))
	for name, test := range map[string]struct {
		a, b tensor.Box
		code codes.Code
	}{
		"lengths":  {floatList(one), floatList(), codes.InvalidArgument},
		"shapes":   {floatList(one), floatList(tensor.Of([]float32{1})), codes.InvalidArgument},
		"presence": {optionalOf(one), optionalOf(), codes.InvalidArgument},
		"strings":  {word, word, codes.InvalidArgument},
		"kinds":    {optionalOf(one), floatList(one), codes.Internal},
		"empty":    {code: codes.Internal},
	} {
		if _, err := kernelutil.AddVariants(c, test.a, test.b); errs.Code(err) != test.code {
			t.Errorf("%s: got %v, want %v", name, err, test.code)
		}
	}
	for box, code := range map[tensor.Box]codes.Code{word: codes.InvalidArgument, {}: codes.Internal} {
		if _, err := kernelutil.ZerosLikeVariant(c, box); errs.Code(err) != code {
			t.Errorf("zeros: got %v, want %v", err, code)
		}
	}
}
