//go:build generator

package main

import (
	"fmt"
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type generator struct {
	constants map[uint32]value
	labels    int
	absent    string // the routines' stand-ins, for builds that have no assembly
}

func (g *generator) begin(name, signature string) {
	asm.TEXT(name+"AVX2", asm.NOSPLIT, "func"+signature)
	asm.Pragma("noescape")
	g.labels = 0
	g.absent += fmt.Sprintf("\nfunc %sAVX2%s { panic(\"no assembly\") }\n", name, signature)
}

func end() {
	asm.VZEROUPPER()
	asm.RET()
}

func (g *generator) label(name string) operand.LabelRef {
	g.labels++
	return operand.LabelRef(fmt.Sprint(name, g.labels))
}

func base(slice string) reg.Register   { return asm.Load(asm.Param(slice).Base(), asm.GP64()) }
func length(slice string) reg.Register { return asm.Load(asm.Param(slice).Len(), asm.GP64()) }

// turn is the elements that one turn of a loop works on: some vectors, or a single element.
type turn struct {
	index    reg.Register
	elements int
}

// loops covers n elements with a loop for each size of turn, from the largest down to 1.
func (g *generator) loops(n reg.Register, sizes []int, body func(turn)) {
	index, next := asm.GP64(), asm.GP64()
	asm.XORQ(index, index)
	for _, size := range sizes {
		again, test := g.label("again"), g.label("test")
		asm.JMP(test)
		asm.Label(string(again))
		body(turn{index, size})
		asm.MOVQ(next, index)
		asm.Label(string(test))
		asm.LEAQ(operand.Mem{Base: index, Disp: size}, next)
		asm.CMPQ(next, n)
		asm.JLE(again)
	}
}

func (t turn) address(array reg.Register, offset, size int) operand.Mem {
	return operand.Mem{Base: array, Index: t.index, Scale: uint8(size), Disp: offset * size}
}

// load puts a single element in every lane, so that it meets the instructions that a vector would.
func (t turn) load(array reg.Register) (v value) {
	if t.elements == 1 {
		return emit(asm.VBROADCASTSS, value{t.address(array, 0, floatSize)})
	}
	for offset := 0; offset < t.elements; offset += lanes {
		v = append(v, t.address(array, offset, floatSize))
	}
	return emit(asm.VMOVUPS, v)
}

func (t turn) store(array reg.Register, v value) {
	if t.elements == 1 {
		asm.VMOVSS(low(v[0]), t.address(array, 0, floatSize))
		return
	}
	for i, vector := range v {
		asm.VMOVUPS(vector, t.address(array, i*lanes, floatSize))
	}
}

func low(vector operand.Op) reg.Register { return vector.(reg.VecVirtual).AsX() }

// unary works on as many vectors at a time as the formula leaves registers for.
func (g *generator) unary(name string, vectors int, formula func(x value) value) {
	g.begin(name, "(y, x []float32)")
	y, x := base("y"), base("x")
	g.loops(length("x"), []int{vectors * lanes, lanes, 1}, func(t turn) { t.store(y, formula(t.load(x))) })
	end()
}

func (g *generator) binary(name string, formula func(x, y value) value) {
	g.begin(name, "(z, x, y []float32)")
	z, x, y, n := base("z"), base("x"), base("y"), length("z")
	finish := func(operands func(turn) (a, b value)) {
		g.loops(n, []int{2 * lanes, lanes, 1}, func(t turn) { t.store(z, formula(operands(t))) })
		end()
	}
	asm.CMPQ(length("x"), n)
	asm.JLT(operand.LabelRef("singleX"))
	asm.CMPQ(length("y"), n)
	asm.JLT(operand.LabelRef("singleY"))
	finish(func(t turn) (a, b value) { return t.load(x), t.load(y) })

	asm.Label("singleX")
	single := emit(asm.VBROADCASTSS, value{operand.Mem{Base: x}})
	finish(func(t turn) (a, b value) { return single, t.load(y) })

	asm.Label("singleY")
	single = emit(asm.VBROADCASTSS, value{operand.Mem{Base: y}})
	finish(func(t turn) (a, b value) { return t.load(x), single })
}

const doubleSize, doubleLanes = 8, 4

// widen loads float32s as float64s. A single element has zeros in the other lanes.
func (t turn) widen(array reg.Register) (v value) {
	if t.elements == 1 {
		element := asm.XMM()
		asm.VMOVSS(t.address(array, 0, floatSize), element)
		return emit(asm.VCVTPS2PD, value{element})
	}
	for offset := 0; offset < t.elements; offset += doubleLanes {
		v = append(v, t.address(array, offset, floatSize))
	}
	return emit(asm.VCVTPS2PD, v)
}

// reduce folds x into four vectors, those into one, and its upper half into its lower, which it returns.
func (g *generator) reduce(identity value, sizes []int, load func(turn, reg.Register) value, combine instruction) reg.Register {
	x, totals := base("x"), emit(asm.VMOVUPS, value{identity[0], identity[0], identity[0], identity[0]})
	g.loops(length("x"), sizes, func(t turn) {
		for i, vector := range load(t, x) {
			combine(totals[i], vector, totals[i])
		}
	})
	totals = emit(combine, totals[:2], totals[2:])
	total, half := emit(combine, totals[:1], totals[1:])[0], asm.XMM()
	asm.VEXTRACTF128(operand.U8(1), total, half)
	combine(low(total), half, half)
	return half
}

func (g *generator) sum() {
	g.begin("sum", "(x []float32) float64")
	total := g.reduce(g.number(0), []int{4 * doubleLanes, doubleLanes, 1}, turn.widen, asm.VADDPD)
	asm.VHADDPD(total, total, total)
	asm.VZEROUPPER()
	asm.Store(total, asm.ReturnIndex(0))
	asm.RET()
}

func (g *generator) largest() {
	g.begin("largest", "(x []float32) float32")
	best, other := g.reduce(g.number(float32(math.Inf(-1))), []int{4 * lanes, lanes, 1}, turn.load, asm.VMAXPS), asm.XMM()
	for _, swap := range []operand.U8{0b01_00_11_10, 0b10_11_00_01} {
		asm.VPERMILPS(swap, best, other)
		asm.VMAXPS(other, best, best)
	}
	asm.VZEROUPPER()
	asm.Store(best, asm.ReturnIndex(0))
	asm.RET()
}

func (g *generator) accumulate() {
	g.begin("accumulate", "(totals []float64, x []float32)")
	totals, x := base("totals"), base("x")
	g.loops(length("totals"), []int{4 * doubleLanes, doubleLanes, 1}, func(t turn) {
		for i, vector := range t.widen(x) {
			total := t.address(totals, i*doubleLanes, doubleSize)
			if t.elements == 1 {
				asm.VADDSD(total, low(vector), low(vector))
				asm.VMOVSD(low(vector), total)
			} else {
				asm.VADDPD(total, vector, vector)
				asm.VMOVUPD(vector, total)
			}
		}
	})
	end()
}
