//go:build generator

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These must agree with stencil.go in package gemm.
const (
	stencilRows                  = 6
	tapInput, tapWeight, tapSize = 0, 8, 16
)

// stencil is the registers that last for a whole call.
type stencil struct{ in, inRow, weights, reduction reg.Register }

// stencil emits the reduction of some shifted copies of a matrix.
func (t target) stencil() {
	function("stencil"+t.name, "func("+sweepArguments+", in *float32, inRow int, weights *float32, taps *byte, tapCount, reduction int)")
	s := stencil{argument("in"), stride("inRow"), argument("weights"), argument("reduction")}
	tiles := t.newSweep()
	tiles.compute = func(t tile) { // The reductions are in the order of their numbers.
		t.choose(s.reduction, func() { s.weighColumns(t) }, func() { s.weighTaps(t) }, func() { s.keepLargest(t) })
	}
	tiles.advance = func(panels int) {
		asm.ADDQ(constant(panels*panelVectors*t.vectorSize()), s.in)
		asm.ADDQ(constant(panels*panelVectors*t.vectorSize()), s.weights)
	}
	tiles.upTo(stencilRows)
}

// eachTap emits a loop over the taps, which gives body the tile's place in the input.
func (s stencil) eachTap(t tile, body func(tap, in reg.Register)) {
	tap := argument("taps")
	t.countDown(argument("tapCount"), 1, func() {
		body(tap, element(s.in, at(tap).Offset(tapInput)))
		asm.ADDQ(constant(tapSize), tap)
	})
}

// element returns the address of the float whose index is in memory.
func element(floats reg.Register, index operand.Mem) reg.Register {
	address := asm.GP64()
	asm.MOVQ(index, address)
	asm.LEAQ(at(floats).Idx(address, floatSize), address)
	return address
}

func (s stencil) weighColumns(t tile) {
	s.eachTap(t, func(tap, in reg.Register) {
		weights, rows := element(s.weights, at(tap).Offset(tapWeight)), newLines(in, s.inRow, len(t.sums))
		for j := range t.width() {
			weight := t.fromB[j%len(t.fromB)]
			t.load(at(weights).Offset(j*t.vectorSize()), weight, t.masked(j))
			for i, sums := range t.sums {
				asm.VFMADD231PS(t.operand(rows.at(i).Offset(j*t.vectorSize()), t.masked(j)), weight, sums[j])
			}
		}
	})
}

func (s stencil) weighTaps(t tile) {
	weights := argument("weights")
	s.eachTap(t, func(tap, in reg.Register) {
		asm.VBROADCASTSS(at(element(weights, at(tap).Offset(tapWeight))), t.fromB[0])
		t.eachVector(in, s.inRow, func(sum reg.Register, place operand.Mem, masked bool) {
			asm.VFMADD231PS(t.operand(place, masked), t.fromB[0], sum)
		})
	})
}

func (s stencil) keepLargest(t tile) {
	floor := argument("weights")
	t.eachSum(func(sum reg.Register) { asm.VBROADCASTSS(at(floor), sum) })
	s.eachTap(t, func(_, in reg.Register) {
		t.eachVector(in, s.inRow, func(sum reg.Register, place operand.Mem, masked bool) {
			t.load(place, t.fromA, masked)
			asm.VMAXPS(sum, t.fromA, sum) // In this order, a NaN is passed over.
		})
	})
}

// route emits the gradient of some windows' maxima, for whole vectors of columns.
// A first pass finds the tap at which each column is largest, and a second adds there.
func (t target) route() {
	function("route"+t.name, "func(to, in, gradient *float32, inRow, rows, cols int, taps *byte, tapCount int)")
	free := vectors{spec: t.register}
	v := free.take(7)
	best, bestTap, value, thisTap, chosen, share, minusOne := v[0], v[1], v[2], v[3], v[4], v[5], v[6]
	asm.VPCMPEQD(minusOne, minusOne, minusOne)
	eachTap := func(body func(index operand.Mem)) {
		tap := argument("taps")
		asm.VXORPS(thisTap, thisTap, thisTap)
		t.countDown(argument("tapCount"), 1, func() {
			body(at(tap).Offset(tapInput))
			asm.VPSUBD(minusOne, thisTap, thisTap)
			asm.ADDQ(constant(tapSize), tap)
		})
	}
	toRow, inRow, gradientRow := argument("to"), argument("in"), argument("gradient")
	t.countDown(argument("rows"), 1, func() {
		to, in, gradient := copyOf(toRow), copyOf(inRow), copyOf(gradientRow)
		t.countDown(argument("cols"), t.lanes(), func() {
			asm.VXORPS(bestTap, bestTap, bestTap)
			asm.VMOVUPS(at(element(in, at(argument("taps")).Offset(tapInput))), best)
			eachTap(func(index operand.Mem) {
				const greater = 0x1E
				asm.VMOVUPS(at(element(in, index)), value)
				asm.VCMPPS(operand.U8(greater), best, value, chosen)
				asm.VMAXPS(best, value, best)
				asm.VBLENDVPS(chosen, thisTap, bestTap, bestTap)
			})
			asm.VMOVUPS(at(gradient), share)
			eachTap(func(index operand.Mem) {
				sum := at(element(to, index))
				asm.VPCMPEQD(thisTap, bestTap, chosen)
				asm.VANDPS(share, chosen, value)
				asm.VADDPS(sum, value, value)
				asm.VMOVUPS(value, sum)
			})
			for _, pointer := range []reg.Register{to, in, gradient} {
				asm.ADDQ(constant(t.vectorSize()), pointer)
			}
		})
		asm.ADDQ(stride("inRow"), toRow)
		asm.ADDQ(stride("inRow"), inRow)
		asm.ADDQ(stride("cols"), gradientRow)
	})
	leave()
}
