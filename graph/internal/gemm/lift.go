package gemm

import "github.com/tensortroupe/troupe/graph/internal/simd"

// Lift takes squares of pixels to the 4 by 4 points of Winograd's F(2×2, 3×3).
// It applies a matrix of signs along both axes.
type Lift struct {
	Path     simd.Path
	Gradient bool // the squares are 2 by 2 pixels of the output's gradient, and not 4 by 4 of the input
	Cols     int  // the channels of a pixel, which has no gap before the next in its row

	In                  []float32
	InSquare, InRow     int // strides
	Out                 []float32
	OutSquare, OutPoint int
}

const liftedSide = 4

var (
	inputSigns    = [liftedSide][]float32{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}
	gradientSigns = [liftedSide][]float32{{1, 0}, {1, 1}, {1, -1}, {0, -1}}
)

// Apply lifts some squares, to the output from an offset. The first has its corner at an offset in the
// input, which may be negative. Only a block of each square is read, and the rest counts as zeros.
func (l *Lift) Apply(offset, corner, squares int, present Block) {
	_ = l.Out[offset:][(squares-1)*l.OutSquare+(liftedSide*liftedSide-1)*l.OutPoint+l.Cols-1] // Assembly won't check.
	if present.Rows > 0 && present.Cols > 0 {
		first := l.In[corner+present.Row*l.InRow+present.Col*l.Cols:]
		_ = first[(squares-1)*l.InSquare+(present.Rows-1)*l.InRow+present.Cols*l.Cols-1]
	}
	l.lift(offset, corner, squares, present)
}

// mask has a bit for each place of a lifted square that is in the block.
func (b Block) mask() (bits int) {
	for row := range b.Rows {
		bits |= (1<<b.Cols - 1) << ((b.Row+row)*liftedSide + b.Col)
	}
	return bits
}

func (l *Lift) liftGo(offset, corner, squares int, present Block) {
	const chunk = 64
	signs := &inputSigns
	if l.Gradient {
		signs = &gradientSigns
	}
	for square := range squares {
		for first := 0; first < l.Cols; first += chunk {
			in, out, width := corner+square*l.InSquare+first, l.Out[offset+square*l.OutSquare+first:], min(chunk, l.Cols-first)
			for i, down := range signs {
				var columns [liftedSide][chunk]float32
				for row := present.Row; row < present.Row+present.Rows; row++ {
					for col := present.Col; col < present.Col+present.Cols; col++ {
						addSigned(columns[col][:width], l.In[in+row*l.InRow+col*l.Cols:], down[row])
					}
				}
				for j, across := range signs {
					point := out[(i*liftedSide+j)*l.OutPoint:][:width]
					clear(point)
					for col, sign := range across {
						addSigned(point, columns[col][:], sign)
					}
				}
			}
		}
	}
}

func addSigned(sums, terms []float32, sign float32) {
	if sign != 0 {
		for i, term := range terms[:len(sums)] {
			sums[i] += sign * term
		}
	}
}
