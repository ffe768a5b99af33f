package image

import (
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/codec/bmp"
	"github.com/tensortroupe/troupe/graph/internal/codec/gif"
	"github.com/tensortroupe/troupe/graph/internal/codec/jpeg"
	"github.com/tensortroupe/troupe/graph/internal/codec/png"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// format is a kind of image file.
type format struct {
	name, magic string
	channels    []int // that a node may ask for
	// decode returns a temporary tensor of integers. Only that of a GIF has an axis of frames.
	decode func(c *op.Context, contents string, d *decoding) (*tensor.Tensor, error)
	// shape reads only headers. It is nil if a file must hold all the bytes that it declares.
	shape                func(c *op.Context, contents string) (tensor.Shape, error)
	byteCost, sampleCost int // in nanoseconds
}

var (
	jpegFormat = &format{
		name: "JPEG", magic: jpeg.Magic, channels: []int{0, 1, 3}, shape: jpeg.Shape, byteCost: 10, sampleCost: 1,
		decode: func(c *op.Context, contents string, d *decoding) (*tensor.Tensor, error) {
			return jpeg.Decode(c, contents, d.Options)
		},
	}
	pngFormat = &format{
		name: "PNG", magic: png.Magic, channels: []int{0, 1, 3, 4}, byteCost: 8, sampleCost: 3,
		shape: func(_ *op.Context, contents string) (tensor.Shape, error) { return png.Shape(contents) },
		decode: func(c *op.Context, contents string, d *decoding) (*tensor.Tensor, error) {
			if d.dtype == tensor.Uint8 {
				return png.Decode[uint8](c, contents, d.Channels)
			}
			return png.Decode[uint16](c, contents, d.Channels)
		},
	}
	gifFormat = &format{
		name: "GIF", magic: gif.Magic, channels: []int{0, 3}, shape: gif.Shape, byteCost: 10, sampleCost: 1,
		decode: func(c *op.Context, contents string, d *decoding) (*tensor.Tensor, error) {
			return gif.Decode(c, contents, d.maxFrames)
		},
	}
	bmpFormat = &format{
		name: "BMP", magic: bmp.Magic, channels: []int{0, 3, 4}, byteCost: 2,
		decode: func(c *op.Context, contents string, d *decoding) (*tensor.Tensor, error) {
			return bmp.Decode(c, contents, d.Channels)
		},
	}
	allFormats = []*format{jpegFormat, pngFormat, gifFormat, bmpFormat}
)

// formatOf returns nil if the contents are not an image.
func formatOf(contents string) *format {
	for _, f := range allFormats {
		if strings.HasPrefix(contents, f.magic) {
			return f
		}
	}
	return nil
}

// As in TensorFlow, most ops take other formats than the one in their name.
func decodeOps() []op.Op {
	const anyRank = 0
	usual := []*format{jpegFormat, pngFormat, gifFormat}
	decoder := func(signature string, rank int, formats ...*format) op.Op {
		return op.Op{Signature: signature, Shape: decodedShape(rank), Kernel: decode(rank, formats), Cost: decodeCost}
	}
	return []op.Op{
		decoder("DecodeJpeg(contents: string) -> (image: uint8) {channels: int = 0, ratio: int = 1, fancy_upscaling: bool = true, "+
			"try_recover_truncated: bool = false, acceptable_fraction: float = 1, dct_method: string = ''}", 3, usual...),
		decoder("DecodePng(contents: string) -> (image: dtype) {channels: int = 0, dtype: uint8|uint16 = uint8}", 3, usual...),
		decoder("DecodeGif(contents: string) -> (image: uint8)", 4, usual...),
		decoder("DecodeBmp(contents: string) -> (image: uint8) {channels: int = 0}", 3, bmpFormat),
		decoder("DecodeImage(contents: string) -> (image: dtype) "+
			"{channels: int = 0, dtype: uint8|uint16|float32 = uint8, expand_animations: bool = true}", anyRank, allFormats...),
		{
			Signature: "ExtractJpegShape(contents: string) -> (image_shape: output_type) {output_type: int32|int64 = int32}",
			Shape: func(in *op.Inference) error {
				return kernelutil.SetShapes(in, tensor.Ranked(3))
			},
			Kernel: kernelutil.ByType("output_type", kernelutil.Factories{tensor.Int32: kernelutil.Plain(jpegShape[int32]), tensor.Int64: kernelutil.Plain(jpegShape[int64])}),
			Cost: func(inputs []*tensor.Tensor) int {
				contents, _ := kernelutil.Scalar[string](inputs[0], "contents") // The kernel reports the error.
				return op.ChunkCost/8 + len(contents)
			},
		},
	}
}

// decodeCost goes by the size that a file declares as well as its own, since a few bytes can hold millions of pixels.
func decodeCost(inputs []*tensor.Tensor) int {
	const searched = 1 << 17                                        // A file whose header is longer is costly anyway.
	contents, _ := kernelutil.Scalar[string](inputs[0], "contents") // The kernel reports the error.
	f := formatOf(contents)
	if f == nil {
		return 0
	}
	samples := 0.0
	if f.shape != nil {
		if shape, err := f.shape(&op.Context{Env: new(op.Env)}, contents[:min(len(contents), searched)]); err == nil {
			samples = product(shape...)
		}
	}
	return op.ChunkCost + f.byteCost*len(contents) + kernelutil.BoundedCost(samples*float64(f.sampleCost))
}

func decodedShape(rank int) op.ShapeFunc {
	return func(in *op.Inference) error {
		channels := in.Int("channels")
		if channels <= 0 {
			channels = tensor.Unknown
		}
		if rank == 4 {
			in.Outputs[0].Shape = tensor.Ranked(tensor.Unknown, tensor.Unknown, tensor.Unknown, 3)
		} else if !in.Bool("expand_animations") {
			in.Outputs[0].Shape = tensor.Ranked(tensor.Unknown, tensor.Unknown, channels)
		}
		return nil
	}
}

// decoding is what a node asks of a file, whichever format that turns out to have.
type decoding struct {
	jpeg.Options // of which Channels is for every format
	dtype        tensor.DType
	rank         int // or 0 for the format's own
	maxFrames    int
}

func readDecoding(n *op.Node, rank int) (*decoding, error) {
	d := &decoding{jpeg.Options{Channels: n.Int("channels"), Ratio: 1, FancyUpscaling: true, AcceptableFraction: 1}, n.OutputTypes[0], rank, math.MaxInt}
	method := n.Str("dct_method")
	switch {
	case n.Attrs["ratio"] != nil:
		d.Ratio, d.AccurateDCT, d.FancyUpscaling = n.Int("ratio"), method == "INTEGER_ACCURATE", n.Bool("fancy_upscaling")
		d.RecoverTruncated, d.AcceptableFraction = n.Bool("try_recover_truncated"), n.Float("acceptable_fraction")
	case rank == 4:
		d.Channels = 3
	case rank == 0 && !n.Bool("expand_animations"):
		d.rank, d.maxFrames = 3, 1
	}
	switch {
	case !slices.Contains([]int{0, 1, 3, 4}, d.Channels):
		return nil, errs.Invalid("channels must be 0, 1, 3 or 4, but is %d", d.Channels)
	case !slices.Contains([]int{1, 2, 4, 8}, d.Ratio):
		return nil, errs.Invalid("ratio must be 1, 2, 4 or 8, but is %d", d.Ratio)
	case method != "" && method != "INTEGER_FAST" && !d.AccurateDCT:
		return nil, errs.Invalid("dct_method must be INTEGER_FAST, INTEGER_ACCURATE or empty, but is %q", method)
	}
	return d, nil
}

// decode returns the factory of an op that takes some formats, and gives a tensor of some rank.
func decode(rank int, formats []*format) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		d, err := readDecoding(n, rank)
		return func(c *op.Context) error {
			contents, err := kernelutil.Scalar[string](c.Inputs[0], "contents")
			if err != nil {
				return err
			}
			f := formatOf(contents)
			switch {
			case f == nil:
				return errs.Invalid("the contents, of %d bytes, are not a JPEG, PNG, GIF or BMP image", len(contents))
			case !slices.Contains(formats, f):
				return errs.Invalid("the contents are a %s image, which this op doesn't take; DecodeImage does", f.name)
			case !slices.Contains(f.channels, d.Channels):
				return errs.Invalid("channels must be one of %v for a %s, but is %d", f.channels, f.name, d.Channels)
			}
			image, err := f.decode(c, contents, d)
			if err != nil {
				return err
			}
			return d.output(c, image)
		}, err
	}
}

// output gives a decoded image the node's rank and type.
func (d *decoding) output(c *op.Context, image *tensor.Tensor) error {
	shape := image.Shape()
	switch {
	case d.rank == 4 && len(shape) == 3:
		shape = append(tensor.Shape{1}, shape...)
	case d.rank == 3 && len(shape) == 4 && shape[0] > 1:
		return errs.Invalid("the GIF has %d frames, and only DecodeGif and DecodeImage take an animation", shape[0])
	case d.rank == 3:
		shape = shape[len(shape)-3:]
	}
	switch {
	case image.DType() == d.dtype:
		return kernelutil.OutputReshaped(c, 0, image, shape)
	case d.dtype == tensor.Uint16: // TensorFlow stretches only a PNG's samples to the whole range.
		return convert(c, op.Output[uint16](c, 0, shape), tensor.MustData[uint8](image), 0x100)
	case image.DType() == tensor.Uint16:
		return convert(c, op.Output[float32](c, 0, shape), tensor.MustData[uint16](image), 1.0/math.MaxUint16)
	}
	return convert(c, op.Output[float32](c, 0, shape), tensor.MustData[uint8](image), 1.0/math.MaxUint8)
}

func jpegShape[T int32 | int64](c *op.Context) error {
	contents, err := kernelutil.Scalar[string](c.Inputs[0], "contents")
	if err != nil {
		return err
	}
	shape, err := jpeg.Shape(c, contents)
	if err != nil {
		return err
	}
	return convert(c, op.Output[T](c, 0, tensor.Shape{3}), []int32{int32(shape[0]), int32(shape[1]), int32(shape[2])}, 1)
}
