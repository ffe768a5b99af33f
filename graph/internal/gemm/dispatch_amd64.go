//go:build !purego

package gemm

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// first returns the address of a slice for assembly, which only float32 reaches.
func first[T any](data []T) *float32 { return any(&data[0]).(*float32) }

func (s *strip[T]) multiply(path simd.Path) {
	switch path {
	case simd.AVX512:
		stripAVX512(first(s.c), s.cRow, first(s.a), s.aRow, s.aStep, first(s.b), s.bStep, s.bPanel, s.rows, s.cols, s.depth, s.add)
	case simd.AVX2:
		stripAVX2(first(s.c), s.cRow, first(s.a), s.aRow, s.aStep, first(s.b), s.bStep, s.bPanel, s.rows, s.cols, s.depth, s.add)
	default:
		s.multiplyGo()
	}
}

func dots[T kit.Number](path simd.Path, y, x, matrix []T, stride int) {
	switch path {
	case simd.AVX512:
		dotsAVX512(first(y), first(x), first(matrix), stride, len(y), len(x))
	case simd.AVX2:
		dotsAVX2(first(y), first(x), first(matrix), stride, len(y), len(x))
	default:
		dotsGo(y, x, matrix, stride)
	}
}

func pack[T any](path simd.Path, to []T, toPanel int, from []T, fromRow, depth, cols int) {
	width := tilings[path].cols
	panels := cols / width
	switch path {
	case simd.AVX512:
		packAVX512(first(to), toPanel, first(from), fromRow, depth, panels)
	case simd.AVX2:
		packAVX2(first(to), toPanel, first(from), fromRow, depth, panels)
	default:
		panels = 0
	}
	packGo(to[panels*toPanel:], toPanel, width, from[panels*width:], fromRow, depth, cols-panels*width)
}

func transpose[T any](path simd.Path, to []T, toRow int, from []T, fromRow, rows, cols int) {
	row := 0
	for whole := cols &^ 3; path >= simd.AVX2 && row+8 <= rows; row += 8 {
		transposeAVX2(first(to[row:]), toRow, first(from[row*fromRow:]), fromRow, whole)
		if whole < cols {
			transposeGo(to[whole*toRow+row:], toRow, from[row*fromRow+whole:], fromRow, 8, cols-whole)
		}
	}
	if row < rows {
		transposeGo(to[row:], toRow, from[row*fromRow:], fromRow, rows-row, cols)
	}
}
