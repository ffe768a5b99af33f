//go:build generator

// Command generate writes package gemm's assembly. Each routine is described once,
// and emitted for every instruction set. Each has a reference in plain Go in that package.
package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	asm.ConstraintExpr("!purego")
	shared := &program{laneNumbers: asm.GLOBL("laneNumbers", asm.RODATA|asm.NOPTR)}
	for lane := range 16 {
		asm.DATA(lane*floatSize, operand.U32(lane))
	}
	// A tile's sums fill three quarters of the registers. tilings, in plan.go, must agree.
	avx2 := target{program: shared, name: "AVX2", register: reg.S256, tileRows: 6}
	avx512 := target{program: shared, name: "AVX512", register: reg.S512, tileRows: 12, hasMaskRegisters: true}
	for _, t := range []target{avx2, avx512} {
		t.strip()
		t.stencil()
		t.dots()
		t.pack()
		// These matrices must agree with winograd.go.
		t.winograd("winogradInput", [][]int{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}})
		t.winograd("winogradGradient", [][]int{{1, 0}, {1, 1}, {1, -1}, {0, -1}})
	}
	avx2.transpose()
	avx2.copyRows()
	avx2.route()
	avx2.magnitudes()
	asm.Generate()
}
