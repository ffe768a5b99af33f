package linalg

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// system is n equations, as a matrix with the right-hand sides in the columns after it.
//
// It is solved by Gaussian elimination with partial pivoting. Each step halves its rows or columns, so that
// most of the work is in products of matrices. Those can only add, so the multipliers and the solution are stored negated.
type system[T kernelutil.Float | kernelutil.Complex] struct {
	field[T]
	c        *op.Context
	path     simd.Path
	data     []T
	n, width int
	err      error // of the first product that failed
}

// interval is the rows or columns from first to end-1.
type interval struct{ first, end int }

func (v interval) size() int { return v.end - v.first }

func (v interval) halves() (low, high interval) {
	middle := v.first + v.size()/2
	return interval{v.first, middle}, interval{middle, v.end}
}

// smallSystem is the most equations that are solved with plain loops alone.
const smallSystem = 16

func (s *system[T]) row(i int, cols interval) []T { return s.data[i*s.width:][cols.first:cols.end] }

func (s *system[T]) load(a, b []T, adjoint bool) {
	n, k := s.n, s.width-s.n
	for i := range n {
		s.c.Poll()
		row := s.row(i, interval{0, s.width})
		if copy(row[n:], b[i*k:]); !adjoint {
			copy(row[:n], a[i*n:])
			continue
		}
		for j := range n {
			row[j] = s.conjugate(a[j*n+i])
		}
	}
}

// solve writes the solution to x.
func (s *system[T]) solve(x []T) error {
	all, sides := interval{0, s.n}, interval{s.n, s.width}
	var isRegular bool
	if s.n <= smallSystem {
		isRegular = s.eliminate(all, s.width)
	} else if isRegular = s.factor(all); isRegular {
		s.forward(all, sides)
	}
	if !isRegular {
		return cmp.Or(s.err, errs.Invalid("a matrix is singular, so its equations have no single solution"))
	}
	s.backward(all, sides, x)
	return s.err
}

// factor eliminates below the diagonal in some columns. It changes the others only by exchanging rows, and is false if it finds no pivot.
func (s *system[T]) factor(cols interval) bool {
	const narrow = 4
	if cols.size() <= narrow {
		return s.eliminate(cols, cols.end)
	}
	left, right := cols.halves()
	if !s.factor(left) {
		return false
	}
	s.forward(left, right)
	s.addProduct(interval{left.end, s.n}, left, right)
	return s.factor(right)
}

// eliminate is [system.factor] a column at a time. It updates the columns before end.
func (s *system[T]) eliminate(cols interval, end int) bool {
	data, width := s.data, s.width
	for col := cols.first; col < cols.end; col++ {
		pivot, largest := col, s.magnitude(data[col*width+col])
		for i := col + 1; i < s.n; i++ {
			if size := s.magnitude(data[i*width+col]); size > largest {
				pivot, largest = i, size
			}
		}
		if largest == 0 {
			return false
		}
		if pivot != col {
			swap(data[col*width:][:width], data[pivot*width:])
		}
		top := s.row(col, interval{col, end})
		for i := col + 1; i < s.n; i++ {
			s.c.Poll()
			row := data[i*width+col:][:len(top)]
			row[0] = -(row[0] / top[0])
			addScaled(row[1:], top[1:], row[0])
		}
	}
	return true
}

// forward applies to a block the eliminations among its rows.
func (s *system[T]) forward(rows, cols interval) {
	if rows.size() > 1 {
		top, bottom := rows.halves()
		s.forward(top, cols)
		s.addProduct(bottom, top, cols)
		s.forward(bottom, cols)
	}
}

// backward solves some rows, from which the unknowns of later rows have been taken.
func (s *system[T]) backward(rows, sides interval, x []T) {
	if rows.size() > 1 {
		top, bottom := rows.halves()
		s.backward(bottom, sides, x)
		s.addProduct(top, bottom, sides)
		s.backward(top, sides, x)
		return
	}
	row, diagonal := s.row(rows.first, sides), s.data[rows.first*(s.width+1)]
	for j, sum := range row {
		unknown := sum / diagonal
		x[rows.first*len(row)+j], row[j] = unknown, -unknown
	}
}

// addProduct adds the block at (rows, terms) times that at (terms, cols) to that at (rows, cols).
func (s *system[T]) addProduct(rows, terms, cols interval) {
	const worthProduct = 128 // multiplications
	if s.err != nil {
		return
	}
	if s.multiply == nil || s.n <= smallSystem || rows.size()*terms.size()*cols.size() < worthProduct {
		for i := rows.first; i < rows.end; i++ {
			for j, factor := range s.row(i, terms) {
				s.c.Poll()
				addScaled(s.row(i, cols), s.row(terms.first+j, cols), factor)
			}
		}
		return
	}
	block := func(rows, cols interval) gemm.Matrix[T] {
		return gemm.Matrix[T]{Data: s.data[rows.first*s.width+cols.first:], Stride: s.width}
	}
	s.err = s.multiply(s.c, s.path, gemm.Product[T]{
		M: rows.size(), N: cols.size(), K: terms.size(), A: block(rows, terms), B: block(terms, cols),
		C: block(rows, cols).Data, CStride: s.width, Accumulate: true,
	})
}

func swap[T any](x, y []T) {
	for i := range x {
		x[i], y[i] = y[i], x[i]
	}
}

func addScaled[T kernelutil.Number](y, x []T, factor T) {
	for i, term := range x[:len(y)] {
		y[i] += factor * term
	}
}
