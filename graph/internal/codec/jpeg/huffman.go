package jpeg

// huffmanDecoder reads a Huffman-coded scan, as in T.81's annexes F and G.
type huffmanDecoder struct {
	bitReader
	*scan
	tables     [maxComponents][2]*huffmanTable // by part and class
	mayBeEager bool                            // the bit reader may be eager
	readBlock  func(h *huffmanDecoder, b *block, part int)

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
	var built [2][16]*huffmanTable // by class and ID, since parts share them
	for i, p := range s.parts {
		for class, id := range p.tables {
			if s.uses(class) && built[class][id] == nil {
				table, err := d.huffmanTable(class, id)
				if err != nil {
					return nil, err
				}
				if built[class][id] = table; class == classAC && !s.refines && d.lastEOI-d.pos >= minPairBytes {
					table.pairs = newPairTable(table, s.shift)
				}
			}
			h.tables[i][class] = built[class][id]
		}
	}
	return h, nil
}

func (h *huffmanDecoder) reset() {
	h.buffer, h.count, h.previousDC, h.emptyRun = 0, 0, [maxComponents]int16{}, 0
	h.starved = h.starved && h.marker != 0
	h.ahead, h.used = h.untilMarker(), 0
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
		if table.pairs != nil {
			k = h.readPairs(b, table.pairs, k)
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
