package jpeg

import "errors"

// arithmeticDecoder reads an arithmetic-coded scan, as in T.81's annexes D, F and G.
type arithmeticDecoder struct {
	*source
	*scan
	conditioning *[2][16]uint8

	interval, code uint32 // the registers A and C
	spare          int    // how many of code's bits lie below the interval's
	damaged        bool   // until the next restart

	dcBins     [16][64]bin
	acBins     [16][256]bin
	dcContext  [maxComponents]int
	previousDC [maxComponents]int16
}

// bin is the estimate for one kind of decision.
type bin struct {
	state  uint8 // indexes estimates
	likely bool
}

// Where the bins of a table for the sizes of large values begin. Those for a size's bits come magnitudeBins later.
const dcSizeBins, lowACSizeBins, highACSizeBins, magnitudeBins = 20, 189, 217, 14

func defaultConditioning() (conditioning [2][16]uint8) {
	for i := range 16 {
		conditioning[classDC][i], conditioning[classAC][i] = 0x10, 5
	}
	return conditioning
}

func (a *arithmeticDecoder) reset() {
	*a = arithmeticDecoder{source: a.source, scan: a.scan, conditioning: a.conditioning, interval: 1 << 16}
	a.shiftIn()
	a.shiftIn()
}

func (a *arithmeticDecoder) shiftIn() {
	a.commit() // An arithmetic decoder can't be interrupted.
	a.code <<= 8
	if b, ok := a.entropyByte(); ok {
		a.code |= uint32(b)
	} else if errors.Is(a.err, errInterrupted) {
		a.err = errExhausted
	}
}

// decide decodes one decision, and adapts its bin.
func (a *arithmeticDecoder) decide(b *bin) bool {
	for ; a.interval < 0x8000; a.interval, a.spare = a.interval<<1, a.spare-1 {
		if a.spare == 0 {
			a.shiftIn()
			a.spare = 8
		}
	}
	e, likely := estimates[b.state], b.likely
	a.interval -= e.unlikely
	surprise := a.interval < e.unlikely // The larger part of the interval belongs to the likely decision.
	if lower := a.interval << a.spare; a.code >= lower {
		a.code, a.interval, surprise = a.code-lower, e.unlikely, !surprise
	} else if a.interval >= 0x8000 {
		return likely
	}
	if surprise {
		*b = bin{e.afterUnlikely, likely != (e.flips == 1)}
		return !likely
	}
	b.state = e.afterLikely
	return likely
}

// decideEven decodes a decision whose two sides are equally likely.
func (a *arithmeticDecoder) decideEven() bool { return a.decide(new(bin)) }

func (a *arithmeticDecoder) decode(mcu []slot) bool {
	for _, b := range mcu {
		switch {
		case a.damaged:
		case a.refines && a.first == 0:
			if a.decideEven() {
				b.block[0] |= 1 << a.shift
			}
		case a.refines:
			a.refineAC(b.block)
		default:
			if a.first == 0 {
				a.firstDC(b.block, b.part)
			}
			a.firstAC(b.block, b.part)
		}
	}
	return true
}

// magnitude reads a value that is known to be at least top, a power of two: first its top bit, and then the others.
func (a *arithmeticDecoder) magnitude(bins []bin, top int) int {
	for ; a.decide(&bins[0]); bins = bins[1:] {
		if top <<= 1; top == 1<<15 {
			a.damaged = true
			return 0
		}
	}
	value := top
	for bit := top >> 1; bit > 0; bit >>= 1 {
		if a.decide(&bins[magnitudeBins]) {
			value |= bit
		}
	}
	return value
}

func (a *arithmeticDecoder) firstDC(b *block, part int) {
	id := a.parts[part].tables[classDC]
	bins := a.dcBins[id][a.dcContext[part]:]
	if a.dcContext[part] = 0; a.decide(&bins[0]) {
		sign, side := 1, 0
		if a.decide(&bins[1]) {
			sign, side = -1, 1
		}
		value := 0
		if a.decide(&bins[2+side]) {
			if value = a.magnitude(a.dcBins[id][dcSizeBins:], 1); a.damaged {
				return
			}
		}
		switch bounds := a.conditioning[classDC][id]; { // The next difference's context is whether this one is small or large.
		case value >= 1<<(bounds>>4):
			a.dcContext[part] = 12 + 4*side
		case value >= 1<<(bounds&15)>>1:
			a.dcContext[part] = 4 + 4*side
		}
		a.previousDC[part] += int16(sign * (value + 1))
	}
	b[0] = a.previousDC[part] << a.shift
}

// firstAC has three bins for each place: whether the block ends, whether the coefficient is zero, and whether it is large.
func (a *arithmeticDecoder) firstAC(b *block, part int) {
	id := a.parts[part].tables[classAC]
	bins := a.acBins[id][:]
	for k := max(a.first, 1); k <= a.last && !a.damaged && !a.decide(&bins[3*k-3]); k++ {
		for !a.decide(&bins[3*k-2]) {
			if k++; k > a.last {
				a.damaged = true
				return
			}
		}
		negative, value := a.decideEven(), 0
		for value < 2 && a.decide(&bins[3*k-1]) {
			value++
		}
		if value == 2 {
			sizeBins := highACSizeBins
			if k <= int(a.conditioning[classAC][id]) {
				sizeBins = lowACSizeBins
			}
			if value = a.magnitude(bins[sizeBins:], 2); a.damaged {
				return
			}
		}
		if value++; negative {
			value = -value
		}
		b[zigzag[k]] = int16(value) << a.shift
	}
}

func (a *arithmeticDecoder) refineAC(b *block) {
	bins, bit, known := a.acBins[a.parts[0].tables[classAC]][:], int16(1)<<a.shift, a.last
	for known > 0 && b[zigzag[known]] == 0 {
		known--
	}
	for k := a.first; k <= a.last && (k <= known || !a.decide(&bins[3*k-3])); k++ {
		for b[zigzag[k]] == 0 && !a.decide(&bins[3*k-2]) {
			if k++; k > a.last {
				a.damaged = true
				return
			}
		}
		switch at := &b[zigzag[k]]; {
		case *at != 0:
			if a.decide(&bins[3*k-1]) {
				*at = awayFromZero(*at, bit)
			}
		case a.decideEven():
			*at = -bit
		default:
			*at = bit
		}
	}
}

// estimates is T.81's table D.3: the share of the unlikely decision, the next states, and whether the likely one flips.
var estimates = [...]struct {
	unlikely                          uint32
	afterUnlikely, afterLikely, flips uint8
}{
	{0x5a1d, 1, 1, 1}, {0x2586, 14, 2, 0}, {0x1114, 16, 3, 0}, {0x080b, 18, 4, 0}, {0x03d8, 20, 5, 0}, {0x01da, 23, 6, 0},
	{0x00e5, 25, 7, 0}, {0x006f, 28, 8, 0}, {0x0036, 30, 9, 0}, {0x001a, 33, 10, 0}, {0x000d, 35, 11, 0}, {0x0006, 9, 12, 0},
	{0x0003, 10, 13, 0}, {0x0001, 12, 13, 0}, {0x5a7f, 15, 15, 1}, {0x3f25, 36, 16, 0}, {0x2cf2, 38, 17, 0}, {0x207c, 39, 18, 0},
	{0x17b9, 40, 19, 0}, {0x1182, 42, 20, 0}, {0x0cef, 43, 21, 0}, {0x09a1, 45, 22, 0}, {0x072f, 46, 23, 0}, {0x055c, 48, 24, 0},
	{0x0406, 49, 25, 0}, {0x0303, 51, 26, 0}, {0x0240, 52, 27, 0}, {0x01b1, 54, 28, 0}, {0x0144, 56, 29, 0}, {0x00f5, 57, 30, 0},
	{0x00b7, 59, 31, 0}, {0x008a, 60, 32, 0}, {0x0068, 62, 33, 0}, {0x004e, 63, 34, 0}, {0x003b, 32, 35, 0}, {0x002c, 33, 9, 0},
	{0x5ae1, 37, 37, 1}, {0x484c, 64, 38, 0}, {0x3a0d, 65, 39, 0}, {0x2ef1, 67, 40, 0}, {0x261f, 68, 41, 0}, {0x1f33, 69, 42, 0},
	{0x19a8, 70, 43, 0}, {0x1518, 72, 44, 0}, {0x1177, 73, 45, 0}, {0x0e74, 74, 46, 0}, {0x0bfb, 75, 47, 0}, {0x09f8, 77, 48, 0},
	{0x0861, 78, 49, 0}, {0x0706, 79, 50, 0}, {0x05cd, 48, 51, 0}, {0x04de, 50, 52, 0}, {0x040f, 50, 53, 0}, {0x0363, 51, 54, 0},
	{0x02d4, 52, 55, 0}, {0x025c, 53, 56, 0}, {0x01f8, 54, 57, 0}, {0x01a4, 55, 58, 0}, {0x0160, 56, 59, 0}, {0x0125, 57, 60, 0},
	{0x00f6, 58, 61, 0}, {0x00cb, 59, 62, 0}, {0x00ab, 61, 63, 0}, {0x008f, 61, 32, 0}, {0x5b12, 65, 65, 1}, {0x4d04, 80, 66, 0},
	{0x412c, 81, 67, 0}, {0x37d8, 82, 68, 0}, {0x2fe8, 83, 69, 0}, {0x293c, 84, 70, 0}, {0x2379, 86, 71, 0}, {0x1edf, 87, 72, 0},
	{0x1aa9, 87, 73, 0}, {0x174e, 72, 74, 0}, {0x1424, 72, 75, 0}, {0x119c, 74, 76, 0}, {0x0f6b, 74, 77, 0}, {0x0d51, 75, 78, 0},
	{0x0bb6, 77, 79, 0}, {0x0a40, 77, 48, 0}, {0x5832, 80, 81, 1}, {0x4d1c, 88, 82, 0}, {0x438e, 89, 83, 0}, {0x3bdd, 90, 84, 0},
	{0x34ee, 91, 85, 0}, {0x2eae, 92, 86, 0}, {0x299a, 93, 87, 0}, {0x2516, 86, 71, 0}, {0x5570, 88, 89, 1}, {0x4ca9, 95, 90, 0},
	{0x44d9, 96, 91, 0}, {0x3e22, 97, 92, 0}, {0x3824, 99, 93, 0}, {0x32b4, 99, 94, 0}, {0x2e17, 93, 86, 0}, {0x56a8, 95, 96, 1},
	{0x4f46, 101, 97, 0}, {0x47e5, 102, 98, 0}, {0x41cf, 103, 99, 0}, {0x3c3d, 104, 100, 0}, {0x375e, 99, 93, 0}, {0x5231, 105, 102, 0},
	{0x4c0f, 106, 103, 0}, {0x4639, 107, 104, 0}, {0x415e, 103, 99, 0}, {0x5627, 105, 106, 1}, {0x50e7, 108, 107, 0}, {0x4b85, 109, 103, 0},
	{0x5597, 110, 109, 0}, {0x504f, 111, 107, 0}, {0x5a10, 110, 111, 1}, {0x5522, 112, 109, 0}, {0x59eb, 112, 111, 1},
}

func awayFromZero(value, by int16) int16 {
	if value < 0 {
		return value - by
	}
	return value + by
}
