package main

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// reduction combines elements into totals of a type that may be wider.
type reduction struct {
	name      string
	in, total tensor.DType
	identity  any
	combine   func(a vec, b any) vec
	term      func(x vec) vec // may be nil
}

func (g generator) reductions() {
	for i, t := range numbers {
		wide := []tensor.DType{tensor.Float64, tensor.Float64, tensor.Int64, tensor.Int64}[i]
		least := []any{math.Inf(-1), math.Inf(-1), math.MinInt32, math.MinInt64}[i]
		greatest := []any{math.Inf(1), math.Inf(1), math.MaxInt32, math.MaxInt64}[i]
		g.reduction(reduction{"Sum", t, wide, 0, vec.Add, nil})
		g.reduction(reduction{"Prod", t, t, 1, vec.Mul, nil})
		g.reduction(reduction{"Max", t, t, least, vec.Max, nil})
		g.reduction(reduction{"Min", t, t, greatest, vec.Min, nil})
	}
	for _, t := range floats {
		g.reduction(reduction{"SumOfSquares", t, tensor.Float64, 0, vec.Add, square})
		g.reduction(reduction{"Largest", t, t, math.Inf(-1), vec.AtLeast, nil})
	}
	// Bools are reduced as bytes.
	g.reduction(reduction{"Max", tensor.Uint8, tensor.Uint8, 0, vec.Max, nil})
	g.reduction(reduction{"Min", tensor.Uint8, tensor.Uint8, math.MaxUint8, vec.Min, nil})
}

func (g generator) reduction(r reduction) {
	rows, columns := routineName(r.name+"Rows", r.in), routineName(r.name+"Columns", r.in)
	g.table.Add(rows, r.rows)
	g.table.Add(columns, r.columns)
	g.Declare("{Name: %q, In: tensor.%s, Total: tensor.%s, rows: %s, columns: %s},\n", r.name, title(r.in), title(r.total), rows, columns)
}

// chains is how many vectors of totals there are, so that no step waits for the one before.
const chains = 4

func (r reduction) laneSize() int { return max(r.total.Size(), 4) }

func (r reduction) start(f *compiler.Func) vec {
	if r.total == tensor.Uint8 {
		return f.Constant(tensor.Int32, r.identity)
	}
	return f.Constant(r.total, r.identity)
}

func (r reduction) include(g compiler.Group, totals vec, at compiler.Mem) vec {
	x := g.Load(r.in, at)
	if r.term != nil {
		x = r.term(x)
	}
	return r.combine(totals, x)
}

// rows emits the routine that gives each row one total.
func (r reduction) rows(f *compiler.Func) {
	z, x := newOperand(f, "Z"), newOperand(f, "X")
	f.Repeat(f.Arg("Rows"), func() {
		from, totals := f.Int(x.row), r.start(f).Variable(chains)
		f.Loop(f.Int(f.Arg("Cols")), r.laneSize(), chains, func(g compiler.Group) {
			some := totals.Slice(0, g.Vectors)
			some.Set(g.Keep(r.include(g, some, from.At()), some))
			from.Add(g.Elements() * r.in.Size())
		})
		f.FirstLane(r.laneSize()).Store(r.total, z.row.At(), totals.Fold(func(a, b vec) vec { return r.combine(a, b) }))
		z.nextRow()
		x.nextRow()
	})
}

// columns emits the routine that takes each column into its total, in order.
func (r reduction) columns(f *compiler.Func) {
	to, x := newOperand(f, "Z").row, newOperand(f, "X")
	rowSize := f.Int(x.rowSize())
	f.Loop(f.Int(f.Arg("Cols")), r.laneSize(), chains, func(g compiler.Group) {
		from, totals := f.Int(x.row), r.start(f).Variable(g.Vectors)
		f.If(f.Int(f.Arg("continues")).Greater(0), func() { totals.Set(g.Load(r.total, to.At())) })
		f.Repeat(f.Arg("Rows"), func() {
			totals.Set(r.include(g, totals, from.At()))
			from.Add(rowSize)
		})
		g.Store(r.total, to.At(), totals)
		to.Add(g.Elements() * r.total.Size())
		x.row.Add(g.Elements() * r.in.Size())
	})
}
