package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// sweep is a routine that covers C with tiles, a strip of rows at a time and from left to right.
type sweep struct {
	*compiler.Func
	dtype         tensor.DType
	rows, vectors int // the most that a tile has, and those in a row of a panel

	a, b, c compiler.Int // at the start of the strip, but for b, which is at the tile
	offset  compiler.Int // of the strip in the whole result
	left    compiler.Int // rows
	col     compiler.Int // of the tile, in bytes
}

// tile is a piece of C that stays in registers while its sums are made. The last strip may use only some of its rows.
type tile struct {
	*sweep
	compiler.Group
	sums []vec // by row
}

// emit takes the bytes from a panel of B to the next.
func (s *sweep) emit(panelStride any, compute func(tile)) {
	size := s.dtype.Size()
	s.a, s.c, s.offset, s.left = s.Pointer(s.Arg("a")), s.Pointer(s.Arg("c")), s.Int(s.Arg("offset")), s.Int(s.Arg("rows"))
	s.While(s.left.Greater(0), func() {
		s.b, s.col = s.Pointer(s.Arg("b")), s.Int(0)
		cover := func(g compiler.Group) {
			s.tile(g, compute)
			if s.col.Add(g.Elements() * size); g.Elements() < s.vectors*s.Lanes(size) {
				s.b.Add(g.Elements() * size)
				return
			}
			for range g.Vectors / s.vectors {
				s.b.Add(panelStride)
			}
		}
		cols, widest := s.Int(s.Arg("cols")), s.vectors
		if s.rows <= 2 && s.Path != simd.Go {
			widest = max(busySums/s.rows, s.vectors)
		}
		for width := widest; width > 0; width = min(width/2, s.vectors) {
			s.CountDown(cols, width*s.Lanes(size), func() { cover(s.Whole(size, width)) })
		}
		s.Remainder(cols, size, cover)
		down := s.Int(s.Arg("cRow")).Mul(s.rows)
		s.c.Add(down)
		s.offset.Add(down)
		s.a.Add(s.Int(s.Arg("aRow")).Mul(s.rows))
		s.left.Sub(s.rows)
	})
}

func (s *sweep) tile(g compiler.Group, compute func(tile)) {
	t := tile{sweep: s, Group: g}
	for range s.rows {
		t.sums = append(t.sums, s.Constant(s.dtype, 0).Variable(g.Vectors))
	}
	compute(t)
	if s.If(s.Int(s.Arg("add")).Greater(0), func() { t.combine(vec.Add, s.c) }); s.dtype == tensor.Float32 {
		t.epilogue()
	}
	t.eachRow(s.c, func(sums vec, at compiler.Mem) { g.Store(s.dtype, at, sums) })
}

// byHeight emits a version of a body for each number of rows that the strip may have.
func (t tile) byHeight(body func(tile)) {
	var cases []compiler.Case
	for height := t.rows; height > 1; height-- {
		cases = append(cases, compiler.Case{If: t.left.Greater(height - 1), Then: func() { body(tile{t.sweep, t.Group, t.sums[:height]}) }})
	}
	t.Choose(cases, func() { body(tile{t.sweep, t.Group, t.sums[:1]}) })
}

// eachRow visits the rows that the strip has, with their places in a matrix that is laid out as C is.
func (t tile) eachRow(strip compiler.Int, visit func(sums vec, at compiler.Mem)) {
	row, rowSize := t.Int(strip).Add(t.col), t.Int(t.Arg("cRow"))
	t.Block(func(leaveIf func(compiler.Condition)) {
		for i, sums := range t.sums {
			if i > 0 {
				leaveIf(t.left.Equal(i))
				row.Add(rowSize)
			}
			visit(sums, row.At())
		}
	})
}

func (t tile) change(f func(sum vec) vec) {
	for _, sums := range t.sums {
		for j := range sums.Len() {
			sums.Slice(j, j+1).Set(f(sums.Slice(j, j+1)))
		}
	}
}

// combine applies an operation to the sums and a matrix.
func (t tile) combine(operation func(vec, any) vec, strip compiler.Int) {
	t.eachRow(strip, func(sums vec, at compiler.Mem) {
		for j := range sums.Len() {
			sums.Slice(j, j+1).Set(operation(sums.Slice(j, j+1), t.One().Operand(t.dtype, t.vector(at, j))))
		}
	})
}

// vector moves an address on by some vectors.
func (t tile) vector(at compiler.Mem, j int) compiler.Mem {
	return at.Offset(j * t.Lanes(t.dtype.Size()) * t.dtype.Size())
}

// epilogue emits a loop over the steps. Each is applied to the whole tile, so choosing it costs little.
func (t tile) epilogue() {
	step := t.Pointer(t.Arg("steps"))
	field := func(name string) compiler.Mem { return step.At().Field("Step", name) }
	withOperand := func(operation func(vec, any) vec) func() {
		return func() {
			data := t.Pointer(field("Data"))
			t.Switch(t.IntAt(tensor.Uint8, field("Whole")), func() {
				row := t.Int(data).Add(t.Arg("col")).Add(t.col)
				for j := range t.Vectors {
					operand := t.One().Load(t.dtype, t.vector(row.At(), j))
					for _, sums := range t.sums {
						sums.Slice(j, j+1).Set(operation(sums.Slice(j, j+1), operand))
					}
				}
			}, func() { t.combine(operation, data.Add(t.offset)) })
		}
	}
	t.Repeat(t.Arg("stepCount"), func() {
		t.Switch(t.Int(field("Action")), withOperand(vec.Add), withOperand(vec.Mul), func() { // In the order of the actions' numbers.
			zero := t.Constant(t.dtype, 0).Variable(1)
			t.change(func(sum vec) vec { return sum.AtLeast(zero).Add(zero) }) // The sum turns -0 into 0.
		}, func() {
			limit := t.Broadcast(t.dtype, field("Limit"))
			t.change(func(sum vec) vec { return sum.AtMost(limit) })
		})
		step.Add(compiler.SizeOf("Step"))
	})
}
