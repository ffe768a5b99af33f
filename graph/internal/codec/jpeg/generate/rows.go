package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// eachVector emits a loop along so many rows of bytes, which must fill a vector. The last vector may overlap the one before.
// A body gets the address of its samples in each row, and of their results, which take outSize bytes each.
func eachVector(f *compiler.Func, laneSize, inputs, outSize int, body func(g compiler.Group, out compiler.Mem, in []compiler.Mem)) {
	g, x, out := f.Whole(laneSize, 1), f.Int(0), f.Pointer(f.Arg("out"))
	in := make([]compiler.Mem, inputs)
	for i := range in {
		in[i] = f.Pointer(f.Arg("in").Offset(8*i)).At().Index(x, 1)
	}
	count := f.Int(f.Arg("count"))
	last := f.Int(count).Sub(g.Elements())
	f.While(x.Less(count), func() {
		f.If(x.Greater(last), func() { x.Set(last) })
		body(g, f.Int(out).Add(f.Int(x).Mul(outSize)).At(), in)
		x.Add(g.Elements())
	})
}

// repeat emits the writing of each sample twice.
func repeat(f *compiler.Func) {
	eachVector(f, 2, 1, 2, func(g compiler.Group, out compiler.Mem, in []compiler.Mem) {
		g.Store(tensor.Int16, out, g.Load(tensor.Uint8, in[0]).Mul(0x101))
	})
}

// double emits the blending of a near and a far row into one of twice the width. It reads a sample beyond each end.
func double(f *compiler.Func) {
	evenRounding, oddRounding := f.Broadcast(tensor.Int16, f.Arg("rounding")), f.Broadcast(tensor.Int16, f.Arg("rounding").Offset(2))
	eachVector(f, 2, 2, 2, func(g compiler.Group, out compiler.Mem, in []compiler.Mem) {
		thrice := func(x vec) vec { return x.Add(x).Add(x) }
		column := func(dx int) vec {
			return thrice(g.Load(tensor.Uint8, in[0].Offset(dx))).Add(g.Load(tensor.Uint8, in[1].Offset(dx)))
		}
		own := thrice(column(0))
		even, odd := own.Add(column(-1)).Add(evenRounding).ShiftRight(4), own.Add(column(1)).Add(oddRounding).ShiftRight(4)
		g.Store(tensor.Int16, out, even.Or(odd.ShiftLeft(8)))
	})
}

// storePixels writes three bytes for each lane, and four more after them all.
func storePixels(out compiler.Mem, red, green, blue vec) {
	f := red.Func()
	at := make([]compiler.Mem, f.Lanes(16))
	for i := range at {
		at[i] = out.Offset(12 * i)
	}
	f.StoreQuads(red.Or(green.ShiftLeft(8)).Or(blue.ShiftLeft(16)).Shuffle([16]uint8{0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14}), at...)
}

func interleave(f *compiler.Func) {
	eachVector(f, 4, 3, 3, func(g compiler.Group, out compiler.Mem, in []compiler.Mem) {
		storePixels(out, g.Load(tensor.Uint8, in[0]), g.Load(tensor.Uint8, in[1]), g.Load(tensor.Uint8, in[2]))
	})
}

func yccToRGB(f *compiler.Func) {
	eachVector(f, 4, 3, 3, func(g compiler.Group, out compiler.Mem, in []compiler.Mem) {
		y := g.Load(tensor.Uint8, in[0]).ShiftLeft(16).Add(1 << 15)
		cb, cr := g.Load(tensor.Uint8, in[1]).Sub(128), g.Load(tensor.Uint8, in[2]).Sub(128)
		sample := func(x vec) vec { return clamp(x.Add(y).ShiftRightSigned(16)) }
		storePixels(out, sample(cr.Mul(91881)), sample(cb.Mul(-22554).Sub(cr.Mul(46802))), sample(cb.Mul(116130)))
	})
}
