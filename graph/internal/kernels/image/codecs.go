package image

import (
	"image"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func codecOps() []op.Op {
	// A pixel takes some tens of nanoseconds, and a byte may hold several.
	cost := func(inputs []*tensor.Tensor) int {
		contents, _ := kit.Scalar[string](inputs[0], "contents") // The kernel reports the error.
		return op.ChunkCost + 200*len(contents)
	}
	return []op.Op{{
		Signature: "DecodeJpeg(contents: string) -> (image: uint8) {channels: int = 0, ratio: int = 1, fancy_upscaling: bool = true, " +
			"try_recover_truncated: bool = false, acceptable_fraction: float = 1, dct_method: string = ''}",
		Shape: decodedShape, Kernel: decode, Cost: cost,
	}, {
		Signature: "DecodePng(contents: string) -> (image: dtype) {channels: int = 0, dtype: uint8|uint16 = uint8}",
		Shape:     decodedShape, Kernel: decode, Cost: cost,
	}, {
		Signature: "DecodeImage(contents: string) -> (image: dtype) " +
			"{channels: int = 0, dtype: uint8|uint16|float32 = uint8, expand_animations: bool = true}",
		Shape: decodedShape, Kernel: decode, Cost: cost,
	}, {
		Signature: "EncodePng(image: T) -> (contents: string) {compression: int = -1, T: uint8|uint16 = uint8}",
		Shape: func(in *op.Inference) error {
			if dims := in.Inputs[0].Shape.Dims; len(dims) >= 3 {
				in.Outputs[0].Shape = tensor.Ranked(dims[:len(dims)-3]...)
			}
			return nil
		},
		Kernel: encodePNGs, Cost: kit.PerElement(40),
	}}
}

func decodedShape(in *op.Inference) error {
	channels := in.Int("channels")
	if channels <= 0 {
		channels = tensor.Unknown
	}
	if !in.Bool("expand_animations") {
		in.Outputs[0].Shape = tensor.Ranked(tensor.Unknown, tensor.Unknown, channels)
	}
	return nil
}

// decoding is what a node asks of a file, whichever format that turns out to have.
type decoding struct {
	channels int  // or 0 for the file's own
	ratio    int  // by which to shrink a JPEG
	smooth   bool // interpolate a JPEG's colours, where it has fewer than pixels
	animated bool // give all the frames of a GIF, along a first axis
}

// picture is a decoded file.
type picture struct {
	shape tensor.Shape // that of the output
	// pixel returns red, green, blue and alpha in 16 bits, with any grey in the first. The rows of all frames are numbered together.
	pixel func(x, y int) [4]uint16
}

// decode, like TensorFlow's ops, goes by the contents and not by the op's name.
func decode(n *op.Node) (op.Kernel, error) {
	d := decoding{channels: n.Int("channels"), ratio: 1, smooth: true, animated: n.Bool("expand_animations")}
	if n.Attrs["ratio"] != nil {
		d.ratio, d.smooth = n.Int("ratio"), n.Bool("fancy_upscaling")
	}
	if !slices.Contains([]int{0, 1, 3, 4}, d.channels) {
		return nil, errs.Invalid("channels must be 0, 1, 3 or 4, but is %d", d.channels)
	}
	if !slices.Contains([]int{1, 2, 4, 8}, d.ratio) {
		return nil, errs.Invalid("ratio must be 1, 2, 4 or 8, but is %d", d.ratio)
	}
	return func(c *op.Context) error {
		contents, err := kit.Scalar[string](c.Inputs[0], "contents")
		if err != nil {
			return err
		}
		p, err := d.read(contents)
		if err != nil {
			return err
		}
		switch n.OutputTypes[0] {
		case tensor.Uint8:
			return render(c, p, func(sample uint16) uint8 { return uint8(sample >> 8) })
		case tensor.Uint16:
			mask := uint16(0xff00) // TensorFlow stretches only a PNG's samples to the whole range.
			if strings.HasPrefix(contents, pngMagic) {
				mask = 0xffff
			}
			return render(c, p, func(sample uint16) uint16 { return sample & mask })
		}
		return render(c, p, func(sample uint16) float32 { return float32(sample) / math.MaxUint16 })
	}, nil
}

func (d decoding) read(contents string) (picture, error) {
	switch {
	case strings.HasPrefix(contents, "\xff\xd8\xff"):
		return d.readJPEG(contents)
	case strings.HasPrefix(contents, pngMagic):
		return d.readPNG(contents)
	case strings.HasPrefix(contents, "GIF8"):
		return d.readGIF(contents)
	}
	return picture{}, errs.Invalid("the contents, of %d bytes, are not a JPEG, PNG or GIF image", len(contents))
}

func render[T kit.Real](c *op.Context, p picture, scale func(uint16) T) error {
	out := op.Output[T](c, 0, p.shape)
	if len(out) == 0 {
		return nil
	}
	width, channels := p.shape[len(p.shape)-2], p.shape[len(p.shape)-1]
	return c.Parallel(len(out)/width/channels, 20*width, func(first, end int) {
		for y := first; y < end; y++ {
			for x := range width {
				samples := p.pixel(x, y)
				if channels == 2 {
					samples[1] = samples[3]
				}
				for i, sample := range samples[:channels] {
					out[(y*width+x)*channels+i] = scale(sample)
				}
			}
		}
	})
}

// maxPixels bounds what a header can make a decoder allocate, which is up to some tens of bytes a pixel.
const maxPixels = 1 << 27

// decodeChecked decodes a file, unless its header gives an absurd size.
func decodeChecked[T any](contents string, header func(io.Reader) (image.Config, error), body func(io.Reader) (T, error)) (decoded T, err error) {
	config, err := header(strings.NewReader(contents))
	if err != nil {
		return decoded, errs.Invalid("the image's header is bad: %w", err)
	}
	if config.Width*config.Height > maxPixels {
		return decoded, errs.Invalid("an image of %d by %d is over the limit of %d pixels", config.Width, config.Height, maxPixels)
	}
	if decoded, err = body(strings.NewReader(contents)); err != nil {
		return decoded, errs.Invalid("the image's data are bad: %w", err)
	}
	return decoded, nil
}

// widen makes 16-bit samples of 8-bit ones.
func widen(r, g, b, a uint8) [4]uint16 {
	return [4]uint16{uint16(r) * 0x101, uint16(g) * 0x101, uint16(b) * 0x101, uint16(a) * 0x101}
}
