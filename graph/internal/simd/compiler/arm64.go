package compiler

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// arm is the backend of NEON. This file has what doesn't involve vectors.
type arm struct {
	*Func
	pool *register // points at the constants
	free [3][]int
}

const neonDispatch = `	MOVD routine+8(FP), R1
	MOVD args+16(FP), R0
	MOVD $%s<>(SB), R2
	MOVD (R2)(R1<<3), R2
	JMP  (R2)

`

const (
	armStack = 31
	armPool  = 26
	// armLocals is where a frame's own bytes start. The link register is below them.
	armLocals = 16
)

func newNEONBackend(f *Func) backend {
	a := arm{Func: f, pool: f.newRegister(general)}
	a.pool.isFixed, a.pool.number, f.stack.number = true, armPool, armStack
	a.free = [...][]int{general: append(numbers(0, 18), numbers(19, armPool)...), vector: numbers(0, 32), mask: nil} // Go and the system keep the rest.
	return a
}

func (a arm) available(c class) []int { return a.free[c] }

// function writes an instruction that Go's assembler lacks as a word, with its text as Arm's own assemblers take it.
func (a arm) function(name string) string {
	a.checkFrame(name)
	var out strings.Builder
	frame := 0
	if a.frame > 0 {
		frame = a.frame + armLocals
	}
	fmt.Fprintf(&out, "\nTEXT %s<>(SB), NOSPLIT, $%d\n", name, frame)
	if slices.ContainsFunc(a.code, func(in instruction) bool {
		return slices.ContainsFunc(in.uses, func(u use) bool { return u.register == a.pool })
	}) {
		fmt.Fprintf(&out, "\tMOVD $constants<>(SB), R%d\n", armPool)
	}
	for _, in := range a.code {
		text := in.fill(func(r *register) any { return r.number })
		text = strings.NewReplacer("R31", "RSP", "x31", "sp").Replace(text)
		switch word := in.word; {
		case word != 0:
			for _, u := range in.uses {
				word |= uint32(u.number) << u.shift
			}
			fmt.Fprintf(&out, "\tWORD $0x%08x // %s\n", word, text)
		case in.label != "":
			fmt.Fprintln(&out, text)
		default:
			fmt.Fprintln(&out, "\t"+text)
		}
	}
	return out.String()
}

// encode emits an instruction word. Its registers go in the fields Rd, Rn and Rm, in that order.
func (a arm) encode(word uint32, mnemonic string, operands ...operand) *instruction {
	in := a.emit(mnemonic, operands...)
	in.word = word
	for i := range in.uses {
		in.uses[i].shift = [...]int{0, 5, 16}[i]
	}
	return in
}

func (a arm) enter() *register {
	args := a.newRegister(general)
	a.emit("MOVD", literal("R0"), written("R%v", args))
	return args
}

func (a arm) leave() { a.emit("RET").stops = true }

func (a arm) move(to, from *register) {
	if to.class == general {
		a.emit("MOVD", read("R%v", from), written("R%v", to)).isMove = true
	} else {
		a.emit("VMOV", read("V%v.B16", from), written("V%v.B16", to)).isMove = true
	}
}

func (a arm) spill(r *register, slot Mem, isStore bool) {
	switch {
	case r.class == vector:
		a.transfer(r, 16, slot, isStore)
	case isStore:
		a.storeInteger(slot, r)
	default:
		a.integer(opSet, r, slot)
	}
}

// simplified returns an address as a base register and a displacement.
func (a arm) simplified(at Mem) Mem {
	switch at.base {
	case nil:
		at.base = a.pool
	case a.stack:
		at.offset += armLocals
	}
	if at.index != nil {
		sum := a.newRegister(general)
		a.emit("ADD", read(fmt.Sprintf("R%%v<<%d", bits.TrailingZeros(uint(at.scale))), at.index), read("R%v", at.base), written("R%v", sum))
		at.base, at.index = sum, nil
	}
	return at
}

func (a arm) memory(at Mem) operand {
	at = a.simplified(at)
	return read(at.displacement()+"(R%v)", at.base)
}

// scaled returns an address as an instruction word takes it: with a displacement that is fewer than limit units.
func (a arm) scaled(at Mem, unit, limit int) (base operand, units uint32) {
	if at = a.simplified(at); len(at.fields) > 0 || at.offset < 0 || at.offset%unit != 0 || at.offset/unit >= limit {
		sum := a.newRegister(general)
		a.emit("ADD", literal("$%s", at.displacement()), read("R%v", at.base), written("R%v", sum))
		at = Mem{base: sum}
	}
	if at.offset == 0 {
		return read("[x%v]", at.base), 0
	}
	return read(fmt.Sprintf("[x%%v, #%d]", at.offset), at.base), uint32(at.offset / unit)
}

func (a arm) scalar(y any, mayBeConstant bool) operand {
	switch y := y.(type) {
	case *register:
		return read("R%v", y)
	case SizeOf:
		if mayBeConstant {
			return literal("$%s__size", y)
		}
	case int:
		if mayBeConstant {
			return literal("$%d", y)
		}
	}
	return read("R%v", a.Int(y).register)
}

func (a arm) integer(op opcode, to *register, y any) {
	at, isMemory := y.(Mem)
	switch n, _ := y.(int); {
	case op == opSet && isMemory:
		a.emit("MOVD", a.memory(at), written("R%v", to))
	case op == opSet:
		a.emit("MOVD", a.scalar(y, true), written("R%v", to))
	case op == opMul && n == 1:
	case op == opMul && bits.OnesCount(uint(n)) == 1:
		a.emit("LSL", literal("$%d", bits.TrailingZeros(uint(n))), updated("R%v", to))
	default:
		a.emit(map[opcode]string{opAdd: "ADD", opSub: "SUBS", opMul: "MUL", opAnd: "AND"}[op], a.scalar(y, op != opMul), updated("R%v", to))
	}
}

func (a arm) loadInteger(to *register, memory tensor.DType, at Mem) {
	mnemonic := "MOV" + map[int]string{1: "B", 2: "H", 4: "W", 8: "D"}[memory.Size()]
	if !isSigned(memory) && memory.Size() < 8 {
		mnemonic += "U"
	}
	a.emit(mnemonic, a.memory(at), written("R%v", to))
}

func (a arm) storeInteger(at Mem, from *register) { a.emit("MOVD", read("R%v", from), a.memory(at)) }

func (a arm) address(to *register, at Mem) {
	if at = a.simplified(at); at.displacement() == "0" {
		a.move(to, at.base)
	} else {
		a.emit("ADD", literal("$%s", at.displacement()), read("R%v", at.base), written("R%v", to))
	}
}

func (a arm) branch(c Condition, label string) {
	if !a.followsSubtraction(c, "SUBS") {
		a.emit("CMP", a.scalar(c.y, true), read("R%v", c.x))
	}
	a.emit("B" + conditionCodes[c.op] + " " + label).jump = label
}

func (a arm) jump(label string) {
	in := a.emit("B " + label)
	in.jump, in.stops = label, true
}

func (a arm) prefetch(at Mem, level int) {
	base, units := a.scaled(at, 8, 1<<12)
	a.encode(0xf9800000|units<<10|uint32(level-1)<<1, fmt.Sprintf("prfm pldl%dkeep,", level), base).uses[0].shift = 5
}

func (a arm) flushSubnormals() (restore func()) { return func() {} }
