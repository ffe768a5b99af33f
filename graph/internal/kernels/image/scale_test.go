package image

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// The expected pixels are TensorFlow's.
func TestScalingThroughEachWindow(t *testing.T) {
	d, image := kerneltest.New(t, Ops()), strip[uint8](1, 2, 4, 8)
	for name, want := range map[string][]float32{
		"lanczos1": {1.0200001, 2.3556843, 6}, "lanczos3": {1.0160996, 1.9068215, 6.3485575}, "lanczos5": {1.248673, 1.7494866, 6.465022},
		"gaussian": {1.1824255, 2.501863, 5.7997546}, "box": {1, 2, 6}, "triangle": {1.125, 2.4545455, 6},
		"keyscubic": {0.9594203, 2.181624, 6.161088}, "mitchellcubic": {1.0617963, 2.3200808, 6.0007277},
	} {
		d.Gives(strip(want...), "ScaleAndTranslate", op.With("kernel_type", name), image, ints(1, 3), floats(1, 0.75), floats(0, 0.25))
	}
	d.Gives(strip[float32](0, 0, 1), "ScaleAndTranslate", nil, image, ints(1, 3), floats(1, 1), floats(0, 2))
	d.Fails(codes.InvalidArgument, "positive", "ScaleAndTranslate", nil, image, ints(1, 3), floats(1, 0), floats(0, 0))
	d.Fails(codes.InvalidArgument, "two numbers", "ScaleAndTranslate", nil, image, ints(1, 3), floats(1, 1), floats(0))
	d.Fails(codes.InvalidArgument, "lanczos3", "ScaleAndTranslate", op.With("kernel_type", "sinc"), image, ints(1, 3), floats(1, 1), floats(0, 0))
}

func TestGradientsOfWideFilters(t *testing.T) {
	d, original := kerneltest.New(t, Ops()), strip[float32](0, 0, 0)
	d.Gives(strip[float32](1.5180948, 3.7113285, 9.7705765), "ResizeBicubicGrad", op.With("half_pixel_centers", true), strip[float32](1, 2, 4, 8), original)
	d.Gives(strip[float32](1, 1, 6), "ScaleAndTranslateGrad", op.With("kernel_type", "box"), strip[float32](2, 6), original, floats(1, 0.5), floats(0, 0))
	d.Fails(codes.InvalidArgument, "can't come from", "ScaleAndTranslateGrad", nil, tensor.Of([]float32{1, 2}, 2, 1, 1, 1), original, floats(1, 1), floats(0, 0))
}
