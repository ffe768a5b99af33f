//go:build !amd64 || purego

package gemm

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
)

func (s *Stencil) reduce(o *output[float32], in []float32, taps []Tap) { s.reduceGo(o, in, taps) }

func (w *WinogradTransform) transform(offset, corner, squares int, present Block) {
	w.transformGo(offset, corner, squares, present)
}

func (s *Stencil) routeVectors([]float32, int, []Tap) int { return 0 }

// CopyRows copies a block between matrices whose rows are so far apart.
func CopyRows[T any](_ simd.Path, to []T, toRow int, from []T, fromRow, rows, cols int) {
	copyRowsGo(to, toRow, from, fromRow, rows, cols)
}

func dots[T kernelutil.Number](_ simd.Path, y, x, matrix []T, stride int) {
	dotsGo(y, x, matrix, stride)
}

func pack[T any](path simd.Path, to []T, toPanel int, from []T, fromRow, depth, cols int) {
	packGo(to, toPanel, tilings[path].cols, from, fromRow, depth, cols)
}

func transpose[T any](_ simd.Path, to []T, toRow int, from []T, fromRow, rows, cols int) {
	transposeGo(to, toRow, from, fromRow, rows, cols)
}

func magnitudeBits(_ simd.Path, pixels []float32, channels int) (least, greatest uint32) {
	return magnitudeBitsGo(pixels, channels)
}
