package image

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const pngMagic = "\x89PNG\r\n\x1a\n"

// Where a PNG's header has the bits in a sample, and the colour type.
const pngDepthAt, pngColorTypeAt = 24, 25

// pngColorTypes are those of 1 to 4 channels.
var pngColorTypes = []byte{0, 4, 2, 6}

func (d decoding) readPNG(contents string) (picture, error) {
	decoded, err := decodeChecked(contents, png.DecodeConfig, png.Decode)
	if err != nil {
		return picture{}, err
	}
	size, own := decoded.Bounds().Size(), slices.Index(pngColorTypes, contents[pngColorTypeAt])+1
	if paletted, ok := decoded.(*image.Paletted); ok {
		// The decoder gives an entry this type if the file gives it an alpha.
		own = 3
		if _, hasAlpha := paletted.Palette[0].(color.NRGBA); hasAlpha {
			own = 4
		}
	}
	pixel := func(x, y int) [4]uint16 { return straight(decoded.At(x, y)) }
	p := picture{tensor.Shape{size.Y, size.X, cmp.Or(d.channels, own)}, pixel}
	if d.channels == 1 {
		p.pixel = func(x, y int) [4]uint16 { return [4]uint16{grey(pixel(x, y), contents[pngDepthAt] == 16)} }
	}
	return p, nil
}

// straight returns a colour that has not been multiplied by its alpha.
func straight(c color.Color) [4]uint16 {
	switch c := c.(type) {
	case color.NRGBA:
		return widen(c.R, c.G, c.B, c.A)
	case color.NRGBA64:
		return [4]uint16{c.R, c.G, c.B, c.A}
	}
	r, g, b, a := c.RGBA()
	return [4]uint16{uint16(r), uint16(g), uint16(b), uint16(a)}
}

// grey weighs red, green and blue in 15 bits. As in TensorFlow, only 16-bit samples are rounded.
func grey(rgb [4]uint16, wide bool) uint16 {
	sum := 9797*int(rgb[0]) + 19234*int(rgb[1]) + 3737*int(rgb[2])
	if wide {
		return uint16((sum + 1<<14) >> 15)
	}
	return uint16(sum/0x101>>15) * 0x101
}

func encodePNGs(n *op.Node) (op.Kernel, error) {
	level := n.Int("compression")
	if level < zlib.DefaultCompression || level > zlib.BestCompression {
		return nil, errs.Invalid("compression must be from -1 to 9, but is %d", level)
	}
	return func(c *op.Context) error {
		images, shape := c.Inputs[0], c.Inputs[0].Shape()
		outer := len(shape) - 3
		if outer < 0 || images.Size() == 0 || shape[outer+2] > 4 || max(shape[outer], shape[outer+1]) > math.MaxInt32 {
			return errs.Invalid("an image must have a height, a width and 1 to 4 channels, but has shape %v", shape)
		}
		b, samples := batch{shape[:outer].Size(), shape[outer], shape[outer+1], shape[outer+2]}, images.Bytes()
		if images.DType() == tensor.Uint16 {
			samples = make([]byte, 0, len(samples))
			for _, sample := range tensor.MustData[uint16](images) {
				samples = binary.BigEndian.AppendUint16(samples, sample)
			}
		}
		files, size := op.Output[string](c, 0, shape[:outer]), len(samples)/b.count
		return c.Parallel(b.count, 40*size, func(first, end int) {
			for i := first; i < end; i++ {
				files[i] = encodePNG(b, samples[i*size:][:size], level)
			}
		})
	}, nil
}

// encodePNG writes the chunks itself, because package png chooses the channels by the pixels, and never two.
func encodePNG(b batch, samples []byte, level int) string {
	const subtractLeft = 1 // a row's filter
	var data bytes.Buffer
	compressor, _ := zlib.NewWriterLevel(&data, level) // The level was checked, and a buffer takes every write.
	line := len(samples) / b.height
	pixel, filtered := line/b.width, make([]byte, 1+line)
	filtered[0] = subtractLeft
	for row := range slices.Chunk(samples, line) {
		copy(filtered[1:], row[:pixel])
		for i := pixel; i < line; i++ {
			filtered[1+i] = row[i] - row[i-pixel]
		}
		_, _ = compressor.Write(filtered)
	}
	_ = compressor.Close()
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(b.width)), uint32(b.height))
	file := appendChunk([]byte(pngMagic), "IHDR", append(header, byte(8*pixel/b.channels), pngColorTypes[b.channels-1], 0, 0, 0))
	for part := range slices.Chunk(data.Bytes(), math.MaxInt32) {
		file = appendChunk(file, "IDAT", part)
	}
	return string(appendChunk(file, "IEND", nil))
}

func appendChunk(file []byte, kind string, data []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(data)))
	start := len(file)
	file = append(append(file, kind...), data...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
}
