package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// mixer emits the routines that make items of float32s from those of a type. An item is a pixel or a row.
type mixer struct {
	name string
	in   tensor.DType
	// isFew says that an item fits in a vector. A whole one is then read and written, and the next item overwrites the excess.
	isFew bool
}

// eachItem emits a loop over the entries of a table. Begin reads an entry, and returns what computes the elements at an offset in its item.
func (m mixer) eachItem(f *compiler.Func, entrySize any, begin func(entry, inSize compiler.Int) func(compiler.Group, compiler.Int) vec) {
	in, out, entry := f.Pointer(f.Arg("in")), f.Pointer(f.Arg("out")), f.Pointer(f.Arg("table"))
	inSize, outSize := f.Int(f.Arg("stride")).Mul(m.in.Size()), f.Int(f.Arg("size")).Mul(4)
	f.Repeat(f.Arg("count"), func() {
		compute := begin(entry, inSize)
		if m.isFew {
			g := f.Whole(4, 1)
			g.Store(tensor.Float32, out.At(), compute(g, in))
		} else {
			from, to := f.Int(in), f.Int(out)
			f.Loop(f.Int(f.Arg("size")), 4, min(f.Lanes(4), 4), func(g compiler.Group) {
				g.Store(tensor.Float32, to.At(), compute(g, from))
				from.Add(g.Elements() * m.in.Size())
				to.Add(g.Elements() * 4)
			})
		}
		out.Add(outSize)
		entry.Add(entrySize)
	})
}

func loadFloats(g compiler.Group, memory tensor.DType, at compiler.Mem) vec {
	x := g.Load(memory, at)
	if memory != tensor.Float32 {
		x = x.ToFloat()
	}
	return x
}

// sum makes each item the weighted sum of a slice of taps.
func (m mixer) sum(f *compiler.Func) {
	const sliceSize, lengthOffset = 24, 8
	m.eachItem(f, sliceSize, func(taps, inSize compiler.Int) func(compiler.Group, compiler.Int) vec {
		return func(g compiler.Group, in compiler.Int) vec {
			total, tap := f.Constant(tensor.Float32, 0).Variable(g.Vectors), f.Pointer(taps.At())
			f.Repeat(taps.At().Offset(lengthOffset), func() {
				offset := f.IntAt(tensor.Int32, tap.At().Field("tap", "pixel")).Mul(inSize)
				total.Set(total.Add(loadFloats(g, m.in, in.At().Index(offset, 1)).Mul(f.Broadcast(tensor.Float32, tap.At().Field("tap", "weight")))))
				tap.Add(compiler.SizeOf("tap"))
			})
			return total
		}
	})
}

// lerp makes each item a blend of two.
func (m mixer) lerp(f *compiler.Func) {
	m.eachItem(f, compiler.SizeOf("blend"), func(blend, inSize compiler.Int) func(compiler.Group, compiler.Int) vec {
		field := func(name string) compiler.Mem { return blend.At().Field("blend", name) }
		low, high := f.IntAt(tensor.Int32, field("low")).Mul(inSize), f.IntAt(tensor.Int32, field("high")).Mul(inSize)
		fraction := f.Broadcast(tensor.Float32, field("fraction"))
		return func(g compiler.Group, in compiler.Int) vec {
			start := loadFloats(g, m.in, in.At().Index(low, 1))
			return loadFloats(g, m.in, in.At().Index(high, 1)).Sub(start).Mul(fraction).Add(start)
		}
	})
}
