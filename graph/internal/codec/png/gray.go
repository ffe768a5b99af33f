package png

import "math"

// weigh mixes red, green and blue as Rec. 601 does, with 15 bits of fraction.
func weigh(r, g, b uint16) int { return 9797*int(r) + 19234*int(g) + 3737*int(b) }

const half = 1 << 14 // rounds such a mixture

// grayMixer returns how a file's colors become gray, for an output of 8 bits if narrow.
// If the file gives a gamma, they are mixed as linear light. The rounding is libpng's.
func (f *file) grayMixer(narrow bool) func(pixel) uint16 {
	toLinear := reciprocal(f.gamma)
	fromLinear := reciprocal(toLinear)
	switch linear := !isSignificant(f.gamma) && !isSignificant(toLinear); {
	case linear && f.depth == 16:
		return func(p pixel) uint16 { return uint16((weigh(p[0], p[1], p[2]) + half) >> 15) }
	case linear:
		return func(p pixel) uint16 { return uint16(weigh(p[0]>>8, p[1]>>8, p[2]>>8)>>15) * 0x101 }
	case f.depth == 16:
		return wideGrayMixer(f.exactBits, narrow, toLinear, fromLinear)
	}
	to, from := powers(8, math.MaxUint8, toLinear), powers(8, math.MaxUint8, fromLinear)
	return func(p pixel) uint16 {
		if p[0] == p[1] && p[0] == p[2] {
			return p[0]
		}
		return from[(weigh(to[p[0]>>8], to[p[1]>>8], to[p[2]>>8])+half)>>15] * 0x101
	}
}

// wideGrayMixer is for 16-bit samples, of which it uses only the bits that matter: 11 for a narrow output.
func wideGrayMixer(exactBits int, narrow bool, toLinear, fromLinear int) func(pixel) uint16 {
	bits := 16
	if narrow {
		bits = 11
	}
	if exactBits > 0 {
		bits = min(bits, max(exactBits, 8))
	}
	shift, top := 16-bits, 1<<bits-1
	to, from, same := powers(bits, math.MaxUint16, toLinear), powers(bits, math.MaxUint16, fromLinear), powers(bits, math.MaxUint16, 0)
	if narrow { // A sample goes to the first 8-bit level whose upper bound it doesn't pass.
		for i, level := 0, 0; i <= top; i++ {
			for i > ((level*0x101+0x80)*top+0x8000)/math.MaxUint16 {
				level++
			}
			same[i] = uint16(level * 0x101)
		}
	}
	return func(p pixel) uint16 {
		if p[0] == p[1] && p[0] == p[2] {
			return same[p[0]>>shift]
		}
		return from[(weigh(to[p[0]>>shift], to[p[1]>>shift], to[p[2]>>shift])+half)>>15>>shift]
	}
}

// gammaUnit is the exponent 1, as a file gives it. An exponent of 0 is unknown.
const gammaUnit = 100_000

func reciprocal(exponent int) int {
	if exponent == 0 {
		return 0
	}
	return int(math.Round(gammaUnit * gammaUnit / float64(exponent)))
}

// isSignificant says whether an exponent is known, and over 5% from 1.
func isSignificant(exponent int) bool {
	return exponent != 0 && max(exponent-gammaUnit, gammaUnit-exponent) > gammaUnit/20
}

// powers raises each sample of some bits to an exponent, on a scale from 0 to white.
func powers(bits int, white float64, exponent int) []uint16 {
	table := make([]uint16, 1<<bits)
	for i := range table {
		level := float64(i) / float64(len(table)-1)
		if isSignificant(exponent) {
			level = math.Pow(level, float64(exponent)/gammaUnit)
		}
		table[i] = uint16(math.Round(white * level))
	}
	return table
}
