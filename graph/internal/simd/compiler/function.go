package compiler

import (
	"fmt"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Func is a routine that is being emitted for one target.
type Func struct {
	Target
	backend   backend
	argsType  string
	args      *register
	stack     *register
	constants *constants
	loaded    map[value]*register // the constants that the current operation has put in registers

	code       []instruction
	registers  []*register
	labels     int
	operations int // on vectors
	frame      int // bytes
	depth      int
	unroll     int
	isUnrolled bool
	lacksMask  bool // a load or a store needed a mask that the target doesn't have
}

func newFunc(target Target, argsType string, shared *constants, unroll int) *Func {
	f := &Func{Target: target, argsType: argsType, constants: shared, unroll: unroll, loaded: map[value]*register{}}
	f.stack = f.newRegister(general)
	f.stack.isFixed, f.stack.isPointer = true, true
	f.backend = target.newBackend(f)
	f.args = f.backend.enter()
	return f
}

func (f *Func) newRegister(c class) *register {
	f.registers = append(f.registers, &register{id: len(f.registers), class: c})
	return f.registers[len(f.registers)-1]
}

// Unroll returns how many vectors a loop should work on at once: as many as the routine leaves room for.
func (f *Func) Unroll() int {
	f.isUnrolled = true
	return f.unroll
}

// Mem is an address.
type Mem struct {
	base, index *register // a constant has no base
	scale       int
	offset      int
	fields      []field
}

type field struct{ structType, name string }

// Arg returns the address of a field of the routine's arguments.
func (f *Func) Arg(name string) Mem { return Mem{base: f.args}.Field(f.argsType, name) }

// Local returns the address of some new bytes on the stack.
func (f *Func) Local(bytes int) Mem {
	const alignment = 16
	f.frame += (bytes + alignment - 1) / alignment * alignment
	return Mem{base: f.stack, offset: f.frame - (bytes+alignment-1)/alignment*alignment}
}

// Field moves from a struct of the generated package to one of its fields. A slice's field gives its data pointer.
func (m Mem) Field(structType, name string) Mem {
	m.fields = append(slices.Clip(m.fields), field{structType, name})
	return m
}

// Offset adds a number of bytes.
func (m Mem) Offset(bytes int) Mem {
	m.offset += bytes
	return m
}

// Index adds an integer times 1, 2, 4 or 8.
func (m Mem) Index(index Int, scale int) Mem {
	m.index, m.scale = index.register, scale
	return m
}

// displacement returns the offset as an expression for the assembler, which has the fields from go_asm.h.
func (m Mem) displacement() string {
	if len(m.fields) == 0 {
		return fmt.Sprint(m.offset)
	}
	text := ""
	for _, f := range m.fields {
		text += f.structType + "_" + f.name + "+"
	}
	return fmt.Sprintf("(%s%d)", text, m.offset)
}

// SizeOf is the size of a struct of the generated package, as an operand of [Int]'s methods.
type SizeOf string

// Int is a variable that holds an int or a pointer. Its methods change it in place, and return it.
// Their operand is an int, a [SizeOf], another Int, or the [Mem] of an int.
type Int struct {
	f *Func
	*register
}

// Int returns a new variable, with the value of an operand. It is a pointer if that is.
func (f *Func) Int(x any) Int {
	v := Int{f, f.newRegister(general)}
	if other, ok := x.(Int); ok {
		v.isPointer = other.isPointer
	}
	return v.Set(x)
}

// IntAt returns a new variable with the value of an integer of some type in memory.
func (f *Func) IntAt(t tensor.DType, at Mem) Int {
	v := Int{f, f.newRegister(general)}
	f.backend.loadInteger(v.register, t, at)
	return v
}

// Pointer returns a new variable with the value of a pointer in memory.
func (f *Func) Pointer(at Mem) Int {
	v := Int{f, f.newRegister(general)}
	v.isPointer = true
	return v.Set(at)
}

// Address returns a new variable that points at an address.
func (f *Func) Address(at Mem) Int {
	v := Int{f, f.newRegister(general)}
	v.isPointer = true
	f.backend.address(v.register, at)
	return v
}

func (v Int) change(op opcode, x any) Int {
	if other, ok := x.(Int); ok {
		x = other.register
	}
	if from, ok := x.(*register); ok && op == opSet {
		v.f.backend.move(v.register, from)
	} else {
		v.f.backend.integer(op, v.register, x)
	}
	return v
}

// Set is =.
func (v Int) Set(x any) Int { return v.change(opSet, x) }

// Add is +=, in bytes for a pointer.
func (v Int) Add(x any) Int { return v.change(opAdd, x) }

// Sub is -=.
func (v Int) Sub(x any) Int { return v.change(opSub, x) }

// Mul is *=.
func (v Int) Mul(x any) Int { return v.change(opMul, x) }

// And is &=.
func (v Int) And(x any) Int { return v.change(opAnd, x) }

// At returns the address that a pointer has.
func (v Int) At() Mem { return Mem{base: v.register} }

// Store writes an int to memory.
func (v Int) Store(at Mem) { v.f.backend.storeInteger(at, v.register) }

// Prefetch asks for memory to be brought to the cache of level 1 or 2. Any address will do.
func (f *Func) Prefetch(at Mem, level int) { f.backend.prefetch(at, level) }

// FlushSubnormals takes subnormals for zeros on amd64, until restore. Assembly is never
// preempted, so unlike Go code it needs no locked thread for that.
func (f *Func) FlushSubnormals() (restore func()) { return f.backend.flushSubnormals() }

// Lines addresses evenly spaced lines of memory, with as few pointers as the target allows.
type Lines struct {
	pointers []Int
	stride   Int
	reach    int // lines for each pointer
}

// Lines takes over a pointer to the first of so many lines, which are stride bytes apart.
func (f *Func) Lines(first, stride Int, count int) Lines {
	l := Lines{pointers: []Int{first}, stride: stride, reach: 1}
	if f.Path >= simd.AVX2 { // An address may add a register once or twice.
		l.reach = 3
	}
	for i := l.reach; i < count; i += l.reach {
		l.pointers = append(l.pointers, f.Address(l.At(i-1)).Add(stride))
	}
	return l
}

// At returns the address of a line.
func (l Lines) At(i int) Mem {
	if at := l.pointers[i/l.reach].At(); i%l.reach == 0 {
		return at
	}
	return l.pointers[i/l.reach].At().Index(l.stride, i%l.reach)
}

// Add moves all the lines on by some bytes.
func (l Lines) Add(bytes any) {
	for _, pointer := range l.pointers {
		pointer.Add(bytes)
	}
}
