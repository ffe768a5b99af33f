package conv

import (
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func dot(a, b *tensor.Tensor) (sum float32) {
	for i, value := range tensor.MustData[float32](a) {
		sum += value * tensor.MustData[float32](b)[i]
	}
	return sum
}

// A convolution is linear in its input and in its filter, so each gradient is fixed by one identity.
func TestVolumeGradientsAreAdjoint(t *testing.T) {
	d, r := kerneltest.New(t, Ops()), trial{random: newRandom()}
	filled := func(dims ...int) *tensor.Tensor {
		return tensor.Of(tensor.MustData[float32](r.filled(1, 1, 1, tensor.Shape(dims).Size()).Tensor), dims...)
	}
	lengths := func(most int) []int {
		return []int{1, 1 + r.random.IntN(most), 1 + r.random.IntN(most), 1 + r.random.IntN(most), 1}
	}
	for i := range 40 {
		size := lengths(3)
		attrs := op.With("strides", lengths(4), "dilations", lengths(2), "padding", []string{"SAME", "VALID"}[i%2])
		x, w := filled(2, 5, 6, 7, 2), filled(size[1], size[2], size[3], 2, 3)
		y := d.Run("Conv3D", attrs, x, w)[0]
		dy := filled(y.Shape()...)
		dx, dw := d.Run("Conv3DBackpropInputV2", attrs, sizesOf(x), w, dy)[0], d.Run("Conv3DBackpropFilterV2", attrs, x, sizesOf(w), dy)[0]
		if want := dot(y, dy); dot(x, dx) != want || dot(w, dw) != want {
			t.Errorf("%v: the gradients give %v and %v, not %v", attrs, dot(x, dx), dot(w, dw), want)
		}
		d.Gives(y, "Conv", attrs, x, w)
	}
}

func TestVolumePools(t *testing.T) {
	d, attrs := kerneltest.New(t, Ops()), valid("ksize", []int{1, 2, 1, 1, 1}, "strides", []int{1, 1, 1, 1, 1})
	planes := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, len(values)/2, 1, 2, 1) }
	x, dy := planes(1, 8, 3, 2, 2, 4), planes(2, 4, 6, 8)
	d.Gives(planes(3, 8, 3, 4), "MaxPool3D", attrs, x)
	d.Gives(planes(2, 5, 2.5, 3), "AvgPool3D", attrs, x)
	d.Gives(planes(0, 4, 8, 0, 0, 8), "MaxPool3DGrad", attrs, x, planes(3, 8, 3, 4), dy)
	d.Gives(planes(1, 2, 4, 6, 3, 4), "AvgPool3DGrad", attrs, sizesOf(x), dy)
}

func TestMaxPool3DKeepsNegativeInfinityExceptOverPadding(t *testing.T) {
	d, size, low := kerneltest.New(t, Ops()), []int{1, 1, 1, 2, 1}, float32(math.Inf(-1))
	attrs := op.With("ksize", size, "strides", size, "padding", "SAME")
	d.Gives(tensor.Of([]float32{low, -math.MaxFloat32}, 1, 1, 1, 2, 1), "MaxPool3D", attrs, tensor.Of([]float32{low, low, low}, 1, 1, 1, 3, 1))
}

func TestMaxPool3DGradGoesToEveryElementNearTheMaximum(t *testing.T) {
	d, size := kerneltest.New(t, Ops()), []int{1, 2, 2, 1, 1}
	x := tensor.Of([]float32{3 - 1e-6, 2.9999, 3, 3}, 1, 2, 2, 1, 1)
	pooled, dy := tensor.Of([]float32{3}, 1, 1, 1, 1, 1), tensor.Of([]float32{5}, 1, 1, 1, 1, 1)
	attrs := op.With("ksize", size, "strides", size, "padding", "VALID")
	d.Gives(tensor.Of([]float32{5, 0, 5, 5}, x.Shape()...), "MaxPool3DGrad", attrs, x, pooled, dy)
	attrs[FirstMaximum] = op.Attr(true)
	d.Gives(tensor.Of([]float32{0, 0, 5, 0}, x.Shape()...), "MaxPool3DGrad", attrs, x, pooled, dy)
}

func TestMaxPoolWithArgmax(t *testing.T) {
	d, x := kerneltest.New(t, Ops()), tensor.Of([]float32{1, 2, 7, 7}, 2, 1, 2, 1)
	for counted, want := range map[bool][]int64{false: {1, 0}, true: {1, 2}} {
		got := d.Run("MaxPoolWithArgmax", valid("ksize", []int{1, 1, 2, 1}, "include_batch_in_index", counted), x)
		kerneltest.Near(t, got[0], tensor.Of([]float32{2, 7}, 2, 1, 1, 1), 0)
		kerneltest.Near(t, got[1], tensor.Of(want, 2, 1, 1, 1), 0)
	}
}

func TestOtherSpellingsOfShapes(t *testing.T) {
	d, filter := kerneltest.New(t, Ops()), tensor.Of([]float32{1, 10}, 1, 2, 1, 1)
	d.Gives(tensor.Of([]float32{21, 43}, 1, 2, 1, 1, 1), "Conv", valid("batch_dims", 2), tensor.Of([]float32{1, 2, 3, 4}, 1, 2, 1, 2, 1), filter)
	d.Gives(tensor.Of([]float32{21}, 1, 1, 1), "Conv", valid("batch_dims", 0, "data_format", "CHANNELS_FIRST"), tensor.Of([]float32{1, 2}, 1, 1, 2), filter)
	d.Gives(tensor.Of([]float32{3, 30}, 1, 1, 2, 1), "Conv2DBackpropInput", valid(), intVector(1, 2), filter, tensor.Of([]float32{3}, 1, 1, 1, 1))
}

func TestExtractImagePatches(t *testing.T) {
	attrs := valid("padding", "SAME", "ksizes", []int{1, 1, 2, 1}, "rates", []int{1, 1, 2, 1})
	kerneltest.New(t, Ops()).Gives(tensor.Of([]int16{0, 2, 1, 3, 2, 0}, 1, 1, 3, 2), "ExtractImagePatches", attrs, tensor.Of([]int16{1, 2, 3}, 1, 1, 3, 1))
}

func TestBadSpelledShapes(t *testing.T) {
	d, image, filter := kerneltest.New(t, Ops()), blank(1, 2, 2, 1), blank(1, 1, 1, 1)
	for _, name := range []string{"Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput"} {
		d.Fails(codes.InvalidArgument, "negative", name, valid(), intVector(1, -2, 2, 1), filter, image)
		d.Fails(codes.InvalidArgument, "rank 4", name, valid("data_format", "NCHW"), intVector(1), filter, image)
		d.Fails(codes.InvalidArgument, "out_backprop must have", name, valid(), intVector(1, 3, 2, 1), filter, image)
	}
	d.Fails(codes.InvalidArgument, "grad must have", "AvgPoolGrad", valid("ksize", []int{1, 2, 2, 1}), sizesOf(image), image)
	d.Fails(codes.InvalidArgument, "ksize must be 4", "MaxPoolV2", op.With("padding", "SAME"), image, intVector(2), intVector(1, 1, 1, 1))
	d.Fails(codes.InvalidArgument, "not 2 groups", "Conv", valid("groups", 2), image, filter)
}
