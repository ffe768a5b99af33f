package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func (g generator) moves() {
	g.table.Add("copyRows", copyRows)
	for _, t := range sizes {
		g.table.Add(routineName("Transpose", t), func(f *compiler.Func) { transpose(f, t) })
	}
}

// copyRows emits the copy of rows of bytes that fill a vector. A row's last vector may overlap the one before.
func copyRows(f *compiler.Func) {
	z, x, g := newOperand(f, "Z"), newOperand(f, "X"), f.Whole(8, 1)
	size := 8 * g.Elements()
	last := f.Int(f.Arg("Cols")).Sub(size)
	move := func(offset compiler.Int) {
		g.Store(tensor.Int64, z.row.At().Index(offset, 1), g.Load(tensor.Int64, x.row.At().Index(offset, 1)))
	}
	f.Repeat(f.Arg("Rows"), func() {
		offset := f.Int(0)
		f.While(offset.Less(last), func() {
			move(offset)
			offset.Add(size)
		})
		move(last)
		z.nextRow()
		x.nextRow()
	})
}

// transpose emits the transposition of as many rows as a vector has lanes, by whole quads of columns.
// A register starts with a quad from each of several rows, so no shuffle has to cross between quads.
func transpose(f *compiler.Func, t tensor.DType) {
	z, x := newOperand(f, "Z"), newOperand(f, "X")
	quad, lanes, rowSize := f.QuadLanes(t.Size()), f.Lanes(t.Size()), f.Int(x.rowSize())
	quadRows := f.Int(rowSize).Mul(quad)
	f.CountDown(f.Int(f.Arg("Cols")), quad, func() {
		from, v := f.Lines(f.Int(x.row), quadRows, lanes/quad), make([]vec, quad)
		for i := range v {
			at := make([]compiler.Mem, lanes/quad)
			for j := range at {
				at[j] = from.At(j)
			}
			v[i] = f.LoadQuads(t, at...)
			from.Add(rowSize)
		}
		for round := 1; round < quad; round *= 2 {
			zipped := make([]vec, quad)
			for i := range quad / 2 {
				zipped[2*i], zipped[2*i+1] = v[i].Zip(v[i+quad/2])
			}
			v = zipped
		}
		for _, column := range v {
			f.Whole(t.Size(), 1).Store(t, z.row.At(), column)
			z.nextRow()
		}
		x.row.Add(quad * t.Size())
	})
}
