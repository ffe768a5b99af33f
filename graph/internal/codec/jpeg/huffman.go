package jpeg

import "math/bits"

// huffmanDecoder reads a Huffman-coded scan, as in T.81's annexes F and G.
type huffmanDecoder struct {
	bitReader
	*scan
	tables     [maxComponents][2]*huffmanTable // by part and class
	mayBeEager bool                            // the bit reader may be eager
	readBlock  func(h *huffmanDecoder, b *block, part int)
	nextFF     int // no byte from pos up to here is 0xff

	previousDC [maxComponents]int16
	emptyRun   int // how many more blocks have no new coefficient in this scan
}

func (d *decoder) newHuffmanDecoder(s *scan) (*huffmanDecoder, error) {
	h := &huffmanDecoder{bitReader: bitReader{source: &d.source}, scan: s}
	switch {
	case !d.progressive:
		h.readBlock, h.mayBeEager = (*huffmanDecoder).sequential, d.restartInterval == 0
	case s.first == 0 && s.refines:
		h.readBlock = (*huffmanDecoder).refineDC
	case s.first == 0:
		h.readBlock = (*huffmanDecoder).firstDC
	case s.refines:
		h.readBlock = (*huffmanDecoder).refineAC
	default:
		h.readBlock = (*huffmanDecoder).firstAC
	}
	for i, p := range s.parts {
		for class, id := range p.tables {
			if s.uses(class) {
				var err error
				if h.tables[i][class], err = d.huffmanTable(class, id); err != nil {
					return nil, err
				}
			}
		}
	}
	return h, nil
}

func (h *huffmanDecoder) reset() {
	h.buffer, h.count, h.previousDC, h.emptyRun = 0, 0, [maxComponents]int16{}, 0
	h.starved = h.starved && h.marker != 0
}

func (h *huffmanDecoder) decode(mcu []slot) bool {
	if h.starved {
		return false
	}
	h.low = 0
	if h.mayBeEager && len(h.data)-h.pos >= eagerDistance*len(mcu) {
		h.low = eagerLow
	}
	for i := range mcu {
		h.readBlock(h, mcu[i].block, mcu[i].part)
	}
	return true
}

func (h *huffmanDecoder) sequential(b *block, part int) {
	h.firstDC(b, part)
	h.readAC(b, h.tables[part][classAC], 1)
}

// readAC reads a block's coefficients from the kth. In a progressive scan, it returns the size of the run of ends of blocks that follows.
func (h *huffmanDecoder) readAC(b *block, table *huffmanTable, k int) (runBits int) {
	for ; k <= h.last; k++ {
		var hasEnded bool
		h.findFF()
		if k, hasEnded = h.hurry(b, table, k); hasEnded || k > h.last {
			break
		}
		symbol := h.symbol(table)
		zeros, size := symbol>>4, symbol&15
		if k += zeros; size > 0 {
			b[zigzag[k]&63] = h.signed(size) << h.shift
		} else if zeros < 15 {
			return zeros
		}
	}
	return 0
}

func (h *huffmanDecoder) firstDC(b *block, part int) {
	if size := h.symbol(h.tables[part][classDC]); size > 0 {
		h.previousDC[part] += h.signed(size)
	}
	b[0] = h.previousDC[part] << h.shift
}

func (h *huffmanDecoder) refineDC(b *block, _ int) { b[0] |= int16(h.take(1)) << h.shift }

// readEmptyRun reads the length of a run of ends of blocks, which includes the current one.
func (h *huffmanDecoder) readEmptyRun(bits int) {
	if h.emptyRun = 1 << bits; bits > 0 {
		h.emptyRun += h.take(bits)
	}
}

func (h *huffmanDecoder) firstAC(b *block, _ int) {
	if h.emptyRun == 0 {
		h.readEmptyRun(h.readAC(b, h.tables[0][classAC], h.first))
	}
	h.emptyRun--
}

func (h *huffmanDecoder) refineAC(b *block, _ int) {
	table, k := h.tables[0][classAC], h.first
	ahead := ^uint64(0) >> (63 - h.last) >> h.first << h.first // a bit for each place that is still to come
	known := nonzero(b)
	for ; k <= h.last && h.emptyRun == 0; k++ {
		symbol := h.symbol(table)
		zeros, value := symbol>>4, int16(0)
		if symbol&15 > 0 {
			value = int16(2*h.take(1)-1) << h.shift
		} else if zeros < 15 {
			h.readEmptyRun(zeros)
			break
		}
		free := ahead &^ known
		for range zeros {
			free &= free - 1
		}
		passed := ahead & (free ^ (free - 1))
		h.correct(b, known&passed)
		if k, ahead = min(bits.TrailingZeros64(free), h.last+1), ahead&^passed; value != 0 {
			b[zigzag[k]&63] = value
		}
	}
	if h.emptyRun > 0 {
		h.correct(b, known&ahead)
		h.emptyRun--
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

// correct gives one more bit to the coefficients at some places. Those bits are noise, so nothing branches on them.
func (h *huffmanDecoder) correct(b *block, places uint64) {
	for ; places != 0; places &= places - 1 {
		if h.count == 0 {
			h.fill(1)
		}
		at := &b[zigzag[bits.TrailingZeros64(places)]&63]
		step, sign := int16(h.buffer>>63)<<(h.shift&15)&^*at, *at>>15
		*at += (step ^ sign) - sign
		h.drop(1)
	}
}
