package gemm

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// These are the routines in plain Go. They say what the assembly does.

// multiplyGo sets or adds to c the product of the strip's rows of a and its panels of b.
func (s *strip[T]) multiplyGo() {
	width := tilings[simd.Go].cols
	for col, panel := 0, 0; col < s.cols; col, panel = col+width, panel+s.bPanel {
		for i := range s.rows {
			a, b, c := s.a[i*s.aRow:], s.b[panel:], s.c[i*s.cRow+col:][:min(width, s.cols-col)]
			var sums [8]T
			if len(c) == len(sums) {
				sums = s.eightSums(a, b)
			} else {
				for j := range c {
					sums[j] = dot(a, s.aStep, b[j:], s.bStep, s.depth)
				}
			}
			for j := range c {
				if s.add {
					sums[j] += c[j]
				}
				c[j] = sums[j]
			}
		}
	}
	s.finishGo()
}

// eightSums multiplies a row by a whole panel. The sums are named so that they stay in registers.
func (s *strip[T]) eightSums(a, b []T) [8]T {
	var s0, s1, s2, s3, s4, s5, s6, s7 T
	aStep, bStep := s.aStep, s.bStep
	for k := range s.depth {
		x, row := a[k*aStep], (*[8]T)(b[k*bStep:])
		s0 += x * row[0]
		s1 += x * row[1]
		s2 += x * row[2]
		s3 += x * row[3]
		s4 += x * row[4]
		s5 += x * row[5]
		s6 += x * row[6]
		s7 += x * row[7]
	}
	return [8]T{s0, s1, s2, s3, s4, s5, s6, s7}
}

func dot[T kernelutil.Number](x []T, xStep int, y []T, yStep, depth int) (sum T) {
	for k := range depth {
		sum += x[k*xStep] * y[k*yStep]
	}
	return sum
}

// dotsGo adds to each element of y the dot product of x and a row of the matrix.
func dotsGo[T kernelutil.Number](y, x, matrix []T, stride int) {
	for i := range y {
		y[i] += dot(x, 1, matrix[i*stride:], 1, len(x))
	}
}

// packGo copies a block into panels of the given width. The last may be left part empty.
func packGo[T any](to []T, toPanel, width int, from []T, fromRow, depth, cols int) {
	for col, panel := 0, 0; col < cols; col, panel = col+width, panel+toPanel {
		copyRowsGo(to[panel:], width, from[col:], fromRow, depth, min(width, cols-col))
	}
}

func copyRowsGo[T any](to []T, toRow int, from []T, fromRow, rows, cols int) {
	const short = 8
	if short <= cols && cols <= 2*short { // Two moves that overlap cost less than a call.
		for i := range rows {
			to, from := to[i*toRow:][:cols], from[i*fromRow:][:cols]
			head, tail := [short]T(from), [short]T(from[cols-short:])
			*(*[short]T)(to) = head
			*(*[short]T)(to[cols-short:]) = tail
		}
		return
	}
	for i := range rows {
		copy(to[i*toRow:][:cols], from[i*fromRow:])
	}
}

// transposeGo writes the rows of from as the columns of to.
func transposeGo[T any](to []T, toRow int, from []T, fromRow, rows, cols int) {
	for i := range rows {
		for j, value := range from[i*fromRow:][:cols] {
			to[j*toRow+i] = value
		}
	}
}
