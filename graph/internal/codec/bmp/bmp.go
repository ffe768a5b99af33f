// Package bmp decodes uncompressed BMP files of 8, 24 or 32 bits a pixel, as TensorFlow does.
package bmp

import (
	"cmp"
	"encoding/binary"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Magic is how a BMP file begins.
const Magic = "BM"

// headerSize is how much of a file's headers is read.
const headerSize = 32

// Decode returns a temporary uint8 tensor of shape [height, width, channels]. If channels is 0, it is the file's own.
// As in TensorFlow, an 8-bit pixel is a level of gray whatever the palette says.
func Decode(c *op.Context, contents string, channels int) (*tensor.Tensor, error) {
	if len(contents) < headerSize {
		return nil, errs.Invalid("the BMP ends within its header, after %d bytes", len(contents))
	}
	header := []byte(contents[:headerSize])
	field := func(at int) int { return int(int32(binary.LittleEndian.Uint32(header[at:]))) }
	start, width, signedHeight, bits := field(10), field(18), field(22), binary.LittleEndian.Uint16(header[28:])
	own, height := int(bits/8), max(signedHeight, -signedHeight)
	stride, size := (own*width+3)&^3, len(contents)-start
	switch {
	case own != 1 && own != 3 && own != 4:
		return nil, errs.Invalid("the BMP's pixels must have 8, 24 or 32 bits, but have %d", bits)
	case width <= 0 || height == 0:
		return nil, errs.Invalid("the BMP has no pixels: its size is %d by %d", height, width)
	case start < 0 || size%stride != 0 || size/stride != height:
		return nil, errs.Invalid("the BMP's pixels must be %d uncompressed rows of %d bytes, but take %d bytes", height, stride, size)
	}
	channels = cmp.Or(channels, own)
	image := c.Temp(tensor.Uint8, tensor.Shape{height, width, channels})
	pixels := tensor.MustData[uint8](image)
	return image, c.Parallel(height*width, channels, func(first, end int) {
		for i := first; i < end; {
			row, col := i/width, i%width
			if signedHeight > 0 {
				row = height - 1 - row
			}
			n := min(width-col, end-i)
			toRGB(pixels[i*channels:][:n*channels], channels, contents[start+row*stride+col*own:], own)
			i += n
		}
	})
}

// toRGB fills pixels from ones that are gray, BGR or BGRA.
func toRGB(out []uint8, channels int, in string, own int) {
	if channels == 1 {
		copy(out, in)
		return
	}
	green := min(own-1, 1)
	for from, to := 0, 0; to < len(out); from, to = from+own, to+channels {
		out[to], out[to+1], out[to+2] = in[from+2*green], in[from+green], in[from]
		if channels == 4 {
			if out[to+3] = 0xff; own == 4 {
				out[to+3] = in[from+3]
			}
		}
	}
}
