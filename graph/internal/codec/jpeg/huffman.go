package jpeg

// huffmanDecoder reads a Huffman-coded scan, as in T.81's annexes F and G.
type huffmanDecoder struct {
	bitReader
	*scan
	tables    [maxComponents][2]*huffmanTable // by part and class
	mayHurry  bool                            // the bit reader may be eager
	readBlock func(h *huffmanDecoder, b *block, part int)

	previousDC [maxComponents]int16
	emptyRun   int // how many more blocks have no new coefficient in this scan
}

func (d *decoder) newHuffmanDecoder(s *scan) (*huffmanDecoder, error) {
	h := &huffmanDecoder{bitReader: bitReader{source: &d.source}, scan: s}
	switch {
	case !d.progressive:
		h.readBlock, h.mayHurry = (*huffmanDecoder).sequential, d.restartInterval == 0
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
	if h.mayHurry && len(h.data)-h.pos >= eagerDistance*len(mcu) {
		h.low = eagerLow
	}
	for i := range mcu {
		h.readBlock(h, mcu[i].block, mcu[i].part)
	}
	return true
}

func (h *huffmanDecoder) sequential(b *block, part int) {
	h.firstDC(b, part)
	table := h.tables[part][classAC]
	for k := 1; k < 64; k++ {
		symbol := h.symbol(table)
		zeros, size := symbol>>4, symbol&15
		if k += zeros; size > 0 {
			b[zigzag[k]&63] = h.signed(size)
		} else if zeros < 15 {
			return
		}
	}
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
	table := h.tables[0][classAC]
	for k := h.first; k <= h.last && h.emptyRun == 0; k++ {
		symbol := h.symbol(table)
		zeros, size := symbol>>4, symbol&15
		if k += zeros; size > 0 {
			b[zigzag[k]&63] = h.signed(size) << h.shift
		} else if zeros < 15 {
			h.readEmptyRun(zeros)
		}
	}
	h.emptyRun = max(h.emptyRun-1, 0)
}

func (h *huffmanDecoder) refineAC(b *block, _ int) {
	table, k := h.tables[0][classAC], h.first
	for ; k <= h.last && h.emptyRun == 0; k++ {
		symbol := h.symbol(table)
		zeros, value := symbol>>4, int16(0)
		if symbol&15 > 0 {
			value = int16(2*h.take(1)-1) << h.shift
		} else if zeros < 15 {
			h.readEmptyRun(zeros)
			break
		}
		if k = h.correct(b, k, zeros); value != 0 {
			b[zigzag[k]&63] = value
		}
	}
	if h.emptyRun > 0 {
		h.correct(b, k, len(b))
		h.emptyRun--
	}
}

// correct passes over some zero coefficients from the kth, and returns the place of the next zero.
// Each other coefficient on the way gets one more bit.
func (h *huffmanDecoder) correct(b *block, k, zeros int) int {
	bit := int16(1) << h.shift
	for ; k <= h.last; k++ {
		switch at := &b[zigzag[k]&63]; {
		case *at != 0:
			if h.take(1) == 1 && *at&bit == 0 {
				*at = awayFromZero(*at, bit)
			}
		case zeros == 0:
			return k
		default:
			zeros--
		}
	}
	return k
}

func awayFromZero(value, by int16) int16 {
	if value < 0 {
		return value - by
	}
	return value + by
}
