package text

import (
	"encoding/binary"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/op"
)

// Words with the lowest or the highest bit of each byte set.
const (
	lowBits  = 0x0101010101010101
	highBits = lowBits << 7
)

// byteSet says which bytes are among some.
type byteSet struct {
	has   [256]bool
	bound uint64 // above every member
}

func newByteSet(members string) *byteSet {
	var set byteSet
	for _, b := range bytesOf(members) {
		set.has[b], set.bound = true, max(set.bound, uint64(b)+1)
	}
	return &set
}

// find returns the index of the first member from start, or the length of text.
// Delimiters are usually below every letter, so it passes over eight greater bytes at a time.
func (s *byteSet) find(c *op.Context, text string, start int) int {
	for data := bytesOf(text); start < len(data); start++ {
		if c.Poll(); s.bound <= 'A' && start+8 <= len(data) {
			word := binary.LittleEndian.Uint64(data[start:])
			below := (word - s.bound*lowBits) &^ word & highBits // Its lowest bit is exact, though borrows can set others.
			start += bits.TrailingZeros64(below|1<<63) / 8
		}
		if s.has[data[start]] {
			break
		}
	}
	return start
}

// skip returns the index of the first byte from start that is not a member, or the length of text.
func (s *byteSet) skip(c *op.Context, text string, start int) int {
	for ; start < len(text) && s.has[text[start]]; start++ {
		c.Poll()
	}
	return start
}
