package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// rows are those of some blocks of int16s. Each 16 bytes of a vector belong to one block.
type rows [8]vec

const rowBytes, blockBytes = 16, 128

// method turns dequantized coefficients into samples about zero. AreZero gives the mask of the blocks in which some rows are.
type method func(f rows, areZero func(rows ...int) vec) rows

// inverseDCT returns the routine that transforms blocks that lie side by side into squares of a size.
func inverseDCT(size int, transform method) func(*compiler.Func) {
	return func(f *compiler.Func) {
		in, out, multipliers := f.Pointer(f.Arg("blocks")), f.Pointer(f.Arg("out")), f.Pointer(f.Arg("multipliers"))
		group := f.Lanes(rowBytes)
		load := func(from compiler.Int, row, stride int) vec {
			at := make([]compiler.Mem, group)
			for i := range at {
				at[i] = from.At().Offset(row*rowBytes + i*stride)
			}
			return f.LoadQuads(tensor.Int16, at...)
		}
		areZero := func(rows ...int) vec {
			bits := load(in, rows[0], blockBytes)
			for _, row := range rows[1:] {
				bits = bits.Or(load(in, row, blockBytes))
			}
			bits = bits.As(tensor.Int32)
			for range 2 {
				low, high := bits.Zip(bits)
				bits = low.Or(high)
			}
			return bits.Equal(0)
		}
		f.CountDown(f.Int(f.Arg("count")), group, func() {
			var coefficients rows
			for row := range coefficients {
				coefficients[row] = load(in, row, blockBytes).Mul(load(multipliers, row, 0))
			}
			to := f.Int(out)
			samples := transform(coefficients, areZero)
			for _, row := range samples[:size] {
				storeRow(to.At(), row.Max(-128).Min(127).Add(128), size)
				to.Add(f.Arg("stride"))
			}
			in.Add(group * blockBytes)
			out.Add(group * size)
		})
	}
}

// storeRow writes the first samples of each block as bytes. If those are not all, it writes some more bytes after them.
func storeRow(to compiler.Mem, samples vec, size int) {
	f := samples.Func()
	if size == 8 {
		f.Whole(2, 1).Store(tensor.Uint8, to, samples)
		return
	}
	at := make([]compiler.Mem, f.Lanes(rowBytes))
	for i := range at {
		at[i] = to.Offset(i * size)
	}
	f.StoreQuads(samples.Shuffle([16]uint8{0, 2, 4, 6}), at...)
}

func (r rows) transposed() rows {
	for range 3 {
		var zipped rows
		for i := range 4 {
			zipped[2*i], zipped[2*i+1] = r[i].Zip(r[i+4])
		}
		r = zipped
	}
	return r
}

// butterflies makes eight samples from their even and odd parts.
func butterflies(even, odd [4]vec, finish func(vec) vec) (s rows) {
	for i := range even {
		s[i], s[7-i] = finish(even[i].Add(odd[i])), finish(even[i].Sub(odd[i]))
	}
	return s
}

func fast(f rows, _ func(...int) vec) rows {
	f = fastPass(f, func(x vec) vec { return x }).transposed()
	return fastPass(f, func(x vec) vec { return x.ShiftRightSigned(5) }).transposed()
}

func fastPass(f rows, finish func(vec) vec) rows {
	const sqrt2 = 362
	times256ths := func(x vec, factor int) vec { return x.ShiftLeft(2).MulHigh(factor << 6) }
	sum, diff, outer := f[0].Add(f[4]), f[0].Sub(f[4]), f[2].Add(f[6])
	inner := times256ths(f[2].Sub(f[6]), sqrt2).Sub(outer)
	even := [4]vec{sum.Add(outer), diff.Add(inner), diff.Sub(inner), sum.Sub(outer)}

	sum17, diff17, sum53, diff53 := f[1].Add(f[7]), f[1].Sub(f[7]), f[5].Add(f[3]), f[5].Sub(f[3])
	shared := times256ths(diff17.Add(diff53), 473)
	var odd [4]vec
	odd[0] = sum17.Add(sum53)
	odd[1] = times256ths(diff53, -413).Sub(diff53).Add(shared).Sub(odd[0])
	odd[2] = times256ths(sum17.Sub(sum53), sqrt2).Sub(odd[1])
	odd[3] = shared.Sub(times256ths(diff17, 277)).Sub(odd[2])
	return butterflies(even, odd, finish)
}

// wrapWhere prepares the first row of the blocks in a mask for a pass that multiplies it by 4, and must wrap rather than saturate.
func wrapWhere(isFlat, row vec) vec {
	return isFlat.Select(row.ShiftLeft(2).ShiftRightSigned(2).As(tensor.Int32), row.As(tensor.Int32)).As(tensor.Int16)
}

// pairs interleaves a half of the columns of two rows.
func pairs(half int, a, b vec) vec {
	low, high := a.Zip(b)
	return [...]vec{low, high}[half]
}

func halved(f rows, areZero func(...int) vec) rows {
	f[0] = wrapWhere(areZero(1, 2, 3, 5, 6, 7), f[0])
	pack := func(low, high [4]vec) (r rows) {
		for i := range low {
			r[i] = low[i].Pack(high[i])
			r[i+4] = r[i]
		}
		return r.transposed()
	}
	samples := halvingPass(pack(halvingPass(f, 0, 12), halvingPass(f, 1, 12)), 0, 19)
	return pack(samples, samples)
}

func halvingPass(f rows, half, shift int) [4]vec {
	dc, even := pairs(half, f[0], f[0]).DotPairs(1<<14, 0).Add(1<<(shift-1)), pairs(half, f[2], f[6]).DotPairs(15137, -6270)
	f13, f57 := pairs(half, f[1], f[3]), pairs(half, f[5], f[7])
	odd0, odd1 := f13.DotPairs(20995, 7373).Add(f57.DotPairs(-4926, -4176)), f13.DotPairs(8697, -17799).Add(f57.DotPairs(11893, -1730))
	outer, inner := dc.Add(even), dc.Sub(even)
	s := [...]vec{outer.Add(odd0), inner.Add(odd1), inner.Sub(odd1), outer.Sub(odd0)}
	for i := range s {
		s[i] = s[i].ShiftRightSigned(shift)
	}
	return s
}

func quartered(f rows, _ func(...int) vec) rows {
	pass := func(dc vec, f rows, half, shift int) (first, second vec) {
		slope := pairs(half, f[1], f[3]).DotPairs(29692, -10426).Add(pairs(half, f[5], f[7]).DotPairs(6967, -5906))
		dc = dc.Add(1 << (shift - 1))
		return dc.Add(slope).ShiftRightSigned(shift), dc.Sub(slope).ShiftRightSigned(shift)
	}
	var tops, bottoms [2]vec
	for half := range 2 {
		tops[half], bottoms[half] = pass(pairs(half, f[0], f[0]).DotPairs(1<<14, 1<<14), f, half, 13)
	}
	a, b := tops[0].Pack(tops[1]), bottoms[0].Pack(bottoms[1])
	left, right := pass(pairs(0, tops[0], bottoms[0]).ShiftLeft(15), rows{a, b, a, b, a, b, a, b}.transposed(), 0, 20)
	samples := pairs(0, left, right)
	samples = samples.Pack(samples)
	return rows{samples, samples.Shuffle([16]uint8{4, 5, 6, 7})}
}

func accurate(f rows, areZero func(...int) vec) rows {
	f[0] = wrapWhere(areZero(1, 2, 3, 4, 5, 6, 7), f[0])
	return accuratePass(accuratePass(f, 11).transposed(), 18).transposed()
}

// accuratePass works in int32s, on half of the columns at a time. The first half waits in memory, for want of registers.
func accuratePass(f rows, shift int) (s rows) {
	fn := f[0].Func()
	lanes, waiting := fn.Whole(4, 1), func(row int) compiler.Mem { return fn.Arg("spare").Offset(row * fn.Lanes(1)) }
	for half := range 2 {
		pair := func(a, b vec) vec { return pairs(half, a, b) }
		f04, f26 := pair(f[0].Add(f[4]), f[0].Sub(f[4])), pair(f[2], f[6])
		sum, diff := f04.DotPairs(1<<13, 0).Add(1<<(shift-1)), f04.DotPairs(0, 1<<13).Add(1<<(shift-1))
		outer, inner := f26.DotPairs(10703, 4433), f26.DotPairs(4433, -10704)
		even := [4]vec{sum.Add(outer), diff.Add(inner), diff.Sub(inner), sum.Sub(outer)}

		sums := pair(f[3].Add(f[7]), f[1].Add(f[5]))
		shared37, shared15 := sums.DotPairs(-6436, 9633), sums.DotPairs(9633, 6437)
		f17, f35 := pair(f[1], f[7]), pair(f[3], f[5])
		odd := [4]vec{
			f17.DotPairs(4926, -7373).Add(shared15), f35.DotPairs(4177, -20995).Add(shared37),
			f35.DotPairs(-20995, -4176).Add(shared15), f17.DotPairs(-7373, -4927).Add(shared37),
		}
		for row, x := range butterflies(even, odd, func(x vec) vec { return x.ShiftRightSigned(shift) }) {
			if half == 0 {
				lanes.Store(tensor.Int32, waiting(row), x)
			} else {
				s[row] = lanes.Load(tensor.Int32, waiting(row)).Pack(x)
			}
		}
	}
	return s
}
