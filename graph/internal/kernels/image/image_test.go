package image

import (
	"math"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ints(values ...int32) *tensor.Tensor     { return tensor.Of(values) }
func floats(values ...float32) *tensor.Tensor { return tensor.Of(values) }
func scalar(value float32) *tensor.Tensor     { return tensor.Scalar(value) }

// generated returns what f gives for each index below n.
func generated[T any](n int, f func(i int) T) []T {
	return table(&op.Context{Env: &op.Env{Pool: new(tensor.Pool)}}, n, f)
}

// strip is an image of one row and one channel.
func strip[T tensor.Element](values ...T) *tensor.Tensor {
	return tensor.Of(values, 1, 1, len(values), 1)
}

func TestResizing(t *testing.T) {
	d, corners, centres := kerneltest.New(t, Ops()), op.With("align_corners", true), op.With("half_pixel_centers", true)
	d.Gives(strip[float32](0, 4, 8, 8), "ResizeBilinear", nil, strip[uint8](0, 8), ints(1, 4))
	d.Gives(strip[float32](0, 2, 6, 8), "ResizeBilinear", centres, strip[int64](0, 8), ints(1, 4))
	d.Gives(tensor.Of([]float32{0, 1, 2, 2, 3, 4, 4, 5, 6}, 1, 3, 3, 1), "ResizeBilinear", corners, tensor.Of([]float32{0, 2, 4, 6}, 1, 2, 2, 1), ints(3, 3))
	d.Gives(strip[int16](1, 3), "ResizeNearestNeighbor", nil, strip[int16](1, 2, 3, 4), ints(1, 2))
	d.Gives(strip[int16](2, 4), "ResizeNearestNeighbor", centres, strip[int16](1, 2, 3, 4), ints(1, 2))
	d.Gives(strip[int16](1, 3, 4), "ResizeNearestNeighbor", corners, strip[int16](1, 2, 3, 4), ints(1, 3))
	d.Gives(strip[float32](4, 10), "ResizeArea", nil, strip[float32](3, 6, 12), ints(1, 2))
	// These three are TensorFlow's.
	d.Gives(tensor.Of([]float32{6, 6}, 1, 2, 1, 1), "ResizeArea", corners, strip[float32](5, 7), ints(2, 1))
	d.Gives(strip[float32](1, 1.631713, 2.8633673, 5.769664, 8.384187), "ResizeBicubic", nil, strip[float32](1, 2, 4, 8), ints(1, 5))
	d.Gives(strip[float32](0.9568763, 1.577075, 2.8125, 5.264193, 8.172496), "ResizeBicubic", centres, strip[float32](1, 2, 4, 8), ints(1, 5))
	d.Gives(strip[float64](2, 13), "ResizeBilinearGrad", nil, strip[float32](1, 2, 4, 8), strip[float64](0, 0))
	d.Gives(strip[int32](3, 12), "ResizeNearestNeighborGrad", nil, strip[int32](1, 2, 4, 8), ints(1, 2))
	d.Gives(tensor.Of([]float32{}, 0, 3, 3, 1), "ResizeArea", nil, tensor.Of([]float32{}, 0, 2, 2, 1), ints(3, 3))

	d.Fails(codes.InvalidArgument, "positive", "ResizeBilinear", nil, strip[float32](1), ints(0, 2))
	d.Fails(codes.InvalidArgument, "limit", "ResizeBilinear", nil, strip[float32](1), ints(1, 1<<30))
	d.Fails(codes.InvalidArgument, "both", "ResizeBicubic", op.With("align_corners", true, "half_pixel_centers", true), strip[float32](1), ints(1, 1))
	d.Fails(codes.InvalidArgument, "can't come from", "ResizeBilinearGrad", nil, strip[float32](1), tensor.Of([]float32{1, 2}, 2, 1, 1, 1))
}

func TestCropAndResize(t *testing.T) {
	d, image, box := kerneltest.New(t, Ops()), strip[uint8](0, 8), tensor.Of([]float32{0, 0.25, 1, 1.25}, 1, 4)
	d.Gives(strip[float32](2, 6, -1), "CropAndResize", op.With("extrapolation_value", float32(-1)), image, box, ints(0), ints(1, 3))
	d.Gives(strip[float32](0, 8, 0), "CropAndResize", op.With("method", "nearest"), image, box, ints(0), ints(1, 3))
	// As in TensorFlow, rounding puts the end of the first box just off the image.
	d.Gives(tensor.Of([]float32{1, 0, 1, 1}, 2, 1, 2, 1), "CropAndResize", nil,
		strip[float32](1, 1, 1, 1), tensor.Of([]float32{0, 0.2, 0, 0, 0, 0.3, 0, 0}, 2, 4), ints(0, 0), ints(1, 2))
	d.Fails(codes.OutOfRange, "box_ind", "CropAndResize", nil, image, box, ints(1), ints(1, 3))
	d.Fails(codes.InvalidArgument, "finite", "CropAndResize", nil, image, tensor.Of([]float32{0, 0, 1, float32(math.NaN())}, 1, 4), ints(0), ints(1, 3))
}

func TestProjectiveTransform(t *testing.T) {
	d, image := kerneltest.New(t, Ops()), strip[float32](1, 2, 4, 8)
	shift := func(by float32) *tensor.Tensor { return tensor.Of([]float32{1, 0, by, 0, 1, 0, 0, 0}, 1, 8) }
	for mode, want := range map[string][]float32{
		"CONSTANT": {9, 9, 1, 2, 4, 8, 9, 9}, "NEAREST": {1, 1, 1, 2, 4, 8, 8, 8},
		"REFLECT": {2, 1, 1, 2, 4, 8, 8, 4}, "WRAP": {4, 8, 1, 2, 4, 8, 1, 2},
	} {
		attrs := op.With("interpolation", "NEAREST", "fill_mode", mode)
		d.Gives(strip(want...), "ImageProjectiveTransformV3", attrs, image, shift(-2), ints(1, 8), scalar(9))
	}
	d.Gives(strip[float32](1.5, 3, 6, 4), "ImageProjectiveTransformV2", op.With("interpolation", "BILINEAR"), image, shift(0.5), ints(1, 4))
	// As in TensorFlow, two of the blends fall just short of white.
	d.Gives(strip[uint8](255, 254, 255, 255, 254, 255, 255, 255), "ImageProjectiveTransformV2", op.With("interpolation", "BILINEAR"),
		tensor.Of([]uint8{255, 255, 255, 255}, 1, 2, 2, 1), tensor.Of([]float32{0.03, 0, 0.01, 0.05, 1, 0.02, 0, 0}, 1, 8), ints(1, 8))
	d.Fails(codes.InvalidArgument, "choices", "ImageProjectiveTransformV2", op.With("interpolation", "CUBIC"), image, shift(0), ints(1, 4))
}

func TestColors(t *testing.T) {
	d := kerneltest.New(t, Ops())
	rgb := tensor.Of([]float32{0, 0, 0, 1, 0, 0.5, 0.25, 0.5, 0.25, 0, 0.5, 1}, 4, 3)
	hsv := tensor.Of([]float32{0, 0, 0, 11.0 / 12, 1, 1, 1.0 / 3, 0.5, 0.5, 7.0 / 12, 1, 1}, 4, 3)
	d.Gives(hsv, "RGBToHSV", nil, rgb)
	d.Gives(rgb, "HSVToRGB", nil, hsv)
	d.Gives(tensor.Of([]float32{0, 0, 4, 40}, 1, 2, 2), "AdjustContrastv2", nil, tensor.Of([]float32{1, 10, 3, 30}, 1, 2, 2), scalar(2))
	d.Fails(codes.InvalidArgument, "3 channels", "RGBToHSV", nil, floats(1, 2))
}

func TestSuppression(t *testing.T) {
	d, four := kerneltest.New(t, Ops()), tensor.Scalar[int32](4)
	// The second box is half of the first, and has its corners exchanged.
	corners := []float32{0, 0, 1, 2, 1, 1, 0, 0, 5, 5, 6, 6}
	boxes, scores := tensor.Of(corners, 3, 4), floats(0.9, 0.8, 0.7)
	gives := func(got []*tensor.Tensor, want ...*tensor.Tensor) {
		t.Helper()
		for i := range want {
			kerneltest.Near(t, got[i], want[i], 1e-6)
		}
	}
	d.Gives(ints(0, 1, 2), "NonMaxSuppression", nil, boxes, scores, four)
	d.Gives(ints(0, 2), "NonMaxSuppressionV2", nil, boxes, floats(1, 1, 1), four, scalar(0.4))
	d.Gives(ints(0), "NonMaxSuppressionV3", nil, boxes, scores, four, scalar(0.4), scalar(0.7))
	gives(d.Run("NonMaxSuppressionV4", op.With("pad_to_max_output_size", true), boxes, scores, four, scalar(0.4), scalar(0)),
		ints(0, 2, 0, 0), tensor.Scalar[int32](2))
	gives(d.Run("NonMaxSuppressionV5", nil, boxes, scores, four, scalar(0.4), scalar(0), scalar(0.125)),
		ints(0, 2, 1), floats(0.9, 0.7, 0.8/math.E), tensor.Scalar[int32](3))
	gives(d.Run("CombinedNonMaxSuppression", nil, tensor.Of(corners, 1, 3, 1, 4), tensor.Of([]float32{0.9, 0.1, 0.8, 0.6, 0.7, 0}, 1, 3, 2),
		four, four, scalar(0.4), scalar(0)),
		tensor.Of([]float32{0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0}, 1, 4, 4),
		tensor.Of([]float32{0.9, 0.7, 0.6, 0}, 1, 4), tensor.Of([]float32{0, 0, 1, 0}, 1, 4), ints(3))
	d.Fails(codes.InvalidArgument, "iou_threshold", "NonMaxSuppressionV2", nil, boxes, scores, four, scalar(2))
	d.Fails(codes.InvalidArgument, "shapes", "NonMaxSuppression", nil, boxes, floats(1), four)
}
