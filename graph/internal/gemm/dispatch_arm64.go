//go:build !purego

package gemm

import "github.com/tensortroupe/troupe/graph/internal/simd"

// tileNEON is the micro-kernel for one whole tile. The depth must be at least 1.
//
//go:noescape
func tileNEON(c *float32, cRow int, a *float32, aRow, aStep int, b *float32, bStep, depth int, add bool)

// rowNEON is tileNEON for a tile of one row.
//
//go:noescape
func rowNEON(c *float32, cRow int, a *float32, aRow, aStep int, b *float32, bStep, depth int, add bool)

const neonRows, neonCols = 6, 16

func (s *strip[T]) multiply(path simd.Path) {
	if path == simd.Go {
		s.multiplyGo()
		return
	}
	floats := any(s).(*strip[float32])
	for col, panel := 0, 0; col < s.cols; col, panel = col+neonCols, panel+s.bPanel {
		if c, b := floats.c[col:], floats.b[panel:]; col+neonCols <= s.cols {
			wholeTile(floats, c, s.cRow, b, s.bStep)
		} else {
			raggedTile(floats, c, b, s.cols-col)
		}
	}
	s.finishGo()
}

func wholeTile(s *strip[float32], c []float32, cRow int, b []float32, bStep int) {
	if s.rows == neonRows {
		tileNEON(&c[0], cRow, &s.a[0], s.aRow, s.aStep, &b[0], bStep, s.depth, s.add)
		return
	}
	for i := range s.rows {
		rowNEON(&c[i*cRow], cRow, &s.a[i*s.aRow], s.aRow, s.aStep, &b[0], bStep, s.depth, s.add)
	}
}

// raggedTile works on whole copies, since NEON has no masks.
func raggedTile(s *strip[float32], c, b []float32, cols int) {
	var sums [neonRows * neonCols]float32
	copyRowsGo(sums[:], neonCols, c, s.cRow, s.rows, cols)
	if len(b) >= (s.depth-1)*s.bStep+neonCols { // What lies beyond the columns reaches no sum that is kept.
		wholeTile(s, sums[:], neonCols, b, s.bStep)
	} else {
		var panel [deepDepth * neonCols]float32
		copyRowsGo(panel[:], neonCols, b, s.bStep, s.depth, cols)
		wholeTile(s, sums[:], neonCols, panel[:], neonCols)
	}
	copyRowsGo(c, s.cRow, sums[:], neonCols, s.rows, cols)
}
