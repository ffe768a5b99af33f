//go:build generator

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// dots emits the product of a matrix's rows and a vector. A row is summed in the
// same order alone or in a group, so the bits don't depend on how rows are shared out.
func (t target) dots() {
	function("dots"+t.name, "func(y, x, matrix *float32, stride, rows, depth int)")
	y, matrix, rowSize, rows := argument("y"), argument("matrix"), stride("stride"), argument("rows")
	for _, group := range []int{busySums, 1} {
		t.countDown(rows, group, func() {
			free := vectors{spec: t.register}
			fromX, fromRow, sums := free.take(1)[0], free.take(1)[0], free.takeZeros(group)
			x, row, depth := argument("x"), newLines(copyOf(matrix), rowSize, group), argument("depth")
			step := func(masked bool) {
				t.load(at(x), fromX, masked)
				for i, sum := range sums {
					t.load(row.at(i), fromRow, masked)
					asm.VFMADD231PS(fromRow, fromX, sum)
				}
			}
			t.countDown(depth, t.lanes(), func() {
				step(false)
				asm.ADDQ(constant(t.vectorSize()), x)
				row.advance(constant(t.vectorSize()))
			})
			t.unless(depth, asm.JE, 0, func() {
				t.setMask(depth)
				step(true)
			})
			for i, sum := range sums {
				t.addLanes(sum, fromRow, at(y).Offset(i*floatSize))
			}
			asm.ADDQ(constant(group*floatSize), y)
			asm.LEAQ(at(matrix).Idx(rowSize, uint8(group)), matrix)
		})
	}
	leave()
}

// addLanes adds all the lanes of sum to one float in memory.
func (t target) addLanes(sum, spare reg.Register, to operand.Mem) {
	if t.register == reg.S512 {
		asm.VEXTRACTF64X4(operand.U8(1), sum, resized(spare, reg.S256))
		sum, spare = resized(sum, reg.S256), resized(spare, reg.S256)
		asm.VADDPS(spare, sum, sum)
	}
	asm.VEXTRACTF128(operand.U8(1), sum, resized(spare, reg.S128))
	sum, spare = resized(sum, reg.S128), resized(spare, reg.S128)
	asm.VADDPS(spare, sum, sum)
	asm.VMOVHLPS(sum, sum, spare)
	asm.VADDPS(spare, sum, sum)
	asm.VMOVSHDUP(sum, spare)
	asm.VADDSS(spare, sum, sum)
	asm.VADDSS(to, sum, sum)
	asm.VMOVSS(sum, to)
}
