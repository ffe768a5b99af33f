package compiler

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// x86 is the backend of AVX2 and AVX-512. This file has what doesn't involve vectors.
type x86 struct {
	*Func
	has512 bool
	free   [3][]int
}

// x86Dispatch relies on AVX2's number being even and AVX-512's odd.
const x86Dispatch = `	MOVQ path+0(FP), AX
	MOVQ routine+8(FP), BX
	MOVQ args+16(FP), DI
	ANDQ $1, AX
	LEAQ (AX)(BX*2), AX
	LEAQ %s<>(SB), BX
	MOVQ (BX)(AX*8), AX
	JMP  AX

`

var x86Names = []string{"DI", "SI", "AX", "BX", "CX", "DX", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15", "SP"}

func newX86Backend(f *Func) backend {
	f.stack.number = len(x86Names) - 1
	x := x86{Func: f, has512: f.Path == simd.AVX512}
	x.free = [...][]int{general: numbers(0, f.stack.number), vector: numbers(0, f.vectorSize/2), mask: numbers(1, 8)}
	return x
}

func (x x86) available(c class) []int { return x.free[c] }

func (x x86) function(name string) string {
	x.checkFrame(name)
	var out strings.Builder
	fmt.Fprintf(&out, "\nTEXT %s<>(SB), NOSPLIT, $%d\n", name, x.frame)
	for _, in := range x.code {
		if in.label == "" {
			out.WriteByte('\t')
		}
		fmt.Fprintln(&out, in.fill(func(r *register) any {
			if r.class == general {
				return x86Names[r.number]
			}
			return r.number
		}))
	}
	return out.String()
}

func (x x86) enter() *register {
	args := x.newRegister(general)
	x.emit("MOVQ", literal("DI"), written("%v", args))
	return args
}

func (x x86) leave() {
	x.emit("VZEROUPPER")
	x.emit("RET").stops = true
}

// moving returns the instruction that moves a whole register, and the format of its name.
func (x x86) moving(r *register) (mnemonic, name string) {
	switch r.class {
	case general:
		return "MOVQ", "%v"
	case mask:
		return "KMOVW", "K%v"
	}
	return "VMOVUPS", x.whole()
}

func (x x86) move(to, from *register) {
	mnemonic, name := x.moving(to)
	x.emit(mnemonic, read(name, from), written(name, to)).isMove = true
}

func (x x86) spill(r *register, slot Mem, isStore bool) {
	if mnemonic, name := x.moving(r); isStore {
		x.emit(mnemonic, read(name, r), x.memory(slot))
	} else {
		x.emit(mnemonic, x.memory(slot), written(name, r))
	}
}

func (x x86) memory(at Mem) operand {
	if at.base == nil {
		return literal("constants<>+%d(SB)", at.offset)
	}
	o := read(strings.TrimPrefix(at.displacement(), "0")+"(%v)", at.base)
	if at.index != nil {
		index := read(fmt.Sprintf("(%%v*%d)", at.scale), at.index)
		o.text, o.uses = o.text+index.text, append(o.uses, index.uses...)
	}
	return o
}

func (x x86) scalar(y any) operand {
	switch y := y.(type) {
	case *register:
		return read("%v", y)
	case Mem:
		return x.memory(y)
	case SizeOf:
		return literal("$%s__size", y)
	}
	return literal("$%d", y)
}

func (x x86) integer(op opcode, to *register, y any) {
	switch n, _ := y.(int); {
	case op == opSet:
		x.emit("MOVQ", x.scalar(y), written("%v", to))
	case op == opMul && n == 1:
	case op == opMul && bits.OnesCount(uint(n)) == 1:
		x.emit("SHLQ", x.scalar(bits.TrailingZeros(uint(n))), updated("%v", to))
	default:
		x.emit(map[opcode]string{opAdd: "ADDQ", opSub: "SUBQ", opMul: "IMULQ", opAnd: "ANDQ"}[op], x.scalar(y), updated("%v", to))
	}
}

func (x x86) loadInteger(to *register, memory tensor.DType, at Mem) {
	mnemonic := "MOVQ"
	if memory.Size() < 8 {
		mnemonic = "MOV" + map[int]string{1: "B", 2: "W", 4: "L"}[memory.Size()] + "Q" + extension(memory)
	}
	x.emit(mnemonic, x.memory(at), written("%v", to))
}

func extension(memory tensor.DType) string {
	if isSigned(memory) {
		return "SX"
	}
	return "ZX"
}

func (x x86) storeInteger(at Mem, from *register) { x.emit("MOVQ", read("%v", from), x.memory(at)) }

func (x x86) address(to *register, at Mem) { x.emit("LEAQ", x.memory(at), written("%v", to)) }

var conditionCodes = map[opcode]string{opEqual: "EQ", opNotEqual: "NE", opLess: "LT", opLessEqual: "LE", opGreater: "GT", opGreaterEqual: "GE"}

func (x x86) branch(c Condition, label string) {
	if !x.followsSubtraction(c, "SUBQ") {
		x.emit("CMPQ", read("%v", c.x), x.scalar(c.y))
	}
	x.emit("J" + conditionCodes[c.op] + " " + label).jump = label
}

func (x x86) jump(label string) {
	in := x.emit("JMP " + label)
	in.jump, in.stops = label, true
}

func (x x86) prefetch(at Mem, level int) { x.emit(fmt.Sprint("PREFETCHT", level-1), x.memory(at)) }

func (x x86) flushSubnormals() (restore func()) {
	const flushBits = 0x8040 // of MXCSR
	saved := x.Local(8)
	unlessFlushing := func(body func()) { x.If(x.IntAt(tensor.Uint32, saved).And(flushBits).Less(flushBits), body) } // A change is slow.
	x.emit("STMXCSR", x.memory(saved))
	unlessFlushing(func() {
		wanted := x.memory(saved.Offset(4))
		x.emit("STMXCSR", wanted)
		x.emit("ORL", x.scalar(flushBits), wanted)
		x.emit("LDMXCSR", wanted)
	})
	return func() { unlessFlushing(func() { x.emit("LDMXCSR", x.memory(saved)) }) }
}
