package jpeg

import "encoding/binary"

// Most of a file's time goes on AC coefficients that take a few bits each. No lookup can start
// until the one before has given its length, so the table here gives two coefficients at once.

const (
	pairBits     = 11
	minPairBytes = 3 << 10 // of a file's data, below which a table takes more time than it saves
)

// pair is the two coefficients that some bits begin with. If only one fits, it is there twice.
type pair struct {
	length uint8    // or 0 if none fits
	skips  [2]uint8 // from the current place to each coefficient's
	values [2]int16
}

type pairTable [1 << pairBits]pair

func newPairTable(t *huffmanTable, shift uint8) *pairTable {
	pairs := new(pairTable)
	t.eachCoefficient(pairBits, func(start, length int, zeros uint8, value int16) {
		rest := pairs[start:][:1<<(pairBits-length)]
		for i := range rest {
			rest[i] = pair{uint8(length), [2]uint8{zeros, zeros}, [2]int16{value << shift, value << shift}}
		}
		t.eachCoefficient(pairBits-length, func(start, more int, moreZeros uint8, second int16) {
			both := rest[start:][:len(rest)>>more]
			for i := range both {
				both[i] = pair{uint8(length + more), [2]uint8{zeros, zeros + 1 + moreZeros}, [2]int16{value << shift, second << shift}}
			}
		})
	})
	return pairs
}

// eachCoefficient visits each code and value that together fit in so many bits. Start is the least of those bits that begin with them.
func (t *huffmanTable) eachCoefficient(bits int, visit func(start, length int, zeros uint8, value int16)) {
	for length := 1; length < bits; length++ {
		for code := 2 * t.ends[length-1]; code < t.ends[length]; code++ {
			symbol := t.symbols[code+t.offsets[length]]
			size := int(symbol & 15)
			if size == 0 || length+size > bits {
				continue
			}
			for value := range 1 << size {
				visit((code<<size|value)<<(bits-length-size), length+size, symbol>>4, extend(uint64(value)<<(64-size), size))
			}
		}
	}
}

// readPairs reads coefficients from the kth for as long as the table has them, and returns
// the next place. It leaves the scan's last. It calls nothing, so that its state stays in registers.
func (h *huffmanDecoder) readPairs(b *block, pairs *pairTable, k int) int {
	if h.count == 64 {
		return k
	}
	buffer, count, last := h.buffer, uint(h.count), h.last
	_, _ = b[0], pairs[0]
reading:
	for h.used+8 <= len(h.ahead) {
		// This fills the buffer without a branch. Any bits past the count are right, and will be read again.
		buffer |= binary.BigEndian.Uint64(h.ahead[h.used:h.used+8:h.used+8]) >> (count & 63)
		h.used, count = h.used+int(count^63)>>3, count|56
		for range 56 / pairBits {
			p := &pairs[buffer>>(64-pairBits)]
			length, second := uint(p.length), k+int(p.skips[1])
			if length == 0 || second >= last {
				break reading
			}
			b[zigzag[(k+int(p.skips[0]))&63]&63], b[zigzag[second&63]&63] = p.values[0], p.values[1]
			buffer, count, k = buffer<<(length&63), count-length, second+1
		}
	}
	h.buffer, h.count = buffer&^(^uint64(0)>>(count&63)), int(count)
	return k
}
