package main

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const maskSide = 4 // a pixel's bit in the mask is its row times this, plus its column

// winograd returns the routine that applies a matrix of signs along both axes of some squares of pixels.
// A has the pixels, with rows that are aStep apart, and C gets the points, which are bPanel apart.
func winograd(matrix ...[]int) func(*compiler.Func) {
	const t = tensor.Float32
	side, whole := len(matrix[0]), 0
	for row := range side {
		whole |= (1<<side - 1) << (row * maskSide)
	}
	return func(f *compiler.Func) {
		fromSquare, toSquare := f.Pointer(f.Arg("a")).Add(f.Arg("offset")), f.Pointer(f.Arg("c"))
		pixelSize, rowSize, pointSize, mask := f.Int(f.Arg("cols")).Mul(t.Size()), f.Int(f.Arg("aStep")), f.Int(f.Arg("bPanel")), f.Int(f.Arg("mask"))
		f.Repeat(f.Arg("rows"), func() {
			from, to, cols := f.Int(fromSquare), f.Int(toSquare), f.Int(f.Arg("cols"))
			transform := func(g compiler.Group, isWhole bool) {
				rows, line := make([]vec, side), f.Int(from)
				for row := range rows {
					pixels := f.Lines(f.Int(line), pixelSize, side)
					loaded := make([]vec, side)
					for col := range loaded {
						if isWhole {
							loaded[col] = g.Load(t, pixels.At(col))
							continue
						}
						loaded[col] = f.Constant(t, 0).Variable(1)
						f.If(f.Int(mask).And(1<<(row*maskSide+col)).Greater(0), func() { loaded[col].Set(g.Load(t, pixels.At(col))) })
					}
					rows[row] = compiler.Join(loaded...)
					line.Add(rowSize)
				}
				point := f.Int(to)
				for _, down := range matrix {
					columns := signedSum(down, func(row int) vec { return rows[row] })
					for _, across := range matrix {
						g.Store(t, point.At(), signedSum(across, func(col int) vec { return columns.Slice(col, col+1) }))
						point.Add(pointSize)
					}
				}
				from.Add(g.Elements() * t.Size())
				to.Add(g.Elements() * t.Size())
			}
			f.If(mask.Equal(whole), func() { f.CountDown(cols, f.Lanes(t.Size()), func() { transform(f.Whole(t.Size(), 1), true) }) })
			f.CountDown(cols, f.Lanes(t.Size()), func() { transform(f.Whole(t.Size(), 1), false) })
			f.Remainder(cols, t.Size(), func(g compiler.Group) { transform(g, false) })
			fromSquare.Add(f.Arg("aRow"))
			toSquare.Add(f.Arg("cRow"))
		})
	}
}

func signedSum(signs []int, term func(i int) vec) vec {
	first := slices.Index(signs, 1)
	if first < 0 {
		return term(slices.Index(signs, -1)).Neg()
	}
	sum := term(first)
	for i, sign := range signs {
		if sign > 0 && i != first {
			sum = sum.Add(term(i))
		} else if sign < 0 {
			sum = sum.Sub(term(i))
		}
	}
	return sum
}

// magnitudes emits the routine that measures the rows of A. It compares bits, which without the sign are in the order of the numbers.
func magnitudes(f *compiler.Func) {
	const t = tensor.Int32
	pixel, least, greatest := f.Pointer(f.Arg("a")), f.Constant(t, math.MaxInt32).Variable(1), f.Constant(t, 0).Variable(1)
	f.Repeat(f.Arg("rows"), func() {
		from, largest := f.Int(pixel), f.Constant(t, 0).Variable(2)
		f.Loop(f.Int(f.Arg("cols")), t.Size(), 2, func(g compiler.Group) {
			some := largest.Slice(0, g.Vectors)
			some.Set(some.Max(g.Load(t, from.At()).And(math.MaxInt32))) // Lanes outside the group are zeros.
			from.Add(g.Elements() * t.Size())
		})
		own := largest.Fold(func(a, b vec) vec { return a.Max(b) })
		greatest.Set(greatest.Max(own))
		least.Set(least.Min(own.Equal(0).Select(own.Like(uint64(math.Float32bits(1))), own)))
		pixel.Add(f.Arg("aRow"))
	})
	result := f.Arg("magnitudes")
	f.FirstLane(t.Size()).Store(t, result.Field("Magnitudes", "Least"), least)
	f.FirstLane(t.Size()).Store(t, result.Field("Magnitudes", "Greatest"), greatest)
}
