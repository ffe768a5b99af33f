package conv

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func TestSmallInputsAreCostlyIfTheAttributesMakeThemSo(t *testing.T) {
	d, ones, window := kerneltest.New(t, Ops()), []int{1, 1, 1, 1}, []int{1, 40, 40, 1}
	pool, image := op.With("ksize", window, "strides", ones, "padding", "SAME"), blank(1, 40, 40, 1)
	padded := op.With("strides", ones, "padding", "EXPLICIT", "explicit_paddings", []int{0, 0, 900, 900, 900, 900, 0, 0})
	strided := op.With("strides", []int{1, 2000, 2000, 1}, "padding", "SAME")
	pixel, huge := blank(1, 1, 1, 1), tensor.Of([]int32{1, 2000, 2000, 1})
	for name, call := range map[string]struct {
		attrs  op.Attrs
		inputs []*tensor.Tensor
	}{
		"MaxPool":                            {pool, []*tensor.Tensor{image}},
		"MaxPoolV2":                          {op.With("padding", "SAME"), []*tensor.Tensor{image, tensor.Of([]int32{1, 40, 40, 1}), tensor.Of([]int32{1, 1, 1, 1})}},
		"MaxPoolGrad":                        {pool, []*tensor.Tensor{image, image, image}},
		"AvgPool":                            {pool, []*tensor.Tensor{image}},
		"AvgPoolGrad":                        {pool, []*tensor.Tensor{sizesOf(image), image}},
		"ExtractImagePatches":                {op.With("ksizes", window, "strides", ones, "rates", ones, "padding", "SAME"), []*tensor.Tensor{image}},
		"Conv":                               {padded, []*tensor.Tensor{pixel, pixel}},
		"Conv2D":                             {padded, []*tensor.Tensor{pixel, pixel}},
		"Conv2DBackpropInput":                {strided, []*tensor.Tensor{huge, pixel, pixel}},
		"DepthwiseConv2dNative":              {padded, []*tensor.Tensor{pixel, pixel}},
		"DepthwiseConv2dNativeBackpropInput": {strided, []*tensor.Tensor{huge, pixel, pixel}},
	} {
		node, _, err := d.Prepare(name, call.attrs, call.inputs...)
		if err != nil {
			t.Fatal(err)
		}
		if cost := node.CostFunc()(call.inputs); cost < 5e5 || cost > 5e7 {
			t.Errorf("%s: millions of elements cost %d ns", name, cost)
		}
	}
}

func TestTheTapsOfAHugeWindowCountAgainstTheBudget(t *testing.T) {
	d, window := kerneltest.New(t, Ops()), []int{1, 300, 300, 1}
	d.Pool.Limit = func(bytes int, allocate func()) error {
		if bytes > 1<<20 {
			return errs.New(codes.ResourceExhausted, "no room")
		}
		allocate()
		return nil
	}
	attrs, image, pixel := op.With("ksize", window, "strides", window, "padding", "VALID"), blank(window...), blank(1, 1, 1, 1)
	filter := blank(300, 300, 1, 1)
	for name, inputs := range map[string][]*tensor.Tensor{
		"MaxPool": {image}, "AvgPool": {image}, "MaxPoolWithArgmax": {image}, "MaxPoolGrad": {image, pixel, pixel},
		"Conv2D": {image, filter}, "DepthwiseConv2dNative": {image, filter}, "Conv2DBackpropInput": {sizesOf(image), filter, pixel},
	} {
		d.Fails(codes.ResourceExhausted, "no room", name, attrs, inputs...)
	}
}
