package jpeg

import (
	"slices"

	"github.com/tensortroupe/troupe/messages/errs"
)

const maxBlocksInMCU = 10

// scan is one pass over some components.
type scan struct {
	parts []part
	// A progressive scan holds the coefficients from first to last in zigzag order, without their lowest
	// shift bits. If it refines them, earlier scans gave all but one of the other bits.
	first, last int
	shift       uint8
	refines     bool
}

// part is a component's share of a scan.
type part struct {
	*component
	tables [2]byte // by class
}

// slot is a block of an MCU.
type slot struct {
	part     int
	row, col int // within the MCU
	*block
	// The slot's blocks in a row of MCUs are so far apart in a line.
	line   []block
	across int
}

// entropyDecoder reads a scan's coefficients.
type entropyDecoder interface {
	// reset begins the scan, or a restart interval.
	reset()
	// decode adds the next MCU to some blocks. It leaves them as they are, and returns false, if the data have run out.
	decode(mcu []slot) bool
}

func (d *decoder) readScanHeader(length int) (*scan, error) {
	count := int(d.byte())
	if count < 1 || count > len(d.components) {
		return nil, errs.Invalid("the JPEG has a scan of %d components, and a frame of %d", count, len(d.components))
	}
	s := new(scan)
	for i := range count {
		// Searching from the ith also tells apart components that share an ID.
		id, tables := d.byte(), d.byte()
		at := slices.IndexFunc(d.components[i:], func(p component) bool { return p.id == id })
		if at < 0 || slices.ContainsFunc(s.parts, func(p part) bool { return p.component == &d.components[i+at] }) {
			return nil, errs.Invalid("the JPEG has a scan of the unexpected component %d", id)
		}
		s.parts = append(s.parts, part{&d.components[i+at], [2]byte{tables >> 4, tables & 15}})
	}
	first, last, bits := int(d.byte()), int(d.byte()), d.byte()
	s.last = 63
	if d.progressive {
		s.first, s.last, s.shift, s.refines = first, last, bits&15, bits > 15
		if first == 0 && last != 0 || first > last || last > 63 || first > 0 && count > 1 || s.refines && bits>>4 != s.shift+1 || s.shift > 13 {
			return nil, errs.Invalid("the JPEG has an invalid progressive scan, of coefficients %d to %d and bits %d to %d", first, last, bits>>4, s.shift)
		}
	}
	return s, checkUsedUp("SOS", length-4-2*count)
}

// uses says whether a scan needs tables of a class.
func (s *scan) uses(class int) bool {
	if class == classDC {
		return s.first == 0 && !s.refines
	}
	return s.last > 0
}

// layout returns the blocks of an MCU. That of a scan of one component is a single block.
func (s *scan) layout() (mcu []slot) {
	if len(s.parts) == 1 {
		return []slot{{}}
	}
	for i, p := range s.parts {
		for k := range p.v * p.h {
			mcu = append(mcu, slot{part: i, row: k / p.h, col: k % p.h})
		}
	}
	return mcu
}

// scanReader reads a scan's data: into the components' blocks if the decoder is buffered, and otherwise into their planes.
type scanReader struct {
	*decoder
	*scan
	entropy entropyDecoder
	mcu     []slot
	// These count the scan's own MCUs, of which several rows may make one of the frame's.
	row, rows, cols, rowsPerMCU int
	untilRestart, restarts      int
}

func (d *decoder) beginScan(s *scan) (_ *scanReader, err error) {
	r := &scanReader{decoder: d, scan: s, mcu: s.layout(), rows: d.mcuRows, cols: d.mcuCols, rowsPerMCU: 1, untilRestart: d.restartInterval}
	if len(r.mcu) > maxBlocksInMCU {
		return nil, errs.Invalid("the JPEG's sampling factors give an MCU %d blocks, which is over the limit of %d", len(r.mcu), maxBlocksInMCU)
	}
	if p := s.parts[0]; len(s.parts) == 1 {
		r.rows, r.cols, r.rowsPerMCU = p.rows, p.cols, p.v
	}
	d.scans++
	for _, p := range s.parts {
		if err := d.latchQuantizer(p.component); err != nil {
			return nil, err
		}
		p.noteProgress(s, d.scans == 1)
	}
	if d.arithmetic {
		r.entropy = &arithmeticDecoder{source: &d.source, scan: s, conditioning: &d.conditioning}
	} else if r.entropy, err = d.newHuffmanDecoder(s); err != nil {
		return nil, err
	}
	r.entropy.reset()
	return r, nil
}

// read reads so many more rows, or all that are left.
func (r *scanReader) read(rows int) error {
	for end := min(r.row+rows, r.rows); r.row < end; r.row++ {
		r.mcuRow = r.row / r.rowsPerMCU
		for col := range r.cols {
			r.c.Poll()
			if r.untilRestart == 0 && r.restartInterval > 0 {
				r.restart(r.restarts)
				r.entropy.reset()
				r.untilRestart, r.restarts = r.restartInterval, r.restarts+1
			}
			r.untilRestart--
			if r.place(col); r.entropy.decode(r.mcu) {
				r.lastGoodRow = r.mcuRow
			}
			if r.err != nil {
				return r.err
			}
			r.commit()
		}
		if !r.buffered {
			r.flush(r.row)
		}
	}
	r.mcuRow = r.row / r.rowsPerMCU
	return nil
}

// mcuSize returns how many of a component's blocks go down and across an MCU of the scan.
func (s *scan) mcuSize(p *component) (down, across int) {
	if len(s.parts) == 1 {
		return 1, 1
	}
	return p.v, p.h
}

// place points the slots at the blocks of an MCU in the current row.
func (r *scanReader) place(col int) {
	if col > 0 {
		for i := range r.mcu {
			b := &r.mcu[i]
			b.block = &b.line[col*b.across]
		}
		return
	}
	for i := range r.mcu {
		b := &r.mcu[i]
		p, row := r.parts[b.part].component, b.row
		down, across := r.mcuSize(p)
		if r.buffered {
			row += r.row * down
		}
		b.line, b.across = p.blockRow(row)[b.col:], across
		b.block = &b.line[0]
	}
}

// flush transforms a row of MCUs, and clears their blocks for the next.
func (s *scan) flush(row int) {
	for _, p := range s.parts {
		down, _ := s.mcuSize(p.component)
		for i := range down {
			if p.plane != nil {
				p.transform(p.blockRow(i), row*down+i)
			}
			clear(p.blockRow(i))
		}
	}
}
