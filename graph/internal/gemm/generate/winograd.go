//go:build generator

package main

import (
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const maskSide = 4 // a pixel's bit in the mask is its row times this, plus its column

// winograd emits the application of a matrix of signs along both axes of some squares of pixels.
func (t target) winograd(name string, matrix [][]int) {
	function(name+t.name, "func(to *float32, toSquare, toPoint int, from *float32, corner, fromSquare, fromRow, squares, cols, mask int)")
	toPoint, fromRow, fromCol, mask := stride("toPoint"), stride("fromRow"), stride("cols"), argument("mask")
	free := vectors{spec: t.register}
	zero, value, point, columns := free.takeZeros(1)[0], free.take(1)[0], free.take(1)[0], free.take(len(matrix[0]))
	signed := map[int]func(...operand.Op){1: asm.VADDPS, -1: asm.VSUBPS}
	// combineRows sets columns to a sum of the rows of a whole square.
	combineRows := func(first reg.Register, signs []int) {
		line, started := copyOf(first), false
		for row, sign := range signs {
			if row > 0 {
				asm.ADDQ(fromRow, line)
			}
			if sign == 0 {
				continue
			}
			pixels := newLines(line, fromCol, len(columns))
			for col, column := range columns {
				sum := zero
				if started {
					sum = column
				}
				signed[sign](pixels.at(col), sum, column)
			}
			started = true
		}
	}
	// combinePresentRows is combineRows for any square, and any lanes.
	combinePresentRows := func(first reg.Register, signs []int, masked bool) {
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
				signed[sign](value, columns[col], columns[col])
				asm.Label(absent)
			}
			asm.ADDQ(fromRow, line)
		}
	}
	// combineColumns returns a sum of the columns. None is -0, so one that is added needs no zero to start from.
	combineColumns := func(signs []int) reg.Register {
		first := slices.Index(signs, 1)
		sum := zero
		if first >= 0 {
			sum = columns[first]
		}
		for col, sign := range signs {
			if sign != 0 && col != first {
				signed[sign](columns[col], sum, point)
				sum = point
			}
		}
		return sum
	}
	vector := func(to, from reg.Register, whole, masked bool) {
		place := copyOf(to)
		for _, down := range matrix {
			if whole {
				combineRows(from, down)
			} else {
				combinePresentRows(from, down, masked)
			}
			for _, across := range matrix {
				t.store(combineColumns(across), at(place), masked)
				asm.ADDQ(toPoint, place)
			}
		}
	}
	wholeMask := 0
	for row := range columns {
		wholeMask |= (1<<len(columns) - 1) << (row * maskSide)
	}
	toSquare, fromSquare := argument("to"), argument("from")
	asm.ADDQ(stride("corner"), fromSquare)
	t.countDown(argument("squares"), 1, func() {
		to, from, cols := copyOf(toSquare), copyOf(fromSquare), argument("cols")
		vectors := func(whole bool) {
			t.countDown(cols, t.lanes(), func() {
				vector(to, from, whole, false)
				asm.ADDQ(constant(t.vectorSize()), to)
				asm.ADDQ(constant(t.vectorSize()), from)
			})
		}
		t.unless(mask, asm.JNE, wholeMask, func() { vectors(true) })
		vectors(false)
		t.unless(cols, asm.JE, 0, func() {
			t.setMask(cols)
			vector(to, from, false, true)
		})
		asm.ADDQ(stride("toSquare"), toSquare)
		asm.ADDQ(stride("fromSquare"), fromSquare)
	})
	leave()
}
