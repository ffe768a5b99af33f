package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// rowsAhead is how far packing prefetches. Rows are often a page apart, which the processor won't cross by itself.
const rowsAhead = 4

// pack emits the copy of B's rows into as many whole panels of C as there are columns. It reads
// in the order of memory, since the source is the side that is not in the cache. Plain Go doesn't use it.
func pack(f *compiler.Func) {
	const t = tensor.Int64
	_, vectors := tileOf(f.Path, t)
	to, from, fromRow, g := f.Pointer(f.Arg("c")), f.Pointer(f.Arg("b")), f.Int(f.Arg("bStep")), f.Whole(t.Size(), vectors)
	width, panel := g.Elements()*t.Size(), f.Int(f.Arg("bPanel"))
	f.Repeat(f.Arg("depth"), func() {
		write, read := f.Int(to), f.Int(from)
		f.Repeat(f.Arg("cols"), func() {
			for line := 0; line < width; line += cacheLine {
				f.Prefetch(read.At().Index(fromRow, rowsAhead).Offset(line), 1)
			}
			g.Store(t, write.At(), g.Load(t, read.At()))
			read.Add(width)
			write.Add(panel)
		})
		to.Add(width)
		from.Add(fromRow)
	})
}
