package jpeg

import "math/bits"

// refineAC reads one more bit of a block's coefficients. Those that are still zero have codes, and each of the others has a bare bit.
// Which kind comes next is noise to a branch predictor, so sets of places are bits of a word, in zigzag order.
func (h *huffmanDecoder) refineAC(b *block, _ int) {
	table, band := h.tables[0][classAC], ^uint64(0)>>(63-h.last)>>h.first<<h.first
	known, ahead := nonzero(b)&band, band
	var corrections uint64
	var overshoot int16 // a new coefficient for which a damaged run left no place
	for ahead != 0 && h.emptyRun == 0 {
		symbol := h.symbol(table)
		zeros, hasValue := symbol>>4, min(symbol&15, 1)
		if hasValue == 0 && zeros < 15 {
			h.readEmptyRun(zeros)
			break
		}
		free := withoutLowest(ahead&^known, zeros)
		passed := ahead & (free ^ (free - 1))
		n := bits.OnesCount64(known & passed)
		value := int16(2*int(h.appendBits(0, hasValue))-hasValue) << (h.shift & 15)
		corrections, ahead = h.appendBits(corrections, n), ahead&^passed
		if free == 0 {
			overshoot = value
			break
		}
		b[zigzag[bits.TrailingZeros64(free)]&63] = value
	}
	if h.emptyRun > 0 {
		corrections = h.appendBits(corrections, bits.OnesCount64(known&ahead))
		h.emptyRun--
	}
	if correct(b, known, corrections, h.shift); overshoot != 0 {
		b[zigzag[h.last+1]] = overshoot
	}
}

// withoutLowest clears the n lowest bits that are set. The first few take no branch.
func withoutLowest(set uint64, n int) uint64 {
	set &= set - uint64(-n)>>63
	set &= set - uint64(1-n)>>63
	set &= set - uint64(2-n)>>63
	for ; n > 3; n-- {
		set &= set - 1
	}
	return set
}

// correct adds a bit to the magnitude of the coefficient at each place. The last place's is the lowest of the corrections.
func correct(b *block, places, corrections uint64, shift uint8) {
	corrections <<= (64 - bits.OnesCount64(places)) & 63
	for bit := int16(1) << shift; places != 0; places, corrections = places&(places-1), corrections<<1 {
		at := &b[zigzag[bits.TrailingZeros64(places)]&63]
		step, sign := int16(int64(corrections)>>63)&bit&^*at, *at>>15
		*at += (step ^ sign) - sign
	}
}

// zigzagBits has, for each four coefficients of a block and each subset of them, a bit for each of their places in zigzag order.
var zigzagBits = func() (table [16][16]uint64) {
	for k, at := range zigzag[:64] {
		for set := range 16 {
			table[at/4][set] |= uint64(set>>(at%4)&1) << k
		}
	}
	return table
}()

// nonzero returns a bit for each coefficient that is not zero, in zigzag order.
func nonzero(b *block) (places uint64) {
	const ones = 0x0001000100010001
	for i := range zigzagBits {
		four := uint64(uint16(b[4*i])) | uint64(uint16(b[4*i+1]))<<16 | uint64(uint16(b[4*i+2]))<<32 | uint64(uint16(b[4*i+3]))<<48
		flags := ((four&(0x7fff*ones) + 0x7fff*ones) | four) >> 15 & ones
		places |= zigzagBits[i][flags*(1<<60|1<<45|1<<30|1<<15)>>60] // The product gathers the flags.
	}
	return places
}
