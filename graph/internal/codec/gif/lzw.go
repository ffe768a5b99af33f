package gif

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

const maxCodeBits = 12

// dictionary has, for each LZW code, where the output already holds its string.
type dictionary [1 << maxCodeBits]struct{ start, end int }

// decompress fills out, unless it is nil, with a frame's colors. It returns how many the data hold, up to the frame's size.
// Package compress/lzw won't do, since it can't only count, and some files of two colors have literals of one bit.
func (d *dictionary) decompress(c *op.Context, out []uint8, f *frame) (at int, err error) {
	clearCode := 1 << f.literalBits
	endCode := clearCode + 1
	// Each code but the first after a clear completes the entry that the one before began.
	begun, width := endCode, f.literalBits+1
	data, part, bits, count := f.data, "", 0, 0
	for size := f.height * f.width; at < size; {
		for ; count < width; count += 8 {
			if part == "" {
				c.Poll()
				if part = data.subBlock(); part == "" {
					return at, nil
				}
			}
			bits, part = bits|int(part[0])<<count, part[1:]
		}
		code, start := bits&(1<<width-1), at
		bits, count = bits>>width, count-width
		switch {
		case code < clearCode:
			if out != nil {
				out[at] = uint8(code)
			}
			at++
		case code == clearCode:
			begun, width = endCode, f.literalBits+1
			continue
		case code == endCode:
			return at, nil
		case code > begun:
			return at, errs.Invalid("the GIF's frame %d is damaged after %d of its %d pixels", f.number, at, size)
		default:
			s := d[code]
			if at = min(at+s.end-s.start, size); out != nil {
				// The last color is copied apart, since it may be the first of this very string.
				copy(out[start:at-1], out[s.start:])
				out[at-1] = out[s.start+at-1-start]
			}
		}
		if begun++; begun < len(d) {
			d[begun].start, d[begun].end = start, at+1
			if begun >= 1<<width {
				width++
			}
		}
	}
	return at, nil
}
