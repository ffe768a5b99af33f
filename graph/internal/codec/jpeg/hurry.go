package jpeg

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// hurry reads a block's AC coefficients from the kth, for as long as nothing is unusual: the
// codes are short, and no 0xff is near. It returns the next place, and whether the block ended early.
//
// It calls nothing, so that its state stays in registers. It reads further ahead than libjpeg-turbo,
// which can only show in a truncated file.
func (h *huffmanDecoder) hurry(b *block, table *huffmanTable, k int) (next int, hasEnded bool) {
	if h.pos+8 > h.nextFF || h.count < lookupBits || h.count == 64 {
		return k, false
	}
	data := unsafe.Slice(unsafe.StringData(h.data), h.nextFF)
	buffer, count, pos := h.buffer, uint(h.count), uint(h.pos)
	for k <= h.last && pos+8 <= uint(len(data)) {
		code := &table.lookup[buffer>>(64-lookupBits)]
		// The refill has no branch, and the lookup doesn't wait for it. Bits past the count are read again.
		buffer |= binary.BigEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(&data[0]), pos))[:]) >> (count & 63)
		pos, count = pos+(count^63)>>3, count|56
		total, value := uint(code.total), code.value
		if value == 0 {
			size := int(code.symbol & 15)
			if size == 0 {
				if hasEnded = code.symbol == 0 && total > 0; hasEnded {
					buffer, count = buffer<<(total&63), count-total
				}
				break
			}
			value = extend(buffer<<((total-uint(size))&63), size)
		}
		buffer, count = buffer<<(total&63), count-total
		k += int(code.symbol >> 4)
		b[zigzag[k]&63] = value << (h.shift & 15)
		k++
	}
	h.buffer, h.count, h.pos = buffer&^(1<<((64-count)&63)-1), int(count), int(pos)
	return k, hasEnded
}

// findFF says how far hurry may read, once the last 0xff has been passed.
func (h *huffmanDecoder) findFF() {
	if h.pos > h.nextFF && h.marker == 0 && h.pos < h.lastEOI {
		h.nextFF = h.pos + strings.IndexByte(h.data[h.pos:], 0xff)
	}
}
