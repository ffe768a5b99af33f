package png

import (
	"cmp"
	"math"
	"sort"
)

// weigh mixes red, green and blue as Rec. 601 does, with 15 bits of fraction.
func weigh(r, g, b uint16) int { return 9797*int(r) + 19234*int(g) + 3737*int(b) }

const half = 1 << 14 // rounds such a mixture

func (p pixel) isGray() bool { return p[0] == p[1] && p[1] == p[2] }

// grayMixer returns how a file's colors become gray, for an output of 8 bits if narrow.
// If the file gives a gamma, they are mixed as linear light. The rounding is libpng's.
func (f *file) grayMixer(narrow bool) func(pixel) uint16 {
	g := newGammas(cmp.Or(f.gamma, gammaUnit))
	switch linear := !isSignificant(g.file) && !isSignificant(g.toLinear); {
	case linear && f.depth == 16:
		return func(p pixel) uint16 { return uint16((weigh(p[0], p[1], p[2]) + half) >> 15) }
	case linear:
		return func(p pixel) uint16 { return uint16(weigh(p[0]>>8, p[1]>>8, p[2]>>8)>>15) * 0x101 }
	case f.depth == 16:
		return g.wideMixer(f.exactBits, narrow)
	}
	table := func(exponent int) []uint16 {
		levels := powers(8, math.MaxUint8, exponent)
		levels[0] = 0
		return levels
	}
	to, from, same := table(g.toLinear), table(g.fromLinear), table(g.roundTrip)
	return func(p pixel) uint16 {
		if p.isGray() {
			return same[p[0]>>8] * 0x101
		}
		return from[(weigh(to[p[0]>>8], to[p[1]>>8], to[p[2]>>8])+half)>>15] * 0x101
	}
}

// wideMixer is for 16-bit samples, of which it uses only the bits that matter: 11 for a narrow output.
func (g gammas) wideMixer(exactBits int, narrow bool) func(pixel) uint16 {
	bits := 16
	if narrow {
		bits = 11
	}
	if exactBits > 0 {
		bits = min(bits, max(exactBits, 8))
	}
	shift, top := 16-bits, 1<<bits-1
	to, from, same := powers(bits, math.MaxUint16, g.toLinear), powers(bits, math.MaxUint16, g.fromLinear), powers(bits, math.MaxUint16, g.roundTrip)
	if narrow { // A sample goes to the lowest 8-bit level whose upper bound it doesn't pass.
		bound := func(level int) int {
			wide := power(float64(level*0x101+0x80)/math.MaxUint16, math.MaxUint16, reciprocal(g.roundTrip))
			return (int(wide)*top + 0x8000) / math.MaxUint16
		}
		for i := range same {
			same[i] = uint16(sort.Search(math.MaxUint8, func(level int) bool { return i <= bound(level) }) * 0x101)
		}
	}
	return func(p pixel) uint16 {
		if p.isGray() {
			return same[p[0]>>shift]
		}
		return from[(weigh(to[p[0]>>shift], to[p[1]>>shift], to[p[2]>>shift])+half)>>15>>shift]
	}
}

// gammaUnit is the exponent 1, as a file gives it.
const gammaUnit = 100_000

// gammas are a file's exponent, and those that undo it, redo it, and do both. Only rounding keeps the last from 1.
type gammas struct{ file, toLinear, fromLinear, roundTrip int }

func newGammas(file int) gammas {
	toLinear := reciprocal(file)
	if toLinear == 0 {
		return gammas{file, 0, file, gammaUnit}
	}
	return gammas{file, toLinear, reciprocal(toLinear), reciprocal(float64(file) * float64(toLinear) / gammaUnit)}
}

// reciprocal returns 0 for one that doesn't fit in 31 bits.
func reciprocal[T int | float64](exponent T) int {
	if r := math.Round(gammaUnit * gammaUnit / float64(exponent)); r <= math.MaxInt32 {
		return int(r)
	}
	return 0
}

// isSignificant says whether an exponent is over 5% from 1.
func isSignificant(exponent int) bool {
	return max(exponent-gammaUnit, gammaUnit-exponent) > gammaUnit/20
}

// power raises a level from 0 to 1 to an exponent, and puts it on a scale from 0 to white.
func power(level, white float64, exponent int) uint16 {
	return uint16(math.Round(white * math.Pow(level, float64(exponent)/gammaUnit)))
}

// powers has the power of each sample of some bits.
func powers(bits int, white float64, exponent int) []uint16 {
	if !isSignificant(exponent) {
		exponent = gammaUnit
	}
	table := make([]uint16, 1<<bits)
	for i := range table {
		table[i] = power(float64(i)/float64(len(table)-1), white, exponent)
	}
	return table
}
