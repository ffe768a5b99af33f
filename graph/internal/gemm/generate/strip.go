//go:build generator

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	unroll     = 4
	cacheLine  = 64
	stepsAhead = 8 // so many rows of B are on their way to the L1 cache

	// sweepArguments are those that every sweep has.
	sweepArguments = "c *float32, cRow, rows, cols int, steps *byte, stepCount, offset, col int"
)

// strip is the registers that last for a whole strip.
type strip struct {
	b, ahead                   reg.Register // what is left
	aRow, aStep, bStep, bPanel reg.Register
}

// strip emits the micro-kernel.
func (t target) strip() {
	function("strip"+t.name, "func("+sweepArguments+", a *float32, aRow, aStep int, b *float32, bStep, bPanel int, ahead *float32, aheadStep, depth int, add bool)")
	restore := flushSubnormals()
	s := strip{
		b: argument("b"), ahead: argument("ahead"),
		aRow: stride("aRow"), aStep: stride("aStep"), bStep: stride("bStep"), bPanel: stride("bPanel"),
	}
	tiles := t.newSweep()
	tiles.compute = s.multiply
	tiles.leave = func() {
		restore()
		leave()
	}
	tiles.advance = func(panels int) { asm.LEAQ(at(s.b).Idx(s.bPanel, uint8(panels)), s.b) }
	tiles.upTo(t.tileRows)
}

// flushSubnormals emits the start of a routine that takes subnormals for zeros, and returns what emits its end.
// Assembly is never preempted, so unlike Go code it needs no locked thread for that.
func flushSubnormals() (restore func()) {
	const flushBits = 0x8040 // of MXCSR
	saved, wanted := asm.AllocLocal(4), asm.AllocLocal(4)
	asm.STMXCSR(saved)
	bits := asm.GP32()
	asm.MOVL(saved, bits)
	asm.ORL(operand.U32(flushBits), bits)
	asm.MOVL(bits, wanted)
	asm.LDMXCSR(wanted)
	return func() { asm.LDMXCSR(saved) }
}

func (s strip) multiply(t tile) {
	commonest := len(t.sums) == t.tileRows && !t.ragged
	if commonest {
		t.eachVector(copyOf(t.c), stride("cRow"), func(_ reg.Register, c operand.Mem, _ bool) { asm.PREFETCHT0(c.Offset(t.vectorSize() - floatSize)) })
	}
	a := newLines(argument("a"), s.aRow, len(t.sums))
	b := newLines(copyOf(s.b), s.bPanel, t.width()/panelVectors)
	depth := argument("depth")
	if commonest {
		t.unless(s.aStep, asm.JNE, floatSize, func() {
			t.unless(s.bStep, asm.JNE, t.panelRowSize(), func() { s.packedSteps(t, a, b, depth) })
			s.stridedSteps(t, a, b, depth)
		})
	}
	t.countDown(depth, 1, func() {
		s.step(t, a, 0, b, 0)
		a.advance(s.aStep)
		b.advance(s.bStep)
	})
	t.unless(argument("add"), asm.JE, 0, func() { t.combine(asm.VADDPS, copyOf(t.c), stride("cRow")) })
}

// packedSteps emits the loop for a B in panels, whose rows are a constant apart. A's rows must have no gaps.
func (s strip) packedSteps(t tile, a, b lines, depth reg.Register) {
	const steps = 2 * unroll
	t.countDown(depth, steps, func() {
		for i := range steps {
			if s.step(t, a, i*floatSize, b, i*t.panelRowSize()); i%unroll == unroll-1 {
				s.prefetch(t.panelRowSize())
			}
		}
		a.advance(constant(steps * floatSize))
		b.advance(constant(steps * t.panelRowSize()))
	})
}

// stridedSteps is packedSteps for any B.
func (s strip) stridedSteps(t tile, a, b lines, depth reg.Register) {
	t.countDown(depth, unroll, func() {
		for i := range unroll {
			s.step(t, a, i*floatSize, b, 0)
			b.advance(s.bStep)
		}
		a.advance(constant(unroll * floatSize))
		s.prefetch(t.panelRowSize())
	})
}

// prefetch brings some more of what is needed later into the L2 cache. If there is none, its step is 0 bytes.
func (s strip) prefetch(bytes int) {
	for line := 0; line < bytes; line += cacheLine {
		asm.PREFETCHT1(at(s.ahead).Offset(line))
	}
	asm.ADDQ(inMemory("aheadStep"), s.ahead)
}

// step adds the outer product of a column of A and a row of B.
func (s strip) step(t tile, a lines, aOffset int, b lines, bOffset int) {
	row := make([]operand.Op, t.width())
	for j := range row {
		from := b.at(j / panelVectors).Offset(bOffset + j%panelVectors*t.vectorSize())
		if row[j] = from; len(t.sums) > 1 || t.masked(j) { // What is used once needs no register.
			t.load(from, t.fromB[j], t.masked(j))
			row[j] = t.fromB[j]
		}
	}
	for i, sums := range t.sums {
		element := a.at(i).Offset(aOffset)
		// A core that is shared with another thread can't issue all the instructions that its multipliers could
		// keep up with. A multiplication that broadcasts for itself is one, unless its address has an index.
		if t.hasMaskRegisters && element.Index == nil && len(t.sums) > 1 && t.width() <= panelVectors {
			for j, sum := range sums {
				asm.VFMADD231PS_BCST(element, row[j], sum)
			}
			continue
		}
		asm.VBROADCASTSS(element, t.fromA)
		for j, sum := range sums {
			asm.VFMADD231PS(row[j], t.fromA, sum)
		}
	}
	if t.width() == panelVectors {
		// The processor's own prefetcher is late for a panel in the L2 cache, and gives up on rows that lie far apart.
		for line := 0; line < t.panelRowSize(); line += cacheLine {
			asm.PREFETCHT0(b.at(0).Idx(s.bStep, stepsAhead).Offset(bOffset + line))
		}
	}
}
