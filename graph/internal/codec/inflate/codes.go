package inflate

import (
	"math/bits"
	"slices"
)

// entry is what a code means, in one word. It is 0 for no code.
type entry uint32

// The kinds of entry. A match's is its length or its distance.
const literal, match, endOfBlock entry = 1 << 6, 1 << 7, 1 << 14

func newEntry(kind entry, base, extraBits int) entry { return kind | entry(base<<16|extraBits<<8) }

func (e entry) is(kind entry) bool { return e&kind != 0 }
func (e entry) base() int          { return int(e >> 16) }

// length is that of the code, and total that with its extra bits.
func (e entry) length() uint { return uint(e) & 63 }
func (e entry) total() uint  { return uint(e>>8) & 63 }

// value adds the extra bits, from a word that begins with the code.
func (e entry) value(word uint64) int { return e.base() + int(word&(1<<e.total()-1)>>e.length()) }

const (
	maxLiterals, maxDistances = 286, 30
	maxLength, shortBits      = 15, 10 // of a code
)

// The meanings of each alphabet's symbols. The last two of each may have codes, but never occur.
var literalMeanings, distanceMeanings = func() (literals [maxLiterals + 2]entry, distances [maxDistances + 2]entry) {
	for i := range 256 {
		literals[i] = newEntry(literal, i, 0)
	}
	ranges := func(entries []entry, base, perSize int) {
		for i := range entries {
			extraBits := max(i/perSize-1, 0)
			entries[i], base = newEntry(match, base, extraBits), base+1<<extraBits
		}
	}
	ranges(literals[257:maxLiterals], 3, 4)
	ranges(distances[:maxDistances], 1, 2)
	literals[256], literals[maxLiterals-1] = endOfBlock, newEntry(match, 258, 0)
	return literals, distances
}()

// table is a Huffman code arranged for decoding.
type table struct {
	short   [1 << shortBits]entry // by the next bits
	counts  [maxLength + 1]int    // of the codes of each length
	ordered [len(literalMeanings)]entry
}

// codes are those of a block.
type codes struct{ literals, distances table }

var fixedCodes = func() *codes {
	c := new(codes)
	run := func(length uint8, n int) []uint8 { return slices.Repeat([]uint8{length}, n) }
	c.literals.build(slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)), literalMeanings[:])
	c.distances.build(run(5, len(distanceMeanings)), distanceMeanings[:])
	return c
}()

// build takes the length of each symbol's code, or 0. The codes must use every string of bits, unless they are none or a single bit.
func (t *table) build(lengths []uint8, meanings []entry) (ok bool) {
	*t = table{}
	for _, length := range lengths {
		t.counts[length]++
	}
	var nextCode, nextPlace [maxLength + 2]int
	for length := 1; length <= maxLength; length++ {
		nextCode[length+1], nextPlace[length+1] = 2*(nextCode[length]+t.counts[length]), nextPlace[length]+t.counts[length]
	}
	if total := nextPlace[maxLength+1]; nextCode[maxLength+1] != 2<<maxLength && (total > 1 || total != t.counts[1]) {
		return false
	}
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		e := meanings[symbol] + entry(length)<<8 + entry(length)
		t.ordered[nextPlace[length]] = e
		for i := bits.Reverse16(uint16(nextCode[length])) >> (16 - length); length <= shortBits && i < 1<<shortBits; i += 1 << length {
			t.short[i] = e
		}
		nextCode[length]++
		nextPlace[length]++
	}
	return true
}

// find returns the entry that a word begins with, however long its code is.
func (t *table) find(word uint64) entry {
	if e := t.short[word%(1<<shortBits)]; e != 0 {
		return e
	}
	rank, place := 0, 0 // among the strings that begin with no shorter code
	for _, count := range t.counts[1:] {
		if rank, word = 2*rank+int(word&1), word>>1; rank < count {
			return t.ordered[place+rank]
		}
		rank, place = rank-count, place+count
	}
	return 0
}

// readCodes reads a block's own codes, whose lengths are in a third code.
func (r *Reader) readCodes() (ok bool) {
	literals, distances, count := 257+r.take(5), 1+r.take(5), 4+r.take(4)
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var lengths [maxLiterals + maxDistances]uint8
	for _, symbol := range order[:count] {
		lengths[symbol] = uint8(r.take(3))
	}
	third := &r.own.literals
	if literals > maxLiterals || distances > maxDistances || !third.build(lengths[:len(order)], literalMeanings[:]) {
		return false
	}
	for i := 0; i < literals+distances; {
		e := third.find(peek(r.data, min(r.bit, r.end)))
		r.bit += e.length()
		length, run := uint8(0), 1
		switch symbol := e.base(); {
		case e == 0, symbol == 16 && i == 0:
			return false
		case symbol < 16:
			length = uint8(symbol)
		case symbol == 16:
			length, run = lengths[i-1], 3+r.take(2)
		case symbol == 17:
			run = 3 + r.take(3)
		default:
			run = 11 + r.take(7)
		}
		if i+run > literals+distances {
			return false
		}
		for range run {
			lengths[i], i = length, i+1
		}
	}
	return r.own.literals.build(lengths[:literals], literalMeanings[:]) && r.own.distances.build(lengths[literals:][:distances], distanceMeanings[:])
}
