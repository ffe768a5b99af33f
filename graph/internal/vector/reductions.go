package vector

import (
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Reduction combines the elements of a matrix into totals. Sums have the widest type of their kind, so that
// a long one loses nothing to rounding. Max and Min give NaN if any element is, and Largest passes over NaN.
type Reduction struct {
	Name      string
	In, Total tensor.DType

	rows, columns int        // routines
	loop          func(Args) // stands for both if it is set. Z's step is 0 for rows
}

var allReductions = append(reductions[:], complexProduct[complex64](), complexProduct[complex128]())

// FindReduction returns Sum, SumOfSquares, Prod, Max, Min or Largest for a type, or nil.
func FindReduction(name string, in tensor.DType) *Reduction {
	if i := slices.IndexFunc(allReductions, func(r Reduction) bool { return r.In == in && r.Name == name }); i >= 0 {
		return &allReductions[i]
	}
	return nil
}

// Rows sets the first element of each row of totals from that row of x, which may have no columns.
// The order of the arithmetic depends only on their number.
func (r *Reduction) Rows(totals, x Operand, rows, cols int) {
	totals.Step = 0
	r.call(r.rows, &Args{Z: totals, X: x, Rows: rows, Cols: cols})
}

// Columns takes each column of x, from the top down, into its element of one row of totals. Unless it continues, they start afresh.
func (r *Reduction) Columns(totals, x Operand, rows, cols int, continues bool) {
	// The routine goes down a few vectors at a time. The processor can follow only so many long rows side by side.
	const bandRows, bandBytes = 8, 16 << 10
	band := max(bandRows, bandBytes/max(x.Row, 1))
	a := Args{Z: Operand{Data: totals.Data, Step: r.Total.Size()}, X: x, Cols: cols}
	for row := 0; row < rows; row += band {
		if a.X.Data, a.Rows = unsafe.Add(x.Data, row*x.Row), min(band, rows-row); continues || row > 0 {
			a.continues = 1
		}
		r.call(r.columns, &a)
	}
}

func (r *Reduction) call(routine int, a *Args) {
	if r.loop != nil {
		r.loop(*a)
	} else {
		run(path, routine, a)
	}
}
