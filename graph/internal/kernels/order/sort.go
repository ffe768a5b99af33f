package order

import (
	"math"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// An entry has an element's place in its low half, and in its high half a key that is lower for a better element.
const (
	keyShift = 32
	maxWidth = math.MaxUint32
)

// sortPlaces orders some places in a row by their elements, best first, and keeps the order of equal ones.
// The result is in the low halves of entries or of room, which is as long. A key of 64 bits takes a sort for each half.
func sortPlaces[T kernelutil.Real](c *op.Context, entries, room []uint64, row []T) []uint64 {
	for shift := 0; shift < 8*int(unsafe.Sizeof(row[0])); shift += keyShift {
		for first, end := range c.Chunks(len(entries), 2) {
			setKeys(entries[first:end], row, shift)
		}
		entries, room = sortEntries(c, entries, room)
	}
	return entries
}

// setKeys takes the bits of each key from a shift up. Both zeros have one key, and NaN has the highest.
func setKeys[T kernelutil.Real](entries []uint64, row []T, shift int) {
	switch size := unsafe.Sizeof(row[0]); {
	case !isFloat[T]():
		flip := uint64(math.MaxUint64)
		if T(0)-1 < 0 {
			flip = 1<<(8*max(size, 4)-1) - 1
		}
		for i, entry := range entries {
			entries[i] = (uint64(row[uint32(entry)])^flip)>>(shift&63)<<keyShift | entry&maxWidth
		}
	case size == 4:
		for i, entry := range entries {
			x := float32(row[uint32(entry)]) + 0
			bits := math.Float32bits(x)
			isNaN := oneIf(bits&math.MaxInt32 > 0x7f800000)
			entries[i] = uint64(bits^uint32(^int32(bits)>>31)>>1|uint32(-isNaN))<<keyShift | entry&maxWidth
		}
	default:
		for i, entry := range entries {
			x := float64(row[uint32(entry)]) + 0
			bits := math.Float64bits(x)
			entries[i] = (bits^uint64(^int64(bits)>>63)>>1|uint64(-oneIf(math.IsNaN(x))))>>(shift&63)<<keyShift | entry&maxWidth
		}
	}
}

// sortEntries is a stable sort by key. It returns its two slices, with the one that has the result first.
func sortEntries(c *op.Context, entries, room []uint64) (sorted, free []uint64) {
	if len(entries) <= [...]int{simd.Go: 32, simd.NEON: 48, simd.AVX2: 64, simd.AVX512: maxCounted}[path] {
		placeByRank(room, entries)
		return room, entries
	}
	var counts digitCounts
	for first, end := range c.Chunks(len(entries), 2) {
		counts.add(entries[first:end])
	}
	for digit := range counts {
		next, shift, total := &counts[digit], keyShift+8*digit, uint32(0)
		if int(next[uint8(entries[0]>>shift)]) == len(entries) {
			continue
		}
		for value, count := range next {
			next[value], total = total, total+count
		}
		for first, end := range c.Chunks(len(entries), 2) {
			distribute(room, next, entries[first:end], shift)
		}
		entries, room = room, entries
	}
	return entries, room
}

// maxCounted is the most entries for which comparing all pairs, in vectors, is faster than a radix sort.
const maxCounted = 128

// placeByRank counts the entries that go before each, which takes no branch.
func placeByRank(to, entries []uint64) {
	for i, entry := range entries {
		to[i] = (entry&^maxWidth | uint64(i)) ^ 1<<63 // They are now distinct, and in order as signed numbers.
	}
	var ranks [maxCounted]int32
	run(path, countRanks, &call{x: unsafe.Pointer(&to[0]), found: &ranks[0], count: len(entries)})
	for i, entry := range entries {
		to[ranks[i]] = entry
	}
}

// digitCounts has, for each byte of a key, how many entries have each value there.
type digitCounts [4][256]uint32

func (d *digitCounts) add(entries []uint64) {
	for _, entry := range entries {
		d[0][uint8(entry>>32)]++
		d[1][uint8(entry>>40)]++
		d[2][uint8(entry>>48)]++
		d[3][uint8(entry>>56)]++
	}
}

// distribute is one pass of a radix sort. Inlined, it runs out of registers.
//
//go:noinline
func distribute(to []uint64, next *[256]uint32, entries []uint64, shift int) {
	for _, entry := range entries {
		digit := uint8(entry >> (shift & 63))
		at := next[digit]
		to[at], next[digit] = entry, at+1
	}
}
