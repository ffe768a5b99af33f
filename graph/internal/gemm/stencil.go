package gemm

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// Stencil reduces a few shifted copies of a matrix to one. With a row for each pixel and
// a column for each channel, that is a convolution, a pool or a change of basis.
type Stencil[T Element] struct {
	Path      simd.Path
	Reduction Reduction
	Cols      int
	In, Out   []T
	InStride  int // between rows
	OutStride int
	Weights   []T

	// For a product, a row of a copy has Depth elements that are InStep apart. The weights' rows are WeightStride apart.
	Depth, InStep, WeightStride int

	Accumulate bool      // adds to what the output holds
	Epilogue   *Epilogue // Only its steps are applied.
	Col        int       // of the result, at which the output's rows start
}

// Reduction is how a stencil combines its taps. Only the products serve integers.
type Reduction int

// The reductions.
const (
	ByColumn Reduction = iota // a sum in which each tap has a row of weights
	ByTap                     // a sum in which each tap has one weight
	Largest                   // of the taps that are not NaN, and the first weight
	ByMatrix                  // a sum of products, in which each tap has a matrix of weights
	ByRows                    // likewise, but they are transposed, and InStep is 1. It suits few columns.
)

// Tap is where one copy starts in the input, and where its weights do.
type Tap struct{ Input, Weight int }

// Apply computes some rows of the output, from the one that starts at an offset.
func (s *Stencil[T]) Apply(offset, rows int, taps []Tap) {
	s.check(offset, rows, taps)
	size, r := sizeOf[T](), routinesOf[T]()
	k := call{
		c: start(s.Out[offset:]), cRow: s.OutStride * size, rows: rows, cols: s.Cols, offset: offset * size, col: s.Col * size,
		a: start(s.In), aRow: s.InStride * size, aStep: s.InStep * size, depth: s.Depth, ahead: start(s.In),
		b: start(s.Weights), bStep: s.WeightStride * size, bPanel: r.tiles[s.Path].cols * size,
		taps: unsafe.SliceData(taps), tapCount: len(taps), reduction: s.Reduction,
	}
	if s.Accumulate {
		k.add = 1
	}
	switch k.setSteps(s.Epilogue.steps()); s.Reduction {
	case ByMatrix:
		k.multiply(s.Path, r)
	case ByRows:
		k.multiplyByRows(s.Path, r)
		applySteps(s.Epilogue.steps(), s.Out[offset:], s.OutStride, offset, Block{0, rows, s.Col, s.Cols})
	default:
		run(s.Path, r.stencils[min(rows, 3)-1], &k)
	}
}

// check panics if a slice is too short, since the routines won't.
func (s *Stencil[T]) check(offset, rows int, taps []Tap) {
	lastInput, lastWeight := s.Cols-1, 0
	switch s.Reduction {
	case ByColumn:
		lastWeight = s.Cols - 1
	case Largest:
		_ = s.Weights[0]
	case ByMatrix:
		lastInput, lastWeight = (s.Depth-1)*s.InStep, (s.Depth-1)*s.WeightStride+s.Cols-1
	case ByRows:
		lastInput, lastWeight = s.Depth-1, (s.Cols-1)*s.WeightStride+s.Depth-1
	}
	inputs, weights := s.In[min((rows-1)*s.InStride+lastInput, len(s.In)):], s.Weights[lastWeight:]
	for _, t := range taps {
		_, _ = &inputs[t.Input], &weights[t.Weight]
	}
	end := offset + (rows-1)*s.OutStride + s.Cols
	_ = &s.Out[end-1]
	s.Epilogue.check(end, s.Col+s.Cols)
}

// Route is the gradient of some rows of a [Largest] stencil, whose Out is here laid out as its In is.
// It adds each element of the gradient to Out, at the tap where that column is first at its largest.
func Route(s *Stencil[float32], gradient []float32, taps []Tap) {
	rows := len(gradient) / s.Cols
	for _, t := range taps {
		last := (rows-1)*s.InStride + s.Cols - 1
		_, _ = s.Out[t.Input:][last], s.In[t.Input:][last]
	}
	if len(taps) > 0 {
		run(s.Path, routeMaxima, &call{
			c: start(s.Out), a: start(s.In), aRow: s.InStride * floatSize, b: start(gradient), bStep: s.Cols * floatSize,
			rows: rows, cols: s.Cols, taps: &taps[0], tapCount: len(taps),
		})
	}
}
