package main

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// stencil returns the reduction of some shifted copies of a matrix, for strips of at most so many rows, or for any if that is 0.
func stencil(dtype tensor.DType, rows int) func(*compiler.Func) {
	return func(f *compiler.Func) {
		tallest, vectors := tileOf(f.Path, dtype)
		s := &sweep{Func: f, dtype: dtype, rows: cmp.Or(rows, min(tallest, 6)), vectors: vectors}
		s.emit(vectors*f.Lanes(dtype.Size())*dtype.Size(), func(t tile) {
			f.Switch(f.Int(f.Arg("reduction")), t.weighColumns, t.weighTaps, t.keepLargest) // In the order of their numbers.
		})
	}
}

// reduce emits a loop over the taps. For each of the tile's columns, prepare returns what takes in a vector of the input.
func (t tile) reduce(prepare func(weight compiler.Mem) func(column int) func(sum, x vec)) {
	in, rowSize := t.Int(t.a).Add(t.col), t.Int(t.Arg("aRow"))
	t.byHeight(func(t tile) {
		eachTap(t.Func, func(input, weight compiler.Mem) {
			rows, forColumn := t.Lines(element(t.Func, t.dtype, in, input), rowSize, len(t.sums)), prepare(weight)
			for j := range t.Vectors {
				include := forColumn(j)
				for i, sums := range t.sums {
					include(sums.Slice(j, j+1), t.One().Operand(t.dtype, t.vector(rows.At(i), j)))
				}
			}
		})
	})
}

func (t tile) weighColumns() {
	t.reduce(func(index compiler.Mem) func(int) func(sum, x vec) {
		weights := element(t.Func, t.dtype, t.b, index)
		return func(column int) func(sum, x vec) {
			weight := t.One().Load(t.dtype, t.vector(weights.At(), column))
			return func(sum, x vec) { sum.AddProduct(weight, x) }
		}
	})
}

func (t tile) weighTaps() {
	weights := t.Pointer(t.Arg("b"))
	t.reduce(func(index compiler.Mem) func(int) func(sum, x vec) {
		weight := t.Broadcast(t.dtype, element(t.Func, t.dtype, weights, index).At())
		return func(int) func(sum, x vec) { return func(sum, x vec) { sum.AddProduct(weight, x) } }
	})
}

func (t tile) keepLargest() {
	floor := t.Broadcast(t.dtype, t.Pointer(t.Arg("b")).At())
	t.change(func(vec) vec { return floor })
	t.reduce(func(compiler.Mem) func(int) func(sum, x vec) {
		return func(int) func(sum, x vec) { return func(sum, x vec) { sum.Set(sum.AtLeast(x)) } }
	})
}

// route emits the gradient of some windows' maxima: B is added to C, which is laid out as A is.
// A first pass finds the tap at which each column is largest, and a second adds there.
func route(f *compiler.Func) {
	const t = tensor.Float32
	inRow, toRow, gradientRow := f.Pointer(f.Arg("a")), f.Pointer(f.Arg("c")), f.Pointer(f.Arg("b"))
	f.Repeat(f.Arg("rows"), func() {
		in, to, gradient := f.Int(inRow), f.Int(toRow), f.Int(gradientRow)
		f.Loop(f.Int(f.Arg("cols")), t.Size(), 1, func(g compiler.Group) {
			numbered := func(body func(input compiler.Mem, number vec)) {
				number := f.Constant(tensor.Int32, 0).Variable(1)
				eachTap(f, func(input, _ compiler.Mem) {
					body(input, number)
					number.Set(number.Add(1))
				})
			}
			best := g.Load(t, element(f, t, in, f.Pointer(f.Arg("taps")).At().Field("Tap", "Input")).At())
			bestTap := f.Constant(tensor.Int32, 0).Variable(1)
			numbered(func(input compiler.Mem, number vec) {
				x := g.Load(t, element(f, t, in, input).At())
				bestTap.Set(x.Greater(best).Select(number, bestTap))
				best.Set(best.AtLeast(x))
			})
			share := g.Load(t, gradient.At())
			numbered(func(input compiler.Mem, number vec) {
				sum := element(f, t, to, input).At()
				g.Store(t, sum, number.Equal(bestTap).Select(share, 0).Add(g.Load(t, sum)))
			})
			for _, pointer := range []compiler.Int{in, to, gradient} {
				pointer.Add(g.Elements() * t.Size())
			}
		})
		inRow.Add(f.Arg("aRow"))
		toRow.Add(f.Arg("aRow"))
		gradientRow.Add(f.Arg("bStep"))
	})
}
