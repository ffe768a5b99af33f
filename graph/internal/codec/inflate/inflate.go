// Package inflate decompresses a zlib stream (RFCs 1950 and 1951) that is all in memory.
//
// It takes the same streams as compress/zlib. That reads a byte at a time, and takes twice as long.
package inflate

import (
	"encoding/binary"
	"errors"
	"hash"
	"hash/adler32"
	"io"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

const (
	maxDistance = 32 << 10
	windowSize  = 3 * maxDistance
	overshoot   = 258 + 8 // the longest match, which is copied by words

)

// Padding is how many zeros a reader appends to its data, so that it can take whole words up to their end.
const Padding = 16

// Reader gives a stream's bytes. An error waits until the bytes before it have been read.
type Reader struct {
	c        *op.Context
	data     []byte
	bit, end uint // the next of the data's bits, and how many there are

	window        []byte
	read, written int
	sum           hash.Hash32
	err           error

	isLast bool   // the current block
	stored int    // how many of its bytes are left, if it is not compressed
	codes  *codes // if it is
	own    codes
}

// NewReader takes over some data. Its Read polls for an abort.
func NewReader(c *op.Context, data []byte) *Reader {
	r := &Reader{c: c, data: data, end: 8 * uint(len(data)), window: kernelutil.TempSlice[byte](c, windowSize+overshoot), sum: adler32.New()}
	r.data = append(r.data, make([]byte, Padding)...)
	const deflate, hasDictionary = 8, 0x20
	if method, flags := r.take(8), r.take(8); r.bit > r.end {
		r.err = io.ErrUnexpectedEOF
	} else if method&15 != deflate || method>>4 > 7 || (method<<8|flags)%31 != 0 || flags&hasDictionary != 0 {
		r.fail("the zlib header is invalid")
	}
	return r
}

// peek returns at least the next 57 bits, from the lowest.
func peek(data []byte, bit uint) uint64 {
	return binary.LittleEndian.Uint64(data[bit/8:bit/8+8:bit/8+8]) >> (bit % 8)
}

// take returns zeros past the end of the data.
func (r *Reader) take(n uint) int {
	value := peek(r.data, min(r.bit, r.end)) & (1<<n - 1)
	r.bit += n
	return int(value)
}

func (r *Reader) fail(cause string) { r.err = errors.New(cause) }

func (r *Reader) Read(into []byte) (int, error) {
	if r.read == r.written && r.written >= windowSize {
		r.written = copy(r.window, r.window[r.written-maxDistance:r.written])
		r.read = r.written
	}
	for goal := min(r.read+len(into), windowSize); r.written < goal && r.err == nil; {
		r.c.Poll()
		start := r.written
		if r.advance(goal); r.bit > r.end {
			r.written, r.err = start, io.ErrUnexpectedEOF
		}
		r.sum.Write(r.window[start:r.written])
	}
	n := copy(into, r.window[r.read:r.written])
	if r.read += n; n > 0 {
		return n, nil
	}
	return 0, r.err
}

// advance goes on with the current block, or else reads what follows it.
func (r *Reader) advance(goal int) {
	switch {
	case r.codes != nil:
		r.decode(goal)
	case r.stored > 0:
		n := min(r.stored, goal-r.written)
		copy(r.window[r.written:][:n], r.data[r.bit/8:])
		r.written, r.stored, r.bit = r.written+n, r.stored-n, r.bit+8*uint(n)
	case !r.isLast:
		r.beginBlock()
	default:
		r.bit += -r.bit % 8
		if r.err = io.EOF; uint32(r.take(8)<<24|r.take(8)<<16|r.take(8)<<8|r.take(8)) != r.sum.Sum32() {
			r.fail("the zlib checksum is wrong")
		}
	}
}

func (r *Reader) beginBlock() {
	r.isLast = r.take(1) == 1
	switch r.take(2) {
	case 0:
		r.bit += -r.bit % 8
		if r.stored = r.take(16); r.stored^r.take(16) != 0xffff {
			r.fail("a stored block's two lengths disagree")
		}
	case 1:
		r.codes = fixedCodes
	case 2:
		if r.codes = &r.own; !r.readCodes() {
			r.fail("a block's Huffman codes are invalid")
		}
	default:
		r.fail("a block has an unknown type")
	}
}

// decode stops at the goal, or at the end of the block or of the data.
func (r *Reader) decode(goal int) {
	data, window, bit, at, tables := r.data, r.window, r.bit, r.written, r.codes
	for at < goal && bit <= r.end {
		word := peek(data, bit)
		e := tables.literals.short[word%(1<<shortBits)]
		if e.is(literal) { // Two literals in a row are common, and a word has the bits for them.
			window[at], at, bit = byte(e.base()), at+1, bit+e.length()
			if e = tables.literals.short[word>>e.length()%(1<<shortBits)]; e.is(literal) && at < goal {
				window[at], at, bit = byte(e.base()), at+1, bit+e.length()
			}
			continue
		}
		if !e.is(match) {
			if e = tables.literals.find(word); e.is(literal) {
				window[at], at, bit = byte(e.base()), at+1, bit+e.length()
				continue
			} else if !e.is(match) {
				if bit, r.codes = bit+e.length(), nil; !e.is(endOfBlock) {
					r.fail("a block has an invalid code")
				}
				break
			}
		}
		length, rest := e.value(word), word>>e.total()
		d := tables.distances.short[rest%(1<<shortBits)]
		if d == 0 {
			d = tables.distances.find(rest)
		}
		distance := d.value(rest)
		if bit += e.total() + d.total(); !d.is(match) || distance > at {
			r.fail("a match has an invalid distance")
			break
		}
		if distance >= 8 {
			for i := at; i < at+length; i += 8 {
				*(*[8]byte)(window[i : i+8 : i+8]) = [8]byte(window[i-distance : i-distance+8 : i-distance+8])
			}
		} else {
			for done := 0; done < length; {
				done += copy(window[at+done:at+length], window[at-distance:at+done])
			}
		}
		at += length
	}
	r.bit, r.written = bit, at
}
