package gemm

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Element is a type that can be multiplied.
type Element interface {
	float32 | float64 | int32 | int64
}

// call is the arguments of a routine, each of which reads only some. Distances are in bytes.
type call struct {
	c                unsafe.Pointer
	cRow, rows, cols int
	add              int // is 1 to add to what C holds

	a           unsafe.Pointer
	aRow, aStep int // from an element to the one below, and to the one on its right
	b           unsafe.Pointer
	bStep       int // from a row to the next
	bPanel      int // from a panel to the next
	depth       int
	taps        *Tap
	tapCount    int

	steps       *Step
	stepCount   int
	offset, col int // of C, in the whole result and in its row

	ahead     unsafe.Pointer // is prefetched,
	aheadStep int            // and moves on so far for every few rows of a panel

	reduction  Reduction
	mask       int // has a bit for each pixel of a square that is present
	magnitudes Magnitudes
}

// routines are those of one type.
type routines struct {
	strips, stencils [3]int // for one row, for two and for more
	rowDots, dots    int
	tiles            [simd.AVX512 + 1]tileSize
}

// tileSize is the height of a strip and the width of a panel.
type tileSize struct{ rows, cols int }

var float32Routines = routinesByType[tensor.Float32]

func routinesOf[T Element]() *routines {
	if _, ok := any((*T)(nil)).(*float32); ok {
		return float32Routines
	}
	return routinesByType[tensor.DTypeOf[T]()]
}

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

func start[T any](data []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

// noShift is the one tap of a plain product.
var noShift Tap

func (k *call) setSteps(steps []Step) { k.steps, k.stepCount = unsafe.SliceData(steps), len(steps) }

func (k *call) multiply(path simd.Path, r *routines) { run(path, r.strips[min(k.rows, 3)-1], k) }

// multiplyByRows takes the rows of B, which are bStep apart, as the columns of the other factor. It applies no steps.
func (k *call) multiplyByRows(path simd.Path, r *routines) {
	if k.rows == 1 {
		run(path, r.rowDots, k)
	} else {
		run(path, r.dots, k)
	}
}
