package image

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestPNGsKeepEverySample(t *testing.T) {
	const width = 5000 // A row is compressed in pieces.
	d := kerneltest.New(t, Ops())
	for channels := 1; channels <= 4; channels++ {
		narrow := tensor.Of(generated(2*width*channels, func(i int) uint8 { return uint8(i * 47) }), 2, width, channels)
		wide := tensor.Of(generated(2*width*channels, func(i int) uint16 { return uint16(i * 4711) }), 2, width, channels)
		for _, pixels := range []*tensor.Tensor{narrow, wide} {
			d.Gives(pixels, "DecodePng", op.With("dtype", pixels.DType()), d.Run("EncodePng", nil, pixels)[0])
		}
	}
	d.Fails(codes.InvalidArgument, "1 to 4 channels", "EncodePng", nil, tensor.Of(make([]uint8, 5), 1, 1, 5))
}
