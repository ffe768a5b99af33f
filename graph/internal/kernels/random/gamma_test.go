package random

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestGammaDrawsAreTensorFlows(t *testing.T) {
	d, alpha := kerneltest.New(t, Ops()), tensor.Of([]float32{0.5, 1, 3})
	want := tensor.Of([]float32{0.06695361, 2.2487352, 3.4035149, 0.62823546, 1.8935091, 2.447971}, 2, 3)
	d.Gives(want, "StatelessRandomGammaV2", nil, ints(2, 3), seed, alpha)
	d.Gives(want, "StatelessRandomGammaV3", nil, ints(2, 3), key, counter, auto, alpha)
	d.Fails(codes.InvalidArgument, "must end with", "StatelessRandomGammaV2", nil, ints(3, 2), seed, alpha)
}
