package image

import (
	"image"
	"image/png"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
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

func TestPNGsOfSeveralBandsKeepEverySample(t *testing.T) {
	d, samples := kerneltest.New(t, Ops()), generated(301*203*4, func(i int) uint8 { return uint8(i * i / 4711) })
	picture, file := &image.NRGBA{Pix: samples, Stride: 4 * 203, Rect: image.Rect(0, 0, 203, 301)}, new(strings.Builder)
	expect.OK(t, png.Encode(file, picture)) // Its filters refer to the row above.
	d.Gives(tensor.Of(samples, 301, 203, 4), "DecodePng", nil, tensor.Scalar(file.String()))
}
