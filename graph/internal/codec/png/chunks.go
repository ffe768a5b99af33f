package png

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/codec/inflate"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// These are TensorFlow's limits.
const maxSide, maxPixels = 1_000_000, 1<<29 - 1

const maxPalette = 3 * 256 // bytes

// The color types.
const gray, rgb, indexed, grayAlpha, rgbAlpha = 0, 2, 3, 4, 6

// colorTypes has the samples in a pixel of each type, and the bits that they may have.
var colorTypes = map[byte]struct {
	samples int
	depths  []int
}{
	gray: {1, []int{1, 2, 4, 8, 16}}, indexed: {1, []int{1, 2, 4, 8}},
	grayAlpha: {2, []int{8, 16}}, rgb: {3, []int{8, 16}}, rgbAlpha: {4, []int{8, 16}},
}

// header is the IHDR chunk.
type header struct {
	width, height int
	depth         int // the bits in a sample
	colorType     byte
	interlaced    bool
}

func (h header) samples() int   { return colorTypes[h.colorType].samples }
func (h header) hasColor() bool { return h.colorType&rgb != 0 }

// file is what the chunks say of the pixels.
type file struct {
	header
	palette       string // red, green and blue for each index
	transparency  string // an alpha for the first indices, or the samples of the one transparent color
	gamma         int    // in 100,000ths, or 0
	overridesSRGB bool   // a cICP chunk has come, so an sRGB chunk no longer replaces the gamma
	exactBits     int    // how many of a color sample's bits are significant, or 0
	data          []byte // the compressed rows
}

// channels returns how many TensorFlow gives by default. It ignores transparency, except in a palette.
func (f *file) channels() int {
	switch {
	case f.colorType != indexed:
		return f.samples()
	case f.transparency != "":
		return 4
	}
	return 3
}

type chunk struct{ kind, body, sum string }

func bigEndian(field string) int { return int(binary.BigEndian.Uint32([]byte(field[:4]))) }

func nextChunk(contents string) (k chunk, rest string, err error) {
	if len(contents) < 12 || bigEndian(contents) > len(contents)-12 {
		return k, "", errs.Invalid("the PNG is truncated")
	}
	end := 8 + bigEndian(contents)
	k = chunk{contents[4:8], contents[8:end], contents[end : end+4]}
	if strings.ContainsFunc(k.kind, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }) {
		return k, "", errs.Invalid("the PNG has a chunk with the invalid type %q", k.kind)
	}
	return k, contents[end+4:], nil
}

// isCritical says whether a decoder that doesn't know the chunk must refuse the file.
func (k chunk) isCritical() bool { return k.kind[0] < 'a' }

// matchesSum takes the chunk's body as bytes.
func (k chunk) matchesSum(body []byte) bool { return int(checksum(k.kind, body)) == bigEndian(k.sum) }

// isIntact checks the sum of a chunk that describes the pixels. None of those is longer than a full palette.
func (k chunk) isIntact() bool { return len(k.body) <= maxPalette && k.matchesSum([]byte(k.body)) }

func readHeader(contents string) (h header, rest string, err error) {
	k, rest, err := nextChunk(strings.TrimPrefix(contents, Magic))
	if err != nil {
		return h, "", err
	}
	if k.kind != "IHDR" || len(k.body) != 13 || !k.isIntact() {
		return h, "", errs.Invalid("the PNG's IHDR chunk is missing or damaged")
	}
	h = header{bigEndian(k.body), bigEndian(k.body[4:]), int(k.body[8]), k.body[9], k.body[12] == 1}
	switch {
	case min(h.height, h.width) == 0:
		err = errs.Invalid("the PNG has no pixels: its size is %d by %d", h.height, h.width)
	case max(h.height, h.width) > maxSide || h.height*h.width > maxPixels:
		err = errs.Invalid("a PNG of %d by %d is over the limit of %d pixels, or of %d on a side", h.height, h.width, maxPixels, maxSide)
	case !slices.Contains(colorTypes[h.colorType].depths, h.depth):
		err = errs.Invalid("the PNG has the invalid color type %d with %d bits", h.colorType, h.depth)
	case k.body[10] != 0 || k.body[11] != 0 || k.body[12] > 1:
		err = errs.Invalid("the PNG has an unknown method of compression, filtering or interlacing")
	}
	return h, rest, err
}

// readFile reads all the chunks. It passes over any that is damaged or out of place, unless the pixels need it.
func readFile(c *op.Context, contents string) (*file, error) {
	h, rest, err := readHeader(contents)
	if err != nil {
		return nil, err
	}
	f, pastData := &file{header: h}, false
	for {
		c.Poll()
		var k chunk
		if k, rest, err = nextChunk(rest); err != nil {
			return nil, err
		}
		switch pastData = pastData || f.data != nil && k.kind != "IDAT"; {
		case k.kind == "IEND" && f.data == nil:
			err = errs.Invalid("the PNG has no IDAT chunk")
		case k.kind == "IEND":
			return f, nil
		case k.kind == "IDAT" && pastData:
		case k.kind == "IDAT":
			err = f.addData(c, k, len(rest))
		case k.kind == "PLTE":
			err = f.setPalette(k)
		case k.isCritical():
			err = errs.Invalid("the PNG has the unexpected chunk %s", k.kind)
		case f.data == nil && k.isIntact():
			f.readAncillary(k)
		}
		if err != nil {
			return nil, err
		}
	}
}

// addData reads an IDAT chunk, after which the file has so many bytes left.
func (f *file) addData(c *op.Context, k chunk, left int) error {
	if f.colorType == indexed && f.palette == "" {
		return errs.Invalid("the PNG has no palette before its pixels")
	}
	if f.data == nil {
		f.data = op.Scratch[byte](c, len(k.body)+left+inflate.Padding)[:0]
	}
	start := len(f.data)
	if f.data = append(f.data, k.body...); !k.matchesSum(f.data[start:]) {
		return errs.Invalid("the PNG has an IDAT chunk with the wrong checksum")
	}
	return nil
}

// setPalette also takes one that is only a suggestion, whatever its sum, since that decides which chunks are out of place.
func (f *file) setPalette(k chunk) error {
	switch valid := k.body != "" && len(k.body)%3 == 0 && len(k.body) <= maxPalette && f.hasColor(); {
	case valid && f.palette == "" && (f.colorType != indexed || k.isIntact()):
		f.palette = k.body[:min(len(k.body), 3<<f.depth)]
	case f.colorType == indexed:
		return errs.Invalid("the PNG's palette is damaged or repeated")
	}
	return nil
}

// sRGBGamma is the gamma that an sRGB chunk implies.
const sRGBGamma = 45455

func (f *file) readAncillary(k chunk) {
	switch size := len(k.body); {
	case k.kind == "tRNS" && f.transparency == "":
		if f.colorType == indexed && size <= len(f.palette)/3 || (f.colorType == gray || f.colorType == rgb) && size == 2*f.samples() {
			f.transparency = k.body
		}
	case f.palette != "": // The others must come before a palette.
	case k.kind == "cICP" && size == 4:
		f.overridesSRGB = true
	case k.kind == "sRGB" && size == 1 && k.body[0] <= 3 && (f.gamma == 0 || !f.overridesSRGB):
		f.gamma = sRGBGamma
	case k.kind == "gAMA" && size == 4 && f.gamma == 0 && k.body[0] < 0x80:
		f.gamma = bigEndian(k.body)
	case k.kind == "sBIT" && size == f.samples() && size >= 3 && f.exactBits == 0:
		if bits := []byte(k.body); slices.Min(bits) > 0 && int(slices.Max(bits)) <= f.depth {
			f.exactBits = int(slices.Max(bits[:3]))
		}
	}
}
