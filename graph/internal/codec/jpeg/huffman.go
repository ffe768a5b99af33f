package jpeg

import "encoding/binary"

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
	for i, p := range s.parts {
		for class, id := range p.tables {
			if s.uses(class) {
				var err error
				if h.tables[i][class], err = d.huffmanTable(class, id, s.shift); err != nil {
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
	h.ahead = h.untilMarker()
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
		var next shortCode
		if k, next = h.readShort(b, table, k); k > h.last {
			break
		}
		symbol := next.symbol()
		if next != 0 {
			h.drop(int(next.total() - next.size()))
		} else {
			symbol = h.symbol(table)
		}
		zeros, size := symbol>>4, symbol&15
		if k += zeros; size > 0 {
			b[zigzag[k]&63] = h.signed(size) << h.shift
		} else if zeros < 15 {
			return zeros
		}
	}
	return 0
}

// readShort reads coefficients for as long as the lookup table has them whole, as it does nearly all. It calls nothing, so that its
// state stays in registers. It returns the next place and, if it stopped at a code that is in the buffer, that code.
func (h *huffmanDecoder) readShort(b *block, table *huffmanTable, k int) (_ int, next shortCode) {
	if h.count == 64 {
		return k, 0
	}
	buffer, count, ahead, last, lookup := h.buffer, uint(h.count), h.ahead, h.last, &table.lookup
	used := 0
	_, _ = b[0], lookup[0]
reading:
	for used+8 <= len(ahead) {
		// This fills the buffer without a branch. Any bits past the count are right, and will be read again.
		buffer |= binary.BigEndian.Uint64(ahead[used:used+8:used+8]) >> (count & 63)
		used, count = used+int(count^63)>>3, count|56
		for range 56 / lookupBits {
			code := lookup[buffer>>(64-lookupBits)]
			if code.value() == 0 {
				next = code
				break reading
			}
			buffer, count = buffer<<code.total(), count-code.total()
			k += code.zeros()
			b[zigzag[k&127]&63] = code.value()
			if k++; k > last {
				break reading
			}
		}
	}
	h.buffer, h.count, h.ahead = buffer&^(^uint64(0)>>(count&63)), int(count), ahead[used:]
	return k, next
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
