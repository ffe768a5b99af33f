package indexed

import (
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/op"
)

// Routes sends rows of data to rows of an output: for each i, row From[i] goes to row To[i].
// Without From, row i does. A row sent outside the output is dropped. The caller has checked From.
type Routes[T any] struct {
	Out, Data []T
	To, From  []int64
	Width     int
}

// Loop combines rows in order. It is given at most a batch of routes, all inside the output, and with From.
// To has room for one more.
type Loop[T any] func(r Routes[T])

// Run gives each thread some rows of the output, so a row's result doesn't depend on the number of threads.
func (r Routes[T]) Run(c *op.Context, loop Loop[T]) error {
	if len(r.Out) == 0 {
		return nil
	}
	// Each thread reads all of To, which only wide rows repay.
	const widthPerThread = 8
	rows := len(r.Out) / r.Width
	parts := min(c.Threads.Threads(), rows, r.Width/widthPerThread, Cost(len(r.To), r.Width)/op.ChunkCost)
	if parts <= 1 {
		r.RunHere(c, loop)
		return nil
	}
	return r.share(c, loop, rows, parts)
}

// RunHere is [Routes.Run] on the caller's thread. The body of a parallel loop may call it.
func (r Routes[T]) RunHere(c *op.Context, loop Loop[T]) {
	if len(r.Out) > 0 {
		r.within(c, loop, 0, len(r.Out)/r.Width)
	}
}

func (r Routes[T]) share(c *op.Context, loop Loop[T], rows, parts int) error {
	return c.Each(parts, func(_, i int) { r.within(c, loop, i*rows/parts, (i+1)*rows/parts) })
}

// Cost is about how many nanoseconds it takes to combine so many rows.
func Cost(rows, width int) int { return rows * (2 + width/2) }

type batch struct{ to, from [batchSize + 1]int64 }

var batches = sync.Pool{New: func() any { return new(batch) }}

// within runs the routes that go to some rows of the output.
func (r Routes[T]) within(c *op.Context, loop Loop[T], firstRow, endRow int) {
	b, _ := batches.Get().(*batch)
	defer batches.Put(b)
	const longest = 8 * op.ChunkCost
	size := min(max(longest/r.Width, 1), batchSize)
	for first := 0; first < len(r.To); first += size {
		c.Poll()
		end, from, data := min(first+size, len(r.To)), consecutive[:], r.Data
		if r.From != nil {
			from = r.From[first:]
		} else {
			data = data[first*r.Width : end*r.Width]
		}
		if to, from := b.keep(r.To[first:end], from[:end-first], int64(firstRow), uint64(endRow-firstRow)); len(to) > 0 {
			loop(Routes[T]{r.Out, data, to, from, r.Width})
		}
	}
}

// keep returns the routes that go to so many rows from the first.
func (b *batch) keep(to, from []int64, first int64, rows uint64) (keptTo, keptFrom []int64) {
	if !slices.ContainsFunc(to, func(row int64) bool { return uint64(row-first) >= rows }) {
		return b.to[:copy(b.to[:], to)], from
	}
	count := 0
	for i, row := range to {
		b.to[count], b.from[count] = row, from[i]
		isKept := 0 // No processor could guess a branch.
		if uint64(row-first) < rows {
			isKept = 1
		}
		count += isKept
	}
	return b.to[:count], b.from[:count]
}
