package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const maskSide = 4 // a pixel's bit in the mask is its row times this, plus its column

// lift emits the application of a matrix of signs along both axes of some squares of pixels.
func (t target) lift(name string, matrix [][]int) {
	function(name+t.name, "func(to *float32, toSquare, toPoint int, from *float32, corner, fromSquare, fromRow, squares, cols, mask int)")
	toPoint, fromRow, fromCol, mask := stride("toPoint"), stride("fromRow"), stride("cols"), argument("mask")
	free := vectors{spec: t.register}
	value, point, columns := free.take(1)[0], free.take(1)[0], free.take(len(matrix[0]))
	include := func(sum, term reg.Register, sign int) {
		map[int]func(...operand.Op){1: asm.VADDPS, -1: asm.VSUBPS}[sign](term, sum, sum)
	}
	// combineRows sets columns to a sum of the square's rows.
	combineRows := func(first reg.Register, signs []int, masked bool) {
		for _, column := range columns {
			asm.VXORPS(column, column, column)
		}
		line := copyOf(first)
		for row, sign := range signs {
			for col := 0; sign != 0 && col < len(columns); col++ {
				absent := t.label("absent")
				asm.TESTQ(constant(1<<(row*maskSide+col)), mask)
				asm.JE(operand.LabelRef(absent))
				t.load(newLines(line, fromCol, col+1).at(col), value, masked)
				include(columns[col], value, sign)
				asm.Label(absent)
			}
			asm.ADDQ(fromRow, line)
		}
	}
	vector := func(to, from reg.Register, masked bool) {
		place := copyOf(to)
		for _, down := range matrix {
			combineRows(from, down, masked)
			for _, across := range matrix {
				asm.VXORPS(point, point, point)
				for col, sign := range across {
					if sign != 0 {
						include(point, columns[col], sign)
					}
				}
				t.store(point, at(place), masked)
				asm.ADDQ(toPoint, place)
			}
		}
	}
	toSquare, fromSquare := argument("to"), argument("from")
	asm.ADDQ(stride("corner"), fromSquare)
	t.countDown(argument("squares"), 1, func() {
		to, from, cols := copyOf(toSquare), copyOf(fromSquare), argument("cols")
		t.countDown(cols, t.lanes(), func() {
			vector(to, from, false)
			asm.ADDQ(constant(t.vectorSize()), to)
			asm.ADDQ(constant(t.vectorSize()), from)
		})
		t.unless(cols, asm.JE, 0, func() {
			t.setMask(cols)
			vector(to, from, true)
		})
		asm.ADDQ(stride("toSquare"), toSquare)
		asm.ADDQ(stride("fromSquare"), fromSquare)
	})
	leave()
}
