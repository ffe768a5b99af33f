package gemm

import "github.com/tensortroupe/troupe/graph/internal/simd"

// WinogradTransform takes squares of pixels to the 4 by 4 points of Winograd's F(2×2, 3×3).
// It applies a matrix of signs along both axes.
type WinogradTransform struct {
	Path     simd.Path
	Gradient bool // the squares are 2 by 2 pixels of the output's gradient, and not 4 by 4 of the input
	Cols     int  // the channels of a pixel, which has no gap before the next in its row

	In                  []float32
	InSquare, InRow     int // strides
	Out                 []float32
	OutSquare, OutPoint int
}

const pointSide = 4

// Apply transforms some squares, to the output from an offset. The first has its corner at an offset in the
// input, which may be negative. Only a block of each square is read, and the rest counts as zeros.
func (w *WinogradTransform) Apply(offset, corner, squares int, present Block) {
	_ = w.Out[offset:][(squares-1)*w.OutSquare+(pointSide*pointSide-1)*w.OutPoint+w.Cols-1] // Assembly won't check.
	if present.Rows > 0 && present.Cols > 0 {
		first := w.In[corner+present.Row*w.InRow+present.Col*w.Cols:]
		_ = first[(squares-1)*w.InSquare+(present.Rows-1)*w.InRow+present.Cols*w.Cols-1]
	}
	routine := winogradInput
	if w.Gradient {
		routine = winogradGradient
	}
	run(w.Path, routine, &call{
		a: start(w.In), offset: corner * floatSize, aRow: w.InSquare * floatSize, aStep: w.InRow * floatSize, mask: present.mask(),
		c: start(w.Out[offset:]), cRow: w.OutSquare * floatSize, bPanel: w.OutPoint * floatSize, rows: squares, cols: w.Cols,
	})
}

// mask has a bit for each place of a transformed square that is in the block.
func (b Block) mask() (bits int) {
	for row := range b.Rows {
		bits |= (1<<b.Cols - 1) << ((b.Row+row)*pointSide + b.Col)
	}
	return bits
}
