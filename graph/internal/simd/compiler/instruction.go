package compiler

import (
	"fmt"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// class is a kind of register.
type class int

const (
	general class = iota
	vector
	mask // AVX-512's
)

// register is a variable. Allocation gives it the number of a real one.
type register struct {
	id        int
	class     class
	goType    string
	number    int
	isFixed   bool // its number is reserved
	isReload  bool // it holds a spilled variable for one instruction, so spilling it would gain nothing
	isPointer bool
	isShort   bool // a mask of 8 lanes, whose other bits must stay clear
}

// use is one mention of a register.
type use struct {
	*register
	reads, writes bool
	shift         int // of its number, in an instruction word
}

// operand is part of an instruction's text, with a %v for each register.
type operand struct {
	text string
	uses []use
}

func read(text string, r *register) operand { return operand{text, []use{{register: r, reads: true}}} }
func written(text string, r *register) operand {
	return operand{text, []use{{register: r, writes: true}}}
}
func updated(text string, r *register) operand {
	return operand{text, []use{{register: r, reads: true, writes: true}}}
}

func literal(format string, args ...any) operand { return operand{text: fmt.Sprintf(format, args...)} }

// instruction is a line of output.
type instruction struct {
	operand
	word   uint32 // its encoding without the registers, if Go's assembler lacks it
	label  string // that it defines
	jump   string // the label that it may go to
	stops  bool   // the next instruction is not run after it
	isMove bool   // between its two registers
	depth  int    // in loops
}

// emit appends an instruction, and returns it for its details to be set.
func (f *Func) emit(mnemonic string, operands ...operand) *instruction {
	in := instruction{depth: f.depth}
	texts := make([]string, len(operands))
	for i, o := range operands {
		texts[i], in.uses = o.text, append(in.uses, o.uses...)
	}
	in.text = strings.TrimSpace(mnemonic + " " + strings.Join(texts, ", "))
	f.code = append(f.code, in)
	return &f.code[len(f.code)-1]
}

// fill returns the instruction's text with its registers' names.
func (in *instruction) fill(name func(*register) any) string {
	names := make([]any, len(in.uses))
	for i, u := range in.uses {
		names[i] = name(u.register)
	}
	return fmt.Sprintf(in.text, names...)
}

// opcode is an operation that some backend has an instruction for.
type opcode int

const (
	opSet opcode = iota
	opAdd
	opSub
	opMul
	opDiv
	opSqrt
	opScale
	opMulAdd     // a×b + c
	opAddProduct // the same, where c is a running sum
	opSubProduct // c - a×b
	opMulHalves  // of the low halves of 64-bit lanes, unsigned
	opMin
	opMax
	opAtMost
	opAtLeast
	opRound
	opFloor
	opCeil
	opTrunc
	opToInt
	opToFloat
	opAnd
	opOr
	opXor
	opAndNot // a &^ b
	opNot
	opShiftLeft
	opShiftRight
	opShiftRightSigned
	opEqual
	opNotEqual
	opGreater
	opGreaterEqual
	opLess
	opLessEqual
	opUnordered
	opSelect
	opZipLow
	opZipHigh
	opShuffle
	opMulHigh
	opDotPairs
	opPack
	opPermute
)

// value is one vector: a register, memory that has not been read yet, or a constant.
type value struct {
	*register
	at        *Mem
	isElement bool // only its first lane is there, and stands for all
	bits      uint64
}

func (v value) isConstant() bool { return v.register == nil && v.at == nil }

// part is the lanes that a load or a store touches. The zero value is all.
type part struct {
	mask   *register
	isOnly bool // the first
}

// backend emits one target's instructions. A DType is a lane's type, unless it is said to be memory's. Bool is a mask.
type backend interface {
	// available returns the numbers of the registers that variables may have.
	available(class) []int
	function(name string) string
	enter() (args *register)
	leave()

	move(to, from *register)
	spill(r *register, slot Mem, isStore bool)
	integer(op opcode, to *register, x any) // x is an int, a size, a *register or a Mem
	loadInteger(to *register, memory tensor.DType, at Mem)
	storeInteger(at Mem, from *register)
	address(to *register, at Mem)
	branch(c Condition, label string)
	jump(label string)
	prefetch(at Mem, level int)
	flushSubnormals() (restore func())

	// fresh returns a register that has a value, and that the caller may overwrite.
	fresh(t tensor.DType, v value) *register
	// compute returns nil, and emits nothing, if the target lacks the operation.
	compute(op opcode, t tensor.DType, operands ...value) *register
	reinterpret(from, to tensor.DType, v value) value
	load(memory, t tensor.DType, at Mem, p part) value
	store(memory, t tensor.DType, at Mem, p part, v value)
	element(t tensor.DType, at Mem, isFactor bool) value
	repeatInteger(t tensor.DType, x *register) *register
	loadQuads(t tensor.DType, at []Mem) *register
	storeQuads(t tensor.DType, at []Mem, from *register)
	// exchange moves each lane to a place that is so many bytes away.
	exchange(r *register, bytes int) *register
	anyOf(to, lanes *register)
}
