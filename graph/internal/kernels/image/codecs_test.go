package image

import (
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestPNGsKeepEverySample(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for channels := 1; channels <= 4; channels++ {
		narrow := tensor.Of(table(6*channels, func(i int) uint8 { return uint8(i * 47) }), 2, 3, channels)
		wide := tensor.Of(table(6*channels, func(i int) uint16 { return uint16(i * 4711) }), 2, 3, channels)
		for _, pixels := range []*tensor.Tensor{narrow, wide} {
			d.Gives(pixels, "DecodePng", op.With("dtype", pixels.DType()), d.Run("EncodePng", nil, pixels)[0])
		}
	}
}

func TestChannelsAndTypes(t *testing.T) {
	d := kerneltest.New(t, Ops())
	file := d.Run("EncodePng", nil, tensor.Of([]uint8{255, 51, 0}, 1, 1, 3))[0]
	d.Gives(tensor.Of([]uint8{106}, 1, 1, 1), "DecodeJpeg", op.With("channels", 1), file)
	d.Gives(tensor.Of([]float32{1, 0.2, 0, 1}, 1, 1, 4), "DecodeImage", op.With("channels", 4, "dtype", tensor.Float32), file)
}

func TestJPEGsAreCloseToTheirSource(t *testing.T) {
	d, source := kerneltest.New(t, Ops()), image.NewRGBA(image.Rect(0, 0, 21, 18))
	shade := func(x, y int) [3]int { return [3]int{40 + 4*x, 200 - 4*y, 90} }
	for i := range 21 * 18 {
		rgb := shade(i%21, i/21)
		source.Set(i%21, i/21, color.RGBA{uint8(rgb[0]), uint8(rgb[1]), uint8(rgb[2]), 0xff})
	}
	var file strings.Builder
	if err := jpeg.Encode(&file, source, &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	for ratio, shape := range map[int]tensor.Shape{1: {18, 21, 3}, 2: {9, 11, 3}} {
		got := d.Run("DecodeJpeg", op.With("ratio", ratio), tensor.Scalar(file.String()))[0]
		if !got.Shape().Equal(shape) {
			t.Fatalf("a ratio of %d gives shape %v, not %v", ratio, got.Shape(), shape)
		}
		for i, sample := range tensor.MustData[uint8](got) {
			if want := shade(i/3%shape[1]*ratio, i/3/shape[1]*ratio)[i%3]; max(int(sample)-want, want-int(sample)) > 5 {
				t.Fatalf("at a ratio of %d, sample %d is %d, far from %d", ratio, i, sample, want)
			}
		}
	}
}

func TestGIFFramesCoverEachOther(t *testing.T) {
	d, palette := kerneltest.New(t, Ops()), color.Palette{color.RGBA{1, 2, 3, 0xff}, color.RGBA{7, 8, 9, 0xff}}
	whole, patch := image.NewPaletted(image.Rect(0, 0, 2, 1), palette), image.NewPaletted(image.Rect(1, 0, 2, 1), palette)
	patch.Pix[0] = 1
	var file strings.Builder
	if err := gif.EncodeAll(&file, &gif.GIF{Image: []*image.Paletted{whole, patch}, Delay: []int{0, 0}}); err != nil {
		t.Fatal(err)
	}
	d.Gives(tensor.Of([]uint8{1, 2, 3, 1, 2, 3, 1, 2, 3, 7, 8, 9}, 2, 1, 2, 3), "DecodeImage", nil, tensor.Scalar(file.String()))
	d.Gives(tensor.Of([]uint8{1, 2, 3, 1, 2, 3}, 1, 2, 3), "DecodeImage", op.With("expand_animations", false), tensor.Scalar(file.String()))
}

func TestBadFiles(t *testing.T) {
	d, file := kerneltest.New(t, Ops()), encodePNG(batch{1, 1, 1, 1}, []byte{7}, 0)
	for length := range len(file) {
		d.Fails(codes.InvalidArgument, "image", "DecodePng", nil, tensor.Scalar(file[:length]))
	}
	huge := appendChunk([]byte(pngMagic), "IHDR", []byte{0, 1, 0, 0, 0, 1, 0, 0, 8, 6, 0, 0, 0})
	d.Fails(codes.InvalidArgument, "65536 by 65536 is over the limit", "DecodeImage", nil, tensor.Scalar(string(huge)))
	d.Fails(codes.InvalidArgument, "channels must", "DecodePng", op.With("channels", 2), tensor.Scalar(file))
	d.Fails(codes.InvalidArgument, "1 to 4 channels", "EncodePng", nil, tensor.Of(make([]uint8, 5), 1, 1, 5))
}
