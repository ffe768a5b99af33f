//go:build generator

// Command generate writes the AVX2 loops of the commonest optimizers. Each does
// the operations of its formula in formulas.go in the same order, for the same bits.
package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const lanes = 8

func main() {
	asm.ConstraintExpr("!purego")

	begin("descendAVX2", "w, gradient *float32, n int, rate float32")
	w, gradient, rate := array("w"), array("gradient"), scalar("rate")
	loop(func(l line) { l.store(w, sub(l.load(w), mul(l.load(gradient), rate))) })

	begin("momentumAVX2", "w, velocity, gradient *float32, n int, rate, keep float32")
	w, gradient, rate = array("w"), array("gradient"), scalar("rate")
	velocity, keep := array("velocity"), scalar("keep")
	loop(func(l line) {
		v := l.store(velocity, add(mul(l.load(velocity), keep), l.load(gradient)))
		l.store(w, sub(l.load(w), mul(v, rate)))
	})

	begin("adamAVX2", "w, means, squares, gradient *float32, n int, rate, fresh1, fresh2, epsilon float32")
	w, gradient, rate = array("w"), array("gradient"), scalar("rate")
	means, squares, fresh1, fresh2, epsilon := array("means"), array("squares"), scalar("fresh1"), scalar("fresh2"), scalar("epsilon")
	loop(func(l line) {
		g, m, v := l.load(gradient), l.load(means), l.load(squares)
		m = l.store(means, add(m, mul(sub(g, m), fresh1)))
		v = l.store(squares, add(v, mul(sub(mul(g, g), v), fresh2)))
		l.store(w, sub(l.load(w), div(mul(m, rate), add(sqrt(v), epsilon))))
	})

	asm.Generate()
}

func begin(name, parameters string) {
	asm.TEXT(name, asm.NOSPLIT, "func("+parameters+")")
	asm.Pragma("noescape")
}

func array(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }

func scalar(name string) reg.Register {
	all := asm.YMM()
	asm.VBROADCASTSS(asm.Load(asm.Param(name), asm.XMM()), all)
	return all
}

// line is the elements of each array that one turn of a loop works on.
type line struct{ index reg.Register }

// loop ends a routine with a loop over n elements, a positive multiple of lanes.
func loop(body func(line)) {
	n, index := asm.Load(asm.Param("n"), asm.GP64()), asm.GP64()
	asm.XORQ(index, index)
	asm.Label("next")
	body(line{index})
	asm.ADDQ(operand.U8(lanes), index)
	asm.CMPQ(index, n)
	asm.JLT(operand.LabelRef("next"))
	asm.VZEROUPPER()
	asm.RET()
}

func (l line) in(array reg.Register) operand.Mem {
	return operand.Mem{Base: array, Index: l.index, Scale: 4}
}

func (l line) load(array reg.Register) reg.Register { return result(asm.VMOVUPS, l.in(array)) }

func (l line) store(array, value reg.Register) reg.Register {
	asm.VMOVUPS(value, l.in(array))
	return value
}

func add(a, b reg.Register) reg.Register { return result(asm.VADDPS, b, a) }
func sub(a, b reg.Register) reg.Register { return result(asm.VSUBPS, b, a) }
func mul(a, b reg.Register) reg.Register { return result(asm.VMULPS, b, a) }
func div(a, b reg.Register) reg.Register { return result(asm.VDIVPS, b, a) }
func sqrt(a reg.Register) reg.Register   { return result(asm.VSQRTPS, a) }

func result(instruction func(...operand.Op), operands ...operand.Op) reg.Register {
	to := asm.YMM()
	instruction(append(operands, to)...)
	return to
}
