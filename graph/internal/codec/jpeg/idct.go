package jpeg

import "math"

// idct dequantizes a block, and writes its samples as a square whose rows are stride apart.
//
// Each one wraps and saturates at 16 bits where libjpeg-turbo's vector code does. A damaged
// file reaches those limits, and with the fast method so does a sharp one of high quality.
type idct func(out []uint8, stride int, b, multipliers *block)

// chooseIDCT also returns the routine that is its twin.
func chooseIDCT(size int, accurate bool) (_ idct, routine int) {
	switch {
	case size == 1:
		return idct1, -1
	case size == 2:
		return idct2, quarteredBlocks
	case size == 4:
		return idct4, halvedBlocks
	case accurate:
		return accurateIDCT, accurateBlocks
	}
	return fastIDCT, fastBlocks
}

// fastScales has, with 14 bits of fraction, what the fast idct leaves to each coefficient's multiplier.
var fastScales = func() (scales [64]int) {
	scale := func(frequency int) float64 {
		if frequency == 0 {
			return 1
		}
		return math.Sqrt2 * math.Cos(float64(frequency)*math.Pi/16)
	}
	for i := range scales {
		scales[i] = int(math.Round(scale(i/8) * scale(i%8) * (1 << 14)))
	}
	return scales
}()

// multipliers returns a quantization table as an idct wants it: for the fast one, scaled, and with two bits of fraction.
func multipliers(quantizer *[64]uint16, fast bool) (m block) {
	for i, step := range quantizer {
		if m[i] = int16(step); fast {
			m[i] = int16((int(step)*fastScales[i] + 1<<11) >> 12)
		}
	}
	return m
}

func clamp(sample int32) uint8 {
	if uint32(sample) > 255 {
		return uint8(^sample >> 31)
	}
	return uint8(sample)
}

// fastIDCT is Arai, Agui and Nakajima's algorithm, in 16 bits with constants of 8.
func fastIDCT(out []uint8, stride int, b, m *block) {
	var w block
	for x := range 8 {
		dc := b[x] * m[x]
		if b[x+8]|b[x+16]|b[x+24]|b[x+32]|b[x+40]|b[x+48]|b[x+56] == 0 {
			w[x], w[x+8], w[x+16], w[x+24], w[x+32], w[x+40], w[x+48], w[x+56] = dc, dc, dc, dc, dc, dc, dc, dc
			continue
		}
		w[x], w[x+8], w[x+16], w[x+24], w[x+32], w[x+40], w[x+48], w[x+56] = fastPass(dc, b[x+8]*m[x+8], b[x+16]*m[x+16],
			b[x+24]*m[x+24], b[x+32]*m[x+32], b[x+40]*m[x+40], b[x+48]*m[x+48], b[x+56]*m[x+56])
	}
	sample := func(value int16) uint8 { return clamp(int32(value>>5) + 128) }
	for y := range 8 {
		f, row := (*[8]int16)(w[8*y:]), (*[8]uint8)(out[y*stride:])
		s0, s1, s2, s3, s4, s5, s6, s7 := fastPass(f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7])
		row[0], row[1], row[2], row[3] = sample(s0), sample(s1), sample(s2), sample(s3)
		row[4], row[5], row[6], row[7] = sample(s4), sample(s5), sample(s6), sample(s7)
	}
}

// times256ths multiplies a value, of which the top two bits are lost, by a fraction.
func times256ths(value int16, factor int32) int16 { return int16(int32(value<<2) * factor >> 10) }

// fastPass turns eight frequencies into eight samples.
func fastPass(f0, f1, f2, f3, f4, f5, f6, f7 int16) (s0, s1, s2, s3, s4, s5, s6, s7 int16) {
	const sqrt2 = 362
	outer := f2 + f6
	inner := times256ths(f2-f6, sqrt2) - outer
	even0, even1, even2, even3 := f0+f4+outer, f0-f4+inner, f0-f4-inner, f0+f4-outer

	sum17, diff17, sum53, diff53 := f1+f7, f1-f7, f5+f3, f5-f3
	shared := times256ths(diff17+diff53, 473)
	odd0 := sum17 + sum53
	odd1 := times256ths(diff53, -413) - diff53 + shared - odd0
	odd2 := times256ths(sum17-sum53, sqrt2) - odd1
	odd3 := shared - times256ths(diff17, 277) - odd2
	return even0 + odd0, even1 + odd1, even2 + odd2, even3 + odd3, even3 - odd3, even2 - odd2, even1 - odd1, even0 - odd0
}

// descale divides by a power of two, to the nearest.
func descale(value int32, bits uint) int32 { return (value + 1<<(bits-1)) >> bits }

func saturate(value int32) int16 { return int16(min(max(value, math.MinInt16), math.MaxInt16)) }

// column returns a column of a block, dequantized.
func column(b, m *block, x int) [8]int16 {
	x &= 7
	return [8]int16{
		b[x] * m[x], b[x+8] * m[x+8], b[x+16] * m[x+16], b[x+24] * m[x+24],
		b[x+32] * m[x+32], b[x+40] * m[x+40], b[x+48] * m[x+48], b[x+56] * m[x+56],
	}
}

func allZero(coefficients []int16) bool {
	for _, value := range coefficients {
		if value != 0 {
			return false
		}
	}
	return true
}

// repeatFirstRow is the pass over the columns of a block that has no vertical frequency. It wraps where the full pass saturates.
func repeatFirstRow(rows [][8]int16, b, m *block) {
	for x := range 8 {
		rows[0][x] = b[x] * m[x] << 2
	}
	for y := range rows {
		rows[y] = rows[0]
	}
}

// accurateIDCT is Loeffler, Ligtenberg and Moschytz's algorithm, in 32 bits with constants of 13.
func accurateIDCT(out []uint8, stride int, b, m *block) {
	var rows [8][8]int16
	var sums [8]int32
	if allZero(b[8:]) {
		repeatFirstRow(rows[:], b, m)
	} else {
		for x := range 8 {
			f := column(b, m, x)
			accuratePass(&sums, &f)
			for y := range sums {
				rows[y][x] = saturate(descale(sums[y], 11))
			}
		}
	}
	for y := range rows {
		accuratePass(&sums, &rows[y])
		row := (*[8]uint8)(out[y*stride:])
		for x := range sums {
			row[x] = clamp(descale(sums[x], 18) + 128)
		}
	}
}

// dot is what one lane of a vector multiply-and-add gives.
func dot(a int16, x int32, b int16, y int32) int32 { return int32(a)*x + int32(b)*y }

func accuratePass(s *[8]int32, f *[8]int16) {
	sum, diff := int32(f[0]+f[4])<<13, int32(f[0]-f[4])<<13
	outer, inner := dot(f[2], 10703, f[6], 4433), dot(f[2], 4433, f[6], -10704)
	even0, even1, even2, even3 := sum+outer, diff+inner, diff-inner, sum-outer

	sum37, sum15 := f[3]+f[7], f[1]+f[5]
	shared37, shared15 := dot(sum37, -6436, sum15, 9633), dot(sum37, 9633, sum15, 6437)
	odd0, odd1 := dot(f[1], 4926, f[7], -7373)+shared15, dot(f[3], 4177, f[5], -20995)+shared37
	odd2, odd3 := dot(f[3], -20995, f[5], -4176)+shared15, dot(f[1], -7373, f[7], -4927)+shared37
	s[0], s[1], s[2], s[3] = even0+odd0, even1+odd1, even2+odd2, even3+odd3
	s[7], s[6], s[5], s[4] = even0-odd0, even1-odd1, even2-odd2, even3-odd3
}

// idct4 gives the means of pairs of samples, in which frequency 4 cancels.
func idct4(out []uint8, stride int, b, m *block) {
	var rows [4][8]int16
	if allZero(b[8:32]) && allZero(b[40:]) {
		repeatFirstRow(rows[:], b, m)
	} else {
		for x := range 8 {
			f := column(b, m, x)
			for y, sum := range halvingPass(&f) {
				rows[y][x] = saturate(descale(sum, 12))
			}
		}
	}
	for y := range rows {
		for x, sum := range halvingPass(&rows[y]) {
			out[y*stride+x] = clamp(descale(sum, 19) + 128)
		}
	}
}

func halvingPass(f *[8]int16) [4]int32 {
	dc, even := int32(f[0])<<14, dot(f[2], 15137, f[6], -6270)
	odd0 := dot(f[1], 20995, f[3], 7373) + dot(f[5], -4926, f[7], -4176)
	odd1 := dot(f[1], 8697, f[3], -17799) + dot(f[5], 11893, f[7], -1730)
	return [4]int32{dc + even + odd0, dc - even + odd1, dc - even - odd1, dc + even - odd0}
}

// idct2 gives the means of fours, in which all the even frequencies but 0 cancel.
func idct2(out []uint8, stride int, b, m *block) {
	odd := func(f *[8]int16) int32 { return dot(f[1], 29692, f[3], -10426) + dot(f[5], 6967, f[7], -5906) }
	var rows [2][8]int16
	var dcs [2]int32
	for _, x := range [...]int{0, 1, 3, 5, 7} {
		f := column(b, m, x)
		dc, slope := int32(f[0])<<15, odd(&f)
		top, bottom := descale(dc+slope, 13), descale(dc-slope, 13)
		if rows[0][x], rows[1][x] = saturate(top), saturate(bottom); x == 0 {
			dcs = [2]int32{top << 15, bottom << 15}
		}
	}
	for y, dc := range dcs {
		slope := odd(&rows[y])
		out[y*stride], out[y*stride+1] = clamp(descale(dc+slope, 20)+128), clamp(descale(dc-slope, 20)+128)
	}
}

// idct1 gives a block's mean, which wraps at 10 bits.
func idct1(out []uint8, _ int, b, m *block) {
	out[0] = clamp(descale(int32(b[0])*int32(m[0]), 3)<<22>>22 + 128)
}
