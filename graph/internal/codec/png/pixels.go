package png

import (
	"math"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// pixel is red, green, blue and alpha in 16 bits. Gray is in all of the first three.
type pixel [4]uint16

// converter fills some pixels of the output, whose first samples are step apart, from a row of the file.
type converter[T any] func(out []T, step int, row []byte)

func newConverter[T uint8 | uint16](f *file, channels int) converter[T] {
	narrow, samples := tensor.DTypeOf[T]() == tensor.Uint8, f.samples()
	if narrow && f.depth == 8 && f.colorType != indexed && (channels == samples || channels == 3 && samples == 4) {
		return func(out []T, step int, row []byte) { copySamples(any(out).([]uint8), step, channels, row, samples) }
	}
	read := f.pixelReader()
	if channels == 1 && f.hasColor() {
		readColor, toGray := read, f.grayMixer(narrow)
		read = func(row []byte, x int) pixel { return pixel{toGray(readColor(row, x))} }
	}
	if narrow && samples == 1 && f.depth == 8 {
		var colors [256][4]uint8
		for i := range colors {
			for k, sample := range read([]byte{byte(i)}, 0) {
				colors[i][k] = uint8(sample >> 8)
			}
		}
		return func(out []T, step int, row []byte) { lookUp(any(out).([]uint8), step, channels, row, &colors) }
	}
	if samples == 1 && f.depth <= 8 {
		read = tabulated(read, f.depth)
	}
	shift := 16 - 8*tensor.DTypeOf[T]().Size()
	return func(out []T, step int, row []byte) {
		for x := 0; x*step < len(out); x++ {
			p := read(row, x)
			if channels == 2 {
				p[1] = p[3]
			}
			for i, sample := range p[:channels] {
				out[x*step+i] = T(sample >> shift)
			}
		}
	}
}

// copySamples copies the first channels of each pixel of a row.
func copySamples(out []uint8, step, channels int, row []byte, samples int) {
	if step == samples && channels == samples {
		copy(out, row)
		return
	}
	for from, to := 0, 0; from < len(row); from, to = from+samples, to+step {
		copyPixel(out[to:], row[from:], channels)
	}
}

// lookUp copies the first channels of the color that each byte of a row stands for.
func lookUp(out []uint8, step, channels int, row []byte, colors *[256][4]uint8) {
	for x, index := range row {
		copyPixel(out[x*step:], colors[index][:], channels)
	}
}

// copyPixel costs less than a loop or a call.
func copyPixel(to, from []uint8, channels int) {
	to[0] = from[0]
	if last := channels - 1; last > 0 {
		to[1], to[last-1], to[last] = from[1], from[last-1], from[last]
	}
}

// pixelReader returns a pixel of a row.
type pixelReader func(row []byte, x int) pixel

// sample returns the ith of a row's samples.
func sample(row []byte, i, depth int) uint16 {
	switch depth {
	case 8:
		return uint16(row[i])
	case 16:
		return uint16(row[2*i])<<8 | uint16(row[2*i+1])
	}
	return uint16(row[i*depth/8] << (i * depth % 8) >> (8 - depth))
}

// tabulated is a faster reader for a file that has at most 256 colors.
func tabulated(read pixelReader, depth int) pixelReader {
	var colors [256]pixel
	for i := range 1 << depth {
		colors[i] = read([]byte{byte(i << (8 - depth))}, 0)
	}
	return func(row []byte, x int) pixel { return colors[uint8(sample(row, x, depth))] }
}

func (f *file) pixelReader() pixelReader {
	if f.colorType == indexed {
		return f.paletteEntry
	}
	samples, depth, stretch, opaque := f.samples(), f.depth, math.MaxUint16/f.maxSample(), f.opaque()
	color := func(row []byte, first int) (r, g, b uint16) {
		if r = sample(row, first, depth) * stretch; samples < 3 {
			return r, r, r
		}
		return r, sample(row, first+1, depth) * stretch, sample(row, first+2, depth) * stretch
	}
	var transparent pixel
	if f.transparency != "" {
		for i := range 3 {
			transparent[i] = sample([]byte(f.transparency), i%samples, 16) & f.maxSample() * stretch
		}
		transparent[3] = opaque
	}
	return func(row []byte, x int) (p pixel) {
		p[0], p[1], p[2] = color(row, x*samples)
		if p[3] = opaque; samples%2 == 0 {
			p[3] = sample(row, x*samples+samples-1, depth) * stretch
		} else if p == transparent {
			p[3] = 0
		}
		return p
	}
}

func (f *file) maxSample() uint16 { return math.MaxUint16 >> (16 - f.depth) }

// opaque returns the alpha of a pixel that has none. If the file has no transparency at all, TensorFlow
// gives its greatest sample without stretching that to 8 bits: only 1, 3 or 15 for the smaller depths.
func (f *file) opaque() uint16 {
	if f.depth < 8 && f.transparency == "" {
		return f.maxSample() * 0x101
	}
	return math.MaxUint16
}

// paletteEntry reads an indexed pixel. One beyond the palette is black.
func (f *file) paletteEntry(row []byte, x int) pixel {
	index, p := int(sample(row, x, f.depth)), pixel{3: f.opaque()}
	if 3*index < len(f.palette) {
		for i := range 3 {
			p[i] = uint16(f.palette[3*index+i]) * 0x101
		}
	}
	if index < len(f.transparency) {
		p[3] = uint16(f.transparency[index]) * 0x101
	}
	return p
}
