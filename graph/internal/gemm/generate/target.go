//go:build generator

package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	floatSize    = 4
	panelVectors = 2 // the width of a panel of B
)

// program is what all routines share.
type program struct {
	laneNumbers operand.Mem // 0, 1, 2...
	labels      int
}

// target is an instruction set.
type target struct {
	*program
	name             string
	register         reg.Spec
	tileRows         int
	hasMaskRegisters bool
}

func (t target) vectorSize() int   { return int(t.register.Size()) }
func (t target) lanes() int        { return t.vectorSize() / floatSize }
func (t target) panelRowSize() int { return panelVectors * t.vectorSize() }

// vectors hands out vector registers in order. The first is kept for the mask.
type vectors struct {
	spec reg.Spec
	used reg.Index
}

func (v *vectors) take(n int) []reg.Register {
	taken := make([]reg.Register, n)
	for i := range taken {
		v.used++
		taken[i] = reg.Vector.Lookup(v.used, v.spec)
	}
	return taken
}

func (v *vectors) takeZeros(n int) []reg.Register {
	taken := v.take(n)
	for _, vector := range taken {
		asm.VXORPS(vector, vector, vector)
	}
	return taken
}

func resized(vector reg.Register, spec reg.Spec) reg.Register {
	return reg.Vector.Lookup(vector.ID().Index(), spec)
}

// setMask makes masked loads and stores touch only the first count lanes.
func (t target) setMask(count reg.Register) {
	counts := resized(reg.X0, t.register)
	asm.VMOVQ(count, reg.X0)
	asm.VPBROADCASTD(reg.X0, counts)
	if t.hasMaskRegisters {
		asm.VPCMPGTD(t.laneNumbers, counts, reg.K1)
	} else {
		asm.VPCMPGTD(t.laneNumbers, counts, reg.Y0)
	}
}

// load zeroes the lanes that are masked off.
func (t target) load(from operand.Mem, to reg.Register, masked bool) {
	switch {
	case !masked:
		asm.VMOVUPS(from, to)
	case t.hasMaskRegisters:
		asm.VMOVUPS_Z(from, reg.K1, to)
	default:
		asm.VMASKMOVPS(from, reg.Y0, to)
	}
}

func (t target) store(from reg.Register, to operand.Mem, masked bool) {
	switch {
	case !masked:
		asm.VMOVUPS(from, to)
	case t.hasMaskRegisters:
		asm.VMOVUPS(from, reg.K1, to)
	default:
		asm.VMASKMOVPS(from, reg.Y0, to)
	}
}

func function(name, signature string) {
	asm.TEXT(name, asm.NOSPLIT, signature)
	asm.Pragma("noescape")
}

func leave() {
	asm.VZEROUPPER()
	asm.RET()
}

func argument(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }

// inMemory is an argument that there is no register for.
func inMemory(name string) operand.Mem {
	resolved, err := asm.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

// stride loads an argument that counts floats, as bytes.
func stride(name string) reg.Register {
	bytes := argument(name)
	asm.SHLQ(operand.U8(2), bytes)
	return bytes
}

func copyOf(from reg.Register) reg.Register {
	to := asm.GP64()
	asm.MOVQ(from, to)
	return to
}

func at(pointer reg.Register) operand.Mem { return operand.Mem{Base: pointer} }

func constant(n int) operand.Op { return operand.U32(n) }

func (p *program) label(purpose string) string {
	p.labels++
	return fmt.Sprint(purpose, p.labels)
}

// countDown emits: for ; count >= step; count -= step { body }.
func (p *program) countDown(count reg.Register, step int, body func()) {
	loop, done := p.label("loop"), p.label("done")
	asm.SUBQ(constant(step), count)
	asm.JL(operand.LabelRef(done))
	asm.Label(loop)
	body()
	asm.SUBQ(constant(step), count)
	asm.JGE(operand.LabelRef(loop))
	asm.Label(done)
	asm.ADDQ(constant(step), count)
}

// unless emits body, and a jump over it that is taken as value compares with limit.
func (p *program) unless(value reg.Register, jump func(operand.Op), limit int, body func()) {
	skip := p.label("skip")
	asm.CMPQ(value, constant(limit))
	jump(operand.LabelRef(skip))
	body()
	asm.Label(skip)
}

// choose emits cases, of which the one that value numbers is taken.
func (p *program) choose(value reg.Register, cases ...func()) {
	done := p.label("chosen")
	for i, body := range cases[:len(cases)-1] {
		p.unless(value, asm.JNE, i, func() {
			body()
			asm.JMP(operand.LabelRef(done))
		})
	}
	cases[len(cases)-1]()
	asm.Label(done)
}

// lines addresses evenly spaced lines of memory. A pointer reaches three of them,
// since an address may add a register once or twice.
type lines struct {
	pointers []reg.Register
	stride   reg.Register
}

func newLines(first, stride reg.Register, count int) lines {
	l := lines{pointers: []reg.Register{first}, stride: stride}
	for i := 3; i < count; i += 3 {
		next := asm.GP64()
		asm.LEAQ(l.at(i-1), next)
		asm.ADDQ(stride, next)
		l.pointers = append(l.pointers, next)
	}
	return l
}

func (l lines) at(i int) operand.Mem {
	if i%3 == 0 {
		return at(l.pointers[i/3])
	}
	return at(l.pointers[i/3]).Idx(l.stride, uint8(i%3))
}

func (l lines) advance(bytes operand.Op) {
	for _, pointer := range l.pointers {
		asm.ADDQ(bytes, pointer)
	}
}
