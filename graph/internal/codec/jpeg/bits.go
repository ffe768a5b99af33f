package jpeg

import (
	"encoding/binary"
	"math/bits"
)

// bitReader reads the bits of a Huffman-coded scan. Past a marker it gives zeros.
//
// If the data are sure to end at a marker, it takes them all from the source at once. Otherwise it reads ahead by just as much as
// libjpeg-turbo does, and at the same moments, because that decides in which MCU the end of the file is met, and so what it decodes to.
type bitReader struct {
	*source
	ahead  []byte // what has been taken at once
	used   int    // of ahead
	buffer uint64 // the next bits, from the top, and then zeros
	count  int
	// low is the count to keep at least: eagerLow while the end of the file is far, and otherwise 0.
	low     int
	starved bool // some of the bits taken lay past a marker
}

const (
	eagerLow      = 17  // enough for any code
	eagerBytes    = 6   // taken at once while eager
	eagerDistance = 512 // from the end of the file, in bytes for each block of an MCU
)

// fill reads ahead, and makes up with zeros any lack of n bits.
func (r *bitReader) fill(n int) {
	wanted := (64 - r.count) / 8
	if r.low > 0 {
		wanted = eagerBytes
	}
	if r.used+8 <= len(r.ahead) {
		r.buffer |= binary.BigEndian.Uint64(r.ahead[r.used:]) &^ (1<<(64-8*wanted) - 1) >> (r.count & 63)
		r.used, r.count = r.used+wanted, r.count+8*wanted
		return
	}
	for range wanted {
		b, ok := r.nextByte()
		if !ok {
			break
		}
		r.buffer |= bits.RotateLeft64(uint64(b), 56-r.count)
		r.count += 8
	}
	if r.count < n {
		r.starved, r.count = true, 64
	}
}

func (r *bitReader) nextByte() (byte, bool) {
	if r.used == len(r.ahead) {
		return r.entropyByte()
	}
	r.used++
	return r.ahead[r.used-1], true
}

func (r *bitReader) drop(n int) {
	r.buffer <<= n & 63
	r.count -= n
}

// take returns the next 1 to 16 bits.
func (r *bitReader) take(n int) int {
	if r.count < n {
		r.fill(n)
	}
	value := int(r.buffer >> ((64 - n) & 63))
	r.drop(n)
	return value
}

// appendBits shifts the next n bits, of up to 63, into a word. It reads ahead as if they were taken one by one.
func (r *bitReader) appendBits(word uint64, n int) uint64 {
	for n > r.count {
		word, n = word<<r.count|r.buffer>>(64-r.count), n-r.count
		r.buffer, r.count = 0, 0
		r.fill(1)
	}
	word = word<<(n&63) | r.buffer>>1>>((63-n)&63)
	r.drop(n)
	return word
}

// signed returns the next coefficient, of 1 to 15 bits.
func (r *bitReader) signed(n int) int16 {
	if r.count < max(n, r.low) {
		r.fill(n)
	}
	value := extend(r.buffer, n)
	r.drop(n)
	return value
}

// extend returns the coefficient in a word's top n bits. The first is clear if the coefficient is negative.
func extend(word uint64, n int) int16 {
	value, negative := int64(word>>((64-n)&63)), ^int64(word)>>63
	return int16(value + negative&(-1<<(n&63)+1))
}

// symbol decodes one Huffman code.
func (r *bitReader) symbol(t *huffmanTable) int {
	if r.count < max(8, r.low) {
		r.fill(0)
	}
	entry := t.lookup[r.buffer>>(64-lookupBits)]
	if uint(entry.length)-1 >= uint(r.count) { // A length of 0 wraps.
		return r.longSymbol(t)
	}
	r.drop(int(entry.length))
	return int(entry.symbol)
}

// longSymbol decodes a code that the lookup table or the buffer doesn't hold. An unknown one means 0.
func (r *bitReader) longSymbol(t *huffmanTable) int {
	length := 1
	if r.count >= 8 {
		length = 9
	}
	for code := r.take(length); length <= 16; length++ {
		if code < t.ends[length] {
			return int(t.symbols[code+t.offsets[length]])
		}
		code = code<<1 | r.take(1)
	}
	return 0
}
