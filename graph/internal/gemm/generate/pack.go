//go:build generator

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rowsAhead is how far packing prefetches. Rows are often a page apart, which the processor won't cross by itself.
const rowsAhead = 4

// pack emits the copy of a block's rows into whole panels. It reads in the order
// of memory, since the source is the side that is not in cache.
func (t target) pack() {
	function("pack"+t.name, "func(to *float32, toPanel int, from *float32, fromRow, depth, panels int)")
	to, toPanel, from, fromRow, depth := argument("to"), stride("toPanel"), argument("from"), stride("fromRow"), argument("depth")
	free := vectors{spec: t.register}
	carriers, width := free.take(panelVectors), constant(t.panelRowSize())
	t.countDown(depth, 1, func() {
		write, read := copyOf(to), copyOf(from)
		t.countDown(argument("panels"), 1, func() {
			for line := 0; line < t.panelRowSize(); line += cacheLine {
				asm.PREFETCHT0(at(read).Idx(fromRow, rowsAhead).Offset(line))
			}
			for j, carrier := range carriers {
				asm.VMOVUPS(at(read).Offset(j*t.vectorSize()), carrier)
				asm.VMOVUPS(carrier, at(write).Offset(j*t.vectorSize()))
			}
			asm.ADDQ(width, read)
			asm.ADDQ(toPanel, write)
		})
		asm.ADDQ(width, to)
		asm.ADDQ(fromRow, from)
	})
	leave()
}

// transpose emits the transposition of 8 rows, 4 columns at a time. A register
// holds rows i and i+4 in its halves, so no shuffle has to cross between halves.
func (t target) transpose() {
	function("transpose"+t.name, "func(to *float32, toRow int, from *float32, fromRow, cols int)")
	to, toRow := argument("to"), stride("toRow")
	from := newLines(argument("from"), stride("fromRow"), 8)
	free := vectors{spec: t.register}
	rows, pairs := free.take(4), free.take(4)
	t.countDown(argument("cols"), 4, func() {
		for i, row := range rows {
			asm.VMOVUPS(from.at(i), resized(row, reg.S128))
			asm.VINSERTF128(operand.U8(1), from.at(i+4), row, row)
		}
		for i := 0; i < 4; i += 2 {
			asm.VUNPCKLPS(rows[i+1], rows[i], pairs[i])
			asm.VUNPCKHPS(rows[i+1], rows[i], pairs[i+1])
		}
		for j, column := range rows {
			if j%2 == 0 {
				asm.VUNPCKLPD(pairs[j/2+2], pairs[j/2], column)
			} else {
				asm.VUNPCKHPD(pairs[j/2+2], pairs[j/2], column)
			}
			asm.VMOVUPS(column, at(to))
			asm.ADDQ(toRow, to)
		}
		from.advance(constant(4 * floatSize))
	})
	leave()
}

// copyRows emits the copy of a block whose rows fill a vector. A row's last vector may overlap the one before.
func (t target) copyRows() {
	function("copyRows"+t.name, "func(to *float32, toRow int, from *float32, fromRow, rows, cols int)")
	to, toRow, from, fromRow, last := argument("to"), stride("toRow"), argument("from"), stride("fromRow"), stride("cols")
	asm.SUBQ(constant(t.vectorSize()), last)
	free := vectors{spec: t.register}
	carrier := free.take(1)[0]
	move := func(offset reg.Register) {
		asm.VMOVUPS(at(from).Idx(offset, 1), carrier)
		asm.VMOVUPS(carrier, at(to).Idx(offset, 1))
	}
	t.countDown(argument("rows"), 1, func() {
		offset, more := asm.GP64(), t.label("more")
		asm.XORQ(offset, offset)
		asm.Label(more)
		move(offset)
		asm.ADDQ(constant(t.vectorSize()), offset)
		asm.CMPQ(offset, last)
		asm.JL(operand.LabelRef(more))
		move(last)
		asm.ADDQ(toRow, to)
		asm.ADDQ(fromRow, from)
	})
	leave()
}
