package conv

import (
	"math"
	"runtime"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
)

// valid returns the attributes of a plain VALID window, with some added or replaced.
func valid(more ...any) op.Attrs {
	return op.With(append([]any{"strides", []int{1, 1, 1, 1}, "padding", "VALID"}, more...)...)
}

func blank(dims ...int) *tensor.Tensor { return zeros(dims...).Tensor }

func TestWorkedExamples(t *testing.T) {
	d := kerneltest.New(t, Ops())
	// SAME puts the odd pixel of padding after the image.
	d.Gives(tensor.Of([]int32{21, 32, 3}, 1, 1, 3, 1), "Conv2D", valid("padding", "SAME"),
		tensor.Of([]int32{1, 2, 3}, 1, 1, 3, 1), tensor.Of([]int32{1, 10}, 1, 2, 1, 1))
	d.Gives(tensor.Of([]float64{2, 20, 300, 3000}, 1, 1, 1, 4), "DepthwiseConv2dNative", valid(),
		tensor.Of([]float64{2, 3}, 1, 1, 1, 2), tensor.Of([]float64{1, 10, 100, 1000}, 1, 1, 2, 2))
	d.Gives(tensor.Of([]float64{1.5, 3, 4}, 1, 1, 3, 1), "AvgPool", valid("padding", "SAME", "ksize", []int{1, 1, 2, 1}),
		tensor.Of([]float64{1, 2, 4}, 1, 1, 3, 1))
	d.Gives(tensor.Of([]int8{-1, 4, 7, -128}, 1, 1, 2, 2), "MaxPool", valid("ksize", []int{1, 1, 1, 2}, "strides", []int{1, 1, 1, 2}),
		tensor.Of([]int8{-1, -2, 3, 4, 7, 6, -128, -128}, 1, 1, 2, 4))
}

func TestMaxPoolTreatsNaNAsTensorFlowDoes(t *testing.T) {
	d, attrs := kerneltest.New(t, Ops()), valid("ksize", []int{1, 1, 2, 1})
	const lowest = -math.MaxFloat32
	nan, low := float32(math.NaN()), float32(math.Inf(-1))
	input := tensor.Of([]float32{nan, 1, 1, nan, nan, low, low}, 1, 1, 7, 1)
	output := tensor.Of([]float32{1, 1, 1, lowest, lowest, lowest}, 1, 1, 6, 1)
	d.Gives(output, "MaxPool", attrs, input)
	d.Gives(tensor.Of([]float32{1, 2, 4, 8, 16, 32, 0}, 1, 1, 7, 1), "MaxPoolGrad", attrs,
		input, output, tensor.Of([]float32{1, 2, 4, 8, 16, 32}, 1, 1, 6, 1))
}

func TestEmptyTensors(t *testing.T) {
	d := kerneltest.New(t, Ops())
	padded := valid("padding", "EXPLICIT", "explicit_paddings", []int{0, 0, 1, 1, 0, 0, 0, 0})
	for _, name := range []string{"Conv2D", "DepthwiseConv2dNative"} {
		d.Gives(blank(1, 0, 0, 1), name, valid(), blank(1, 2, 2, 1), blank(3, 3, 1, 1))
		d.Gives(blank(1, 0, 0, 1), name, valid("strides", []int{1, 3, 3, 1}), blank(1, 2, 2, 1), blank(7, 7, 1, 1))
		d.Gives(blank(0, 2, 2, 1), name, valid(), blank(0, 2, 2, 1), blank(1, 1, 1, 1))
		d.Gives(blank(1, 2, 2, 0), name, valid(), blank(1, 2, 2, 1), blank(1, 1, 1, 0))
		d.Gives(blank(1, 2, 2, 1), name, padded, blank(1, 0, 2, 1), blank(1, 1, 1, 1))
	}
	d.Gives(blank(1, 2, 2, 2), "Conv2D", valid(), blank(1, 2, 2, 0), blank(1, 1, 1, 2))
	d.Gives(blank(1, 1, 1, 2), "Conv2DBackpropFilter", valid(), blank(0, 2, 2, 1), tensor.Of([]int32{1, 1, 1, 2}), blank(0, 2, 2, 2))
	wide := valid("ksize", []int{1, 3, 3, 1})
	d.Gives(blank(0, 1, 1, 2), "AvgPool", wide, blank(0, 3, 3, 2))
	d.Gives(blank(1, 2, 2, 1), "MaxPoolGrad", wide, blank(1, 2, 2, 1), blank(1, 0, 0, 1), blank(1, 0, 0, 1))
}

func TestBadConvolutions(t *testing.T) {
	d, image, filter := kerneltest.New(t, Ops()), blank(1, 2, 2, 4), blank(1, 1, 4, 1)
	explicit := func(pads ...int) op.Attrs { return valid("padding", "EXPLICIT", "explicit_paddings", pads) }
	for words, attrs := range map[string]op.Attrs{
		"strides must be 4":           valid("strides", []int{1, 1}),
		"dilations must be 4":         valid("dilations", []int{1, 0, 1, 1}),
		"must be empty":               valid("explicit_paddings", make([]int, 8)),
		"explicit_paddings must be 8": explicit(0, 0, -1, 0, 0, 0, 0, 0),
		"can't pad the batch":         explicit(1, 0, 0, 0, 0, 0, 0, 0),
	} {
		d.Fails(codes.InvalidArgument, words, "Conv2D", attrs, image, filter)
	}
	for words, filter := range map[string]*tensor.Tensor{
		"negative": blank(4, 1, 4, 1), "not a multiple": blank(1, 1, 3, 1), "2 groups": blank(1, 1, 2, 3),
		"no weights": blank(0, 1, 4, 1), "rank 4": blank(1, 4, 1), "over the limit": blank(1<<40, 1, 4, 0),
	} {
		d.Fails(codes.InvalidArgument, words, "Conv2D", valid(), image, filter)
	}
	d.Fails(codes.InvalidArgument, "rank 4", "Conv2D", valid("data_format", "NCHW"), blank(4), filter)
	d.Fails(codes.Unimplemented, "batch", "Conv2D", valid("strides", []int{2, 1, 1, 1}), image, filter)
	d.Fails(codes.ResourceExhausted, "limit", "Conv2D", explicit(0, 0, 1<<20, 0, 1<<20, 0, 0, 0), image, filter)

	d.Fails(codes.InvalidArgument, "filter has 2", "DepthwiseConv2dNative", valid(), image, blank(1, 1, 2, 1))
	d.Fails(codes.InvalidArgument, "equal", "DepthwiseConv2dNative", valid("strides", []int{1, 1, 2, 1}), image, filter)
	for words, sizes := range map[string]*tensor.Tensor{
		"[1,2,2,3]": tensor.Of([]int32{1, 1, 4, 3}), "negative": tensor.Of([]int32{1, 1, 4, -1}), "vector": tensor.Scalar[int32](1),
	} {
		d.Fails(codes.InvalidArgument, words, "Conv2DBackpropFilter", valid(), image, sizes, blank(1, 2, 2, 1))
	}
}

func TestBadPools(t *testing.T) {
	d, image := kerneltest.New(t, Ops()), blank(1, 2, 2, 4)
	pool := func(size ...int) op.Attrs { return valid("ksize", size, "strides", size) }
	d.Fails(codes.InvalidArgument, "negative", "AvgPool", valid("ksize", []int{1, 4, 1, 1}), image)
	d.Fails(codes.InvalidArgument, "rank 4", "MaxPool", pool(1, 2, 2, 1), blank(2, 2, 1))
	d.Fails(codes.InvalidArgument, "ksize must be", "MaxPool", valid("ksize", []int{1, 0, 1, 1}), image)
	d.Fails(codes.InvalidArgument, "shorter", "MaxPool",
		valid("ksize", []int{1, 2, 2, 1}, "padding", "EXPLICIT", "explicit_paddings", []int{0, 0, 2, 0, 0, 0, 0, 0}), image)
	d.Fails(codes.InvalidArgument, "grad must have shape [1,1,1,4]", "MaxPoolGrad", pool(1, 2, 2, 1), image, blank(1, 1, 1, 4), image)
	d.Fails(codes.Unimplemented, "batch", "MaxPool", pool(2, 1, 1, 1), image)
	d.Fails(codes.Unimplemented, "channels", "AvgPool", pool(1, 1, 1, 2), image)
	d.Fails(codes.Unimplemented, "one pixel", "MaxPool", pool(1, 2, 1, 2), image)
	d.Fails(codes.Unimplemented, "not a multiple", "MaxPool", pool(1, 1, 1, 3), image)
}

func TestInferredShapes(t *testing.T) {
	d, unranked := kerneltest.New(t, Ops()), tensor.PartialShape{}
	for _, test := range []struct {
		name   string
		attrs  op.Attrs
		inputs []tensor.PartialShape
		want   string
	}{
		{"Conv2D", valid(), []tensor.PartialShape{tensor.Ranked(-1, 9, -1, 3), tensor.Ranked(3, 3, 3, 8)}, "[?,7,?,8]"},
		{"Conv2D", valid("padding", "SAME", "data_format", "NCHW"), []tensor.PartialShape{tensor.Ranked(2, 3, 9, 7), unranked}, "[2,?,9,7]"},
		{"DepthwiseConv2dNative", valid(), []tensor.PartialShape{unranked, tensor.Ranked(3, 3, 4, 2)}, "[?,?,?,8]"},
		{"AvgPool", valid("ksize", []int{1, 2, 2, 1}), []tensor.PartialShape{tensor.Ranked(-1, 5, 4, 3)}, "[?,4,3,3]"},
	} {
		var examples []*tensor.Tensor
		var facts []op.Fact
		for _, shape := range test.inputs {
			examples, facts = append(examples, blank(1)), append(facts, op.Fact{Shape: shape})
		}
		outputs, err := d.Infer(test.name, test.attrs, examples, facts...)
		if got := outputs[0].Shape.String(); err != nil || got != test.want {
			t.Errorf("%s of %v is %s, %v; want %s", test.name, test.inputs, got, err, test.want)
		}
	}
}

func BenchmarkOps(b *testing.B) {
	same, halving := valid("padding", "SAME"), valid("padding", "SAME", "strides", []int{1, 2, 2, 1}, "ksize", []int{1, 3, 3, 1})
	filled := func(dims ...int) *tensor.Tensor { return trial{random: newRandom()}.filled(dims...).Tensor }
	for _, test := range []struct {
		name   string
		attrs  op.Attrs
		inputs []*tensor.Tensor
	}{
		{"Conv2D", halving, []*tensor.Tensor{filled(1, 224, 224, 3), filled(7, 7, 3, 64)}},
		{"Conv2D", same, []*tensor.Tensor{filled(1, 56, 56, 64), filled(3, 3, 64, 64)}},
		{"Conv2D", same, []*tensor.Tensor{filled(1, 14, 14, 1024), filled(1, 1, 1024, 256)}},
		{"Conv2D", same, []*tensor.Tensor{filled(1, 7, 7, 512), filled(3, 3, 512, 512)}},
		{"Conv2DBackpropFilter", same, []*tensor.Tensor{filled(32, 14, 14, 32), tensor.Of([]int32{3, 3, 32, 64}), filled(32, 14, 14, 64)}},
		{"DepthwiseConv2dNative", same, []*tensor.Tensor{filled(1, 56, 56, 144), filled(3, 3, 144, 1)}},
		{"MaxPool", halving, []*tensor.Tensor{filled(1, 112, 112, 64)}},
	} {
		b.Run(test.name+test.inputs[0].Shape().String(), func(b *testing.B) {
			d := kerneltest.New(b, Ops())
			d.Threads = parallel.NewPool(runtime.GOMAXPROCS(0))
			_, kernel, err := d.Prepare(test.name, test.attrs, test.inputs...)
			if err != nil {
				b.Fatal(err)
			}
			c, outputs := &op.Context{Env: d.Env}, make([]*tensor.Tensor, 1)
			for b.Loop() {
				if err := c.Call(kernel, test.inputs, outputs); err != nil {
					b.Fatal(err)
				}
				outputs[0].Release()
				outputs[0] = nil
			}
		})
	}
}
