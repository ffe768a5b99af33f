// Package indexed copies and combines the rows that lists of indices name, for gathers, scatters and segment reductions.
// Such rows are seldom in the cache, so the loops ask for each some time before they need it.
package indexed

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go here, and an error from the first product.
var path, _ = simd.Chosen()

// call is the arguments of a routine: for each i below count, row from[i] of source goes to row to[i] of target.
type call struct {
	target, source unsafe.Pointer
	to, from       []int64
	count          int
	width, rowSize int // in elements, and in bytes
}

// batchSize is the most rows in one call.
const batchSize = 512

var consecutive = func() (rows [batchSize]int64) {
	for i := range rows {
		rows[i] = int64(i)
	}
	return rows
}()

// Gather sets row i of target to row indices[i] of source. The rows have no pointers, and the caller has checked the indices.
func Gather(target, source []byte, indices []int64, rowSize int) {
	for len(indices) > 0 {
		count := min(len(indices), batchSize)
		a := call{
			target: unsafe.Pointer(&target[:count*rowSize][0]), source: unsafe.Pointer(&source[0]),
			to: consecutive[:], from: indices[:count], count: count, rowSize: rowSize,
		}
		const long = 2048 // Go's own copy is as fast from here on.
		switch {
		case rowSize >= long || path == simd.Go && rowSize > 32:
			for i, index := range a.from {
				copy(target[i*rowSize:][:rowSize], source[int(index)*rowSize:])
			}
		case path == simd.AVX512 && rowSize >= 64, path == simd.NEON && rowSize >= 16:
			run(path, copyRows, &a)
		case path >= simd.AVX2 && rowSize >= 32:
			run(simd.AVX2, copyRows, &a)
		case rowSize >= 16:
			gatherEnds[[16]byte](&a)
		case rowSize >= 8:
			gatherEnds[[8]byte](&a)
		case rowSize >= 4:
			gatherEnds[[4]byte](&a)
		case rowSize >= 2:
			gatherEnds[[2]byte](&a)
		default:
			gatherEnds[byte](&a)
		}
		target, indices = target[count*rowSize:], indices[count:]
	}
}

// gatherEnds copies each row as two words that may overlap. The loop is so short that the processor overlaps many loads.
func gatherEnds[Word any](a *call) {
	var word Word
	target, source, size, last := a.target, a.source, a.rowSize, a.rowSize-int(unsafe.Sizeof(word))
	for i, index := range a.from {
		to, from := unsafe.Add(target, i*size), unsafe.Add(source, int(index)*size)
		head, tail := *(*Word)(from), *(*Word)(unsafe.Add(from, last))
		*(*Word)(to), *(*Word)(unsafe.Add(to, last)) = head, tail
	}
}
