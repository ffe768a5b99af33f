//go:build !purego

package gemm

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// first returns the address of a slice for assembly, which only float32 reaches.
func first[T any](data []T) *float32 { return any(&data[0]).(*float32) }

// record returns the address of a slice of structs for assembly.
func record[T any](data []T) *byte { return (*byte)(unsafe.Pointer(unsafe.SliceData(data))) }

func (s *strip[T]) multiply(path simd.Path) {
	if path == simd.Go {
		s.multiplyGo()
		return
	}
	c, a, b, steps := first(s.c), first(s.a), first(s.b), record(s.steps)
	ahead, step := a, 0
	if len(s.ahead) > 0 {
		ahead, step = first(s.ahead), tilings[path].cols*int(unsafe.Sizeof(*a))
	}
	if path == simd.AVX512 {
		stripAVX512(c, s.cRow, s.rows, s.cols, steps, len(s.steps), s.offset, s.col, a, s.aRow, s.aStep, b, s.bStep, s.bPanel, ahead, step, s.depth, s.add)
	} else {
		stripAVX2(c, s.cRow, s.rows, s.cols, steps, len(s.steps), s.offset, s.col, a, s.aRow, s.aStep, b, s.bStep, s.bPanel, ahead, step, s.depth, s.add)
	}
}

func (s *Stencil) reduce(o *output[float32], in []float32, taps []Tap) {
	c, steps, weights := &o.c[0], record(o.steps), &s.Weights[0]
	switch s.Path {
	case simd.AVX512:
		stencilAVX512(c, o.cRow, o.rows, o.cols, steps, len(o.steps), o.offset, o.col, &in[0], s.InStride, weights, record(taps), len(taps), int(s.Reduction))
	case simd.AVX2:
		stencilAVX2(c, o.cRow, o.rows, o.cols, steps, len(o.steps), o.offset, o.col, &in[0], s.InStride, weights, record(taps), len(taps), int(s.Reduction))
	default:
		s.reduceGo(o, in, taps)
	}
}

func (w *WinogradTransform) transform(offset, corner, squares int, present Block) {
	switch {
	case w.Path == simd.Go:
		w.transformGo(offset, corner, squares, present)
	case w.Path == simd.AVX512 && w.Gradient:
		winogradGradientAVX512(&w.Out[offset], w.OutSquare, w.OutPoint, &w.In[0], corner, w.InSquare, w.InRow, squares, w.Cols, present.mask())
	case w.Path == simd.AVX512:
		winogradInputAVX512(&w.Out[offset], w.OutSquare, w.OutPoint, &w.In[0], corner, w.InSquare, w.InRow, squares, w.Cols, present.mask())
	case w.Gradient:
		winogradGradientAVX2(&w.Out[offset], w.OutSquare, w.OutPoint, &w.In[0], corner, w.InSquare, w.InRow, squares, w.Cols, present.mask())
	default:
		winogradInputAVX2(&w.Out[offset], w.OutSquare, w.OutPoint, &w.In[0], corner, w.InSquare, w.InRow, squares, w.Cols, present.mask())
	}
}

func magnitudeBits(path simd.Path, pixels []float32, channels int) (least, greatest uint32) {
	if path == simd.Go || channels < 32 {
		return magnitudeBitsGo(pixels, channels)
	}
	return magnitudesAVX2(&pixels[0], len(pixels)/channels, channels)
}

// routeVectors is [Stencil.Route] for as many columns as fill vectors, and returns how many that is.
func (s *Stencil) routeVectors(gradient []float32, rows int, taps []Tap) int {
	if s.Path == simd.Go || len(taps) == 0 {
		return 0
	}
	routeAVX2(&s.Out[0], &s.In[0], &gradient[0], s.InStride, rows, s.Cols, record(taps), len(taps))
	return s.Cols &^ 7
}

// CopyRows copies a block between matrices whose rows are so far apart.
func CopyRows[T any](path simd.Path, to []T, toRow int, from []T, fromRow, rows, cols int) {
	if _, isFloat := any(&to[0]).(*float32); !isFloat || path == simd.Go || cols < 8 {
		copyRowsGo(to, toRow, from, fromRow, rows, cols)
		return
	}
	_, _ = &to[(rows-1)*toRow+cols-1], &from[(rows-1)*fromRow+cols-1]
	copyRowsAVX2(first(to), toRow, first(from), fromRow, rows, cols)
}

func dots[T kernelutil.Number](path simd.Path, y, x, matrix []T, stride int) {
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
