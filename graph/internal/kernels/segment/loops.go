package segment

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// routing sends rows of data to rows of an output: for each i, row from[i] goes to
// row to[i]. Without from, row i does. A row sent outside the output is dropped.
type routing[T kernelutil.Number] struct {
	out, data []T
	to, from  []int64
	width     int
}

// combineLoop combines into the output's rows from first to end-1 what is sent to them, in order.
type combineLoop[T kernelutil.Number] = func(r routing[T], first, end int64)

func (r routing[T]) run(c *op.Context, loop combineLoop[T]) error {
	if len(r.out) == 0 {
		return nil
	}
	// Each thread reads all of to, which only wide rows repay. A row's result doesn't depend on who owns it.
	const widthPerThread = 8
	rows := len(r.out) / r.width
	parts := min(c.Threads.Threads(), rows, r.width/widthPerThread, len(r.to)*r.width/op.ChunkCost)
	if parts <= 1 {
		r.inPieces(c, loop, 0, rows)
		return nil
	}
	return c.Each(parts, func(_, i int) { r.inPieces(c, loop, i*rows/parts, (i+1)*rows/parts) })
}

// inPieces gives the loop a few routes at a time, so that it can stop at an abort.
func (r routing[T]) inPieces(c *op.Context, loop combineLoop[T], firstRow, endRow int) {
	for first, end := range c.Chunks(len(r.to), r.width) {
		piece := r
		if piece.to = r.to[first:end]; r.from != nil {
			piece.from = r.from[first:end]
		} else {
			piece.data = r.data[first*r.width:]
		}
		loop(piece, int64(firstRow), int64(endRow))
	}
}

// rows returns the two ends of route i.
func (r *routing[T]) rows(i int) (to, from []T) {
	source := i
	if r.from != nil {
		source = int(r.from[i])
	}
	return r.out[int(r.to[i])*r.width:][:r.width], r.data[source*r.width:][:r.width]
}

// combining makes a loop. Called at once in a named function, it has the arithmetic inline.
func combining[T kernelutil.Number](combine func(a, b T) T) combineLoop[T] {
	return func(r routing[T], first, end int64) {
		for i, row := range r.to {
			if first <= row && row < end {
				to, from := r.rows(i)
				for j, value := range from {
					to[j] = combine(to[j], value)
				}
			}
		}
	}
}

func add[T kernelutil.Number](r routing[T], first, end int64) {
	combining(func(a, b T) T { return a + b })(r, first, end)
}

func multiply[T kernelutil.Number](r routing[T], first, end int64) {
	combining(func(a, b T) T { return a * b })(r, first, end)
}

func keepLargest[T kernelutil.Real](r routing[T], first, end int64) {
	combining(func(a, b T) T { return max(a, b) })(r, first, end)
}

func keepSmallest[T kernelutil.Real](r routing[T], first, end int64) {
	combining(func(a, b T) T { return min(a, b) })(r, first, end)
}

func divideReals[T kernelutil.Real](row []T, count int) {
	divisor := T(count)
	if isInteger := T(1)/2 == 0; isInteger && int(divisor) != count {
		clear(row) // No sum in so narrow a type reaches the count.
		return
	}
	divideBy(row, divisor)
}

func divideBy[T kernelutil.Number](row []T, divisor T) {
	for i := range row {
		row[i] /= divisor
	}
}

func divideComplex[T kernelutil.Complex](row []T, count int) {
	divideBy(row, T(complex(float64(count), 0)))
}

func divideByRoot[T kernelutil.Float](row []T, count int) {
	divideBy(row, T(math.Sqrt(float64(count))))
}
