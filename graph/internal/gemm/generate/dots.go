package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// dots returns the routine that multiplies rows of A by rows of B, in tiles of some size, with vectors along the depth.
// Past the last row or column a tile repeats it. So each element is summed in the same order, wherever it is.
func dots(t tensor.DType, rows, cols int) func(*compiler.Func) {
	return func(f *compiler.Func) {
		restore := f.FlushSubnormals()
		a, cRow, rowsLeft := f.Pointer(f.Arg("a")), f.Pointer(f.Arg("c")), f.Int(f.Arg("rows"))
		f.While(rowsLeft.Greater(0), func() {
			b, c, colsLeft := f.Pointer(f.Arg("b")), f.Int(cRow), f.Int(f.Arg("cols"))
			f.While(colsLeft.Greater(0), func() {
				sums := make([]vec, rows)
				for i := range sums {
					sums[i] = f.Constant(t, 0).Variable(cols)
				}
				eachTap(f, func(input, weight compiler.Mem) {
					addDots(f, t, sums, clamped(f, element(f, t, a, input), f.Arg("aRow"), rowsLeft, rows), clamped(f, element(f, t, b, weight), f.Arg("bStep"), colsLeft, cols))
				})
				storeDots(f, t, sums, f.Int(c), rowsLeft, colsLeft)
				b.Add(f.Int(f.Arg("bStep")).Mul(cols))
				c.Add(cols * t.Size())
				colsLeft.Sub(cols)
			})
			a.Add(f.Int(f.Arg("aRow")).Mul(rows))
			cRow.Add(f.Int(f.Arg("cRow")).Mul(rows))
			rowsLeft.Sub(rows)
		})
		restore()
	}
}

// clamped returns pointers to so many rows, of which only some may be left.
func clamped(f *compiler.Func, first compiler.Int, stride compiler.Mem, left compiler.Int, count int) []compiler.Int {
	rows := []compiler.Int{first}
	for i := 1; i < count; i++ {
		rows = append(rows, f.Int(rows[i-1]))
		f.If(left.Greater(i), func() { rows[i].Add(stride) })
	}
	return rows
}

func addDots(f *compiler.Func, t tensor.DType, sums []vec, a, b []compiler.Int) {
	done, depth := f.Int(0), f.Int(f.Arg("depth"))
	step := func(g compiler.Group) {
		load := func(row compiler.Int) vec { return g.Load(t, row.At().Index(done, 1)) } // Lanes outside the group are zeros.
		fromB := make([]vec, len(b))
		for j, row := range b {
			fromB[j] = load(row)
		}
		for i, row := range a {
			sums[i].AddProduct(compiler.Join(fromB...), load(row))
		}
		done.Add(g.Elements() * t.Size())
	}
	f.CountDown(depth, f.Lanes(t.Size()), func() { step(f.Whole(t.Size(), 1)) })
	f.Remainder(depth, t.Size(), step)
}

func storeDots(f *compiler.Func, t tensor.DType, sums []vec, c, rowsLeft, colsLeft compiler.Int) {
	one, add := f.FirstLane(t.Size()), f.Int(f.Arg("add"))
	for i, row := range sums {
		f.Block(func(leaveIf func(compiler.Condition)) {
			leaveIf(rowsLeft.Less(i + 1))
			for j := range row.Len() {
				leaveIf(colsLeft.Less(j + 1))
				total, at := row.Slice(j, j+1).Fold(func(a, b vec) vec { return a.Add(b) }), c.At().Offset(j*t.Size())
				f.If(add.Greater(0), func() { total.Set(total.Add(one.Load(t, at))) })
				one.Store(t, at, total)
			}
		})
		c.Add(f.Arg("cRow"))
	}
}
