package vector

import (
	"math/bits"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// The elements here must have no pointers, and the two matrices must not overlap.

// fitting returns the widest path whose vectors have at most so many bytes, and their size.
func fitting(bytes int) (simd.Path, int) {
	switch {
	case path == simd.AVX512 && bytes >= 64:
		return path, 64
	case path >= simd.AVX2 && bytes >= 32:
		return simd.AVX2, 32
	case path == simd.NEON && bytes >= 16:
		return path, 16
	}
	return simd.Go, 0
}

// CopyRows copies a block between matrices whose rows are so far apart.
func CopyRows[T any](to []T, toRow int, from []T, fromRow, rows, cols int) {
	if rows > 0 && cols > 0 {
		z := Matrix(to, toRow, rows, cols)
		copyBytes(z, Matrix(from, fromRow, rows, cols), rows, cols*z.Step)
	}
}

func copyBytes(z, x Operand, rows, bytes int) {
	const long = 2048 // Go's own copy is as fast from here on.
	switch path, _ := fitting(bytes); {
	case bytes >= long || path == simd.Go && bytes > 32:
		for i := range rows {
			copy(rowOf[byte](z, i, bytes), rowOf[byte](x, i, bytes))
		}
	case path != simd.Go:
		run(path, copyRows, &Args{Z: z, X: x, Rows: rows, Cols: bytes})
	case bytes >= 16:
		copyEnds[[16]byte](z, x, rows, bytes)
	case bytes >= 8:
		copyEnds[[8]byte](z, x, rows, bytes)
	case bytes >= 4:
		copyEnds[[4]byte](z, x, rows, bytes)
	case bytes >= 2:
		copyEnds[[2]byte](z, x, rows, bytes)
	default:
		copyEnds[byte](z, x, rows, bytes)
	}
}

// copyEnds copies each row as two words that may overlap, which costs less than a call.
func copyEnds[Word any](z, x Operand, rows, bytes int) {
	var word Word
	last := bytes - int(unsafe.Sizeof(word))
	for i := range rows {
		to, from := unsafe.Add(z.Data, i*z.Row), unsafe.Add(x.Data, i*x.Row)
		head, tail := *(*Word)(from), *(*Word)(unsafe.Add(from, last))
		*(*Word)(to), *(*Word)(unsafe.Add(to, last)) = head, tail
	}
}

// Transpose writes the rows of from as the columns of to. It is for a block that fits in the cache.
func Transpose[T any](to []T, toRow int, from []T, fromRow, rows, cols int) {
	if rows == 0 || cols == 0 {
		return
	}
	z, x := Matrix(to, toRow, cols, rows), Matrix(from, fromRow, rows, cols)
	size := z.Step
	path, vectorSize := fitting(rows * size)
	if path == simd.Go || size > 8 || cols*size < 16 {
		for i := range rows {
			for j, value := range from[i*fromRow:][:cols] {
				to[j*toRow+i] = value
			}
		}
		return
	}
	routine := [...]int{transposeInt8, transposeInt16, transposeInt32, transposeInt64}[bits.TrailingZeros(uint(size))]
	lanes, quad := vectorSize/size, 16/size
	strip := func(row, col, width int) {
		a := Args{Z: z, X: x, Cols: width}
		a.Z.Data, a.X.Data = unsafe.Add(z.Data, col*z.Row+row*size), unsafe.Add(x.Data, row*x.Row+col*size)
		run(path, routine, &a)
	}
	for row := 0; row < rows; row += lanes { // The last rows and columns overlap those before them.
		if strip(min(row, rows-lanes), 0, cols); cols%quad != 0 {
			strip(min(row, rows-lanes), cols-quad, quad)
		}
	}
}
