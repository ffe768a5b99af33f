//go:build generator

package main

import (
	"fmt"
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const (
	lanes     = 8
	floatSize = 4
)

// value is a quantity in a formula. It has a register for each of the vectors that a turn of the
// loop works on, so that their instructions alternate and none waits for the one before.
// A value with one entry serves them all.
type value []operand.Op

func (v value) at(i int) operand.Op { return v[i%len(v)] }

func immediate(n uint8) value { return value{operand.U8(n)} }

func (g *generator) number(f float32) value { return g.bits(math.Float32bits(f)) }

// bits returns a constant that has this pattern in every lane.
func (g *generator) bits(pattern uint32) value {
	if g.constants[pattern] == nil {
		g.constants[pattern] = value{asm.GLOBL(fmt.Sprintf("all%08x", pattern), asm.RODATA|asm.NOPTR)}
		for pair := range lanes / 2 {
			asm.DATA(pair*2*floatSize, operand.U64(uint64(pattern)<<32|uint64(pattern)))
		}
	}
	return g.constants[pattern]
}

type instruction = func(...operand.Op)

// emit takes operands in the order of Intel's manual, which is that of a formula.
func emit[F instruction | func(a, b, c, d operand.Op)](f F, operands ...value) value {
	if len(operands) > 1 && operand.IsMem(operands[0][0]) {
		operands[0] = emit(asm.VMOVUPS, operands[0])
	}
	result := make(value, widest(operands...))
	for i := range result {
		result[i] = asm.YMM()
		ops := []operand.Op{result[i]}
		for _, v := range operands {
			ops = append([]operand.Op{v.at(i)}, ops...)
		}
		switch f := any(f).(type) {
		case instruction:
			f(ops...)
		case func(a, b, c, d operand.Op):
			f(ops[0], ops[1], ops[2], ops[3])
		}
	}
	return result
}

func widest(values ...value) (width int) {
	for _, v := range values {
		width = max(width, len(v))
	}
	return width
}

func add(a, b value) value { return emit(asm.VADDPS, a, b) }
func sub(a, b value) value { return emit(asm.VSUBPS, a, b) }
func mul(a, b value) value { return emit(asm.VMULPS, a, b) }
func div(a, b value) value { return emit(asm.VDIVPS, a, b) }
func and(a, b value) value { return emit(asm.VANDPS, a, b) }
func or(a, b value) value  { return emit(asm.VORPS, a, b) }
func xor(a, b value) value { return emit(asm.VXORPS, a, b) }
func square(a value) value { return mul(a, a) }
func sqrt(a value) value   { return emit(asm.VSQRTPS, a) }

// lesser and greater give b if either is NaN, or both are zeros.
func lesser(a, b value) value  { return emit(asm.VMINPS, a, b) }
func greater(a, b value) value { return emit(asm.VMAXPS, a, b) }

// The predicates of compare.
const (
	unordered = 0x03
	above     = 0x1e
)

func compare(predicate uint8, a, b value) value { return emit(asm.VCMPPS, a, b, immediate(predicate)) }

// mulAdd returns a × b + c, rounded once. B can't be a constant.
func mulAdd(a, b, c value) value {
	result := make(value, widest(a, b, c))
	for i := range result {
		result[i] = asm.YMM()
		asm.VMOVUPS(a.at(i), result[i])
		asm.VFMADD213PS(c.at(i), b.at(i), result[i])
	}
	return result
}
