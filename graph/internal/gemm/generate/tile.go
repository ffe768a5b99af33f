//go:build generator

package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// busySums is how many independent sums keep the multipliers busy: two start
// in each cycle, and take four.
const busySums = 8

// sweep is a routine that covers a few rows of C with tiles, from left to right.
type sweep struct {
	target
	c, cols reg.Register // what is left

	compute func(t tile)
	advance func(panels int) // moves the operands to the right
	leave   func()
}

func (t target) newSweep() sweep {
	return sweep{target: t, c: argument("c"), cols: argument("cols"), leave: leave}
}

// upTo emits a version for each number of rows.
func (s sweep) upTo(most int) {
	rows := argument("rows")
	for height := most; height > 1; height-- {
		s.unless(rows, asm.JNE, height, func() { s.cover(height) })
	}
	s.cover(1)
}

func (s sweep) cover(rows int) {
	wholePanels := func(panels int) {
		s.countDown(s.cols, panels*panelVectors*s.lanes(), func() {
			s.tile(rows, panels*panelVectors, false)
			asm.ADDQ(constant(panels*panelVectors*s.vectorSize()), s.c)
			s.advance(panels)
		})
	}
	if panels := busySums / (rows * panelVectors); panels > 1 {
		wholePanels(panels)
	}
	wholePanels(1)
	for width := panelVectors; width > 0; width-- {
		whole := (width - 1) * s.lanes()
		s.unless(s.cols, asm.JLE, whole, func() {
			asm.SUBQ(constant(whole), s.cols)
			s.setMask(s.cols)
			s.tile(rows, width, true)
			s.leave()
		})
	}
	s.leave()
}

// tile is a piece of C that stays in registers while its sums are made.
type tile struct {
	sweep
	ragged bool // its last vector is masked
	sums   [][]reg.Register
	fromA  reg.Register
	fromB  []reg.Register
}

func (s sweep) tile(rows, width int, ragged bool) {
	asm.Commentf("A tile of %d by %d.", rows, width*s.lanes())
	free := vectors{spec: s.register}
	t := tile{sweep: s, ragged: ragged, fromA: free.take(1)[0], fromB: free.take(min(width, 2*panelVectors))}
	for range rows {
		t.sums = append(t.sums, free.takeZeros(width))
	}
	s.compute(t)
	t.epilogue()
	t.eachVector(copyOf(t.c), stride("cRow"), func(sum reg.Register, c operand.Mem, masked bool) { t.store(sum, c, masked) })
}

func (t tile) width() int { return len(t.sums[0]) }

func (t tile) masked(vector int) bool { return t.ragged && vector == t.width()-1 }

func (t tile) eachSum(visit func(sum reg.Register)) {
	for _, sums := range t.sums {
		for _, sum := range sums {
			visit(sum)
		}
	}
}

// eachVector visits each sum with its place in a matrix. It moves the pointer.
func (t tile) eachVector(pointer, rowSize reg.Register, visit func(sum reg.Register, place operand.Mem, masked bool)) {
	for i, sums := range t.sums {
		if i > 0 {
			asm.ADDQ(rowSize, pointer)
		}
		for j, sum := range sums {
			visit(sum, at(pointer).Offset(j*t.vectorSize()), t.masked(j))
		}
	}
}

// operand returns a vector in memory as an instruction can take it. It may use fromA.
func (t tile) operand(place operand.Mem, masked bool) operand.Op {
	if !masked {
		return place
	}
	t.load(place, t.fromA, true)
	return t.fromA
}

// combine applies an instruction to the sums and a matrix. It moves the pointer.
func (t tile) combine(instruction func(...operand.Op), pointer, rowSize reg.Register) {
	t.eachVector(pointer, rowSize, func(sum reg.Register, place operand.Mem, masked bool) {
		instruction(t.operand(place, masked), sum, sum)
	})
}

// The layout of a Step. It must agree with epilogue.go, as must the order of the actions below.
const stepAction, stepData, stepWhole, stepLimit, stepSize = 0, 8, 32, 36, 40

// epilogue emits a loop over the steps. Each is applied to the whole tile, so choosing it costs little.
func (t tile) epilogue() {
	step := argument("steps")
	t.countDown(argument("stepCount"), 1, func() {
		action := asm.GP64()
		asm.MOVQ(at(step).Offset(stepAction), action)
		t.choose(action,
			func() { t.combineStep(asm.VADDPS, step) },
			func() { t.combineStep(asm.VMULPS, step) },
			func() {
				asm.VXORPS(t.fromA, t.fromA, t.fromA)
				t.eachSum(func(sum reg.Register) {
					asm.VMAXPS(sum, t.fromA, sum) // With the sum in this place, a NaN comes through.
					asm.VADDPS(sum, t.fromA, sum) // So does -0, which this makes 0.
				})
			},
			func() {
				asm.VBROADCASTSS(at(step).Offset(stepLimit), t.fromA)
				t.eachSum(func(sum reg.Register) { asm.VMINPS(sum, t.fromA, sum) })
			})
		asm.ADDQ(constant(stepSize), step)
	})
}

// combineStep applies an instruction to the sums and a step's operand.
func (t tile) combineStep(instruction func(...operand.Op), step reg.Register) {
	data, whole := copyOf(t.c), asm.GP64()
	asm.SUBQ(inMemory("c"), data)
	asm.ADDQ(at(step).Offset(stepData), data)
	asm.MOVBQZX(at(step).Offset(stepWhole), whole)
	t.choose(whole, func() {
		col := argument("col")
		for j := range t.width() {
			t.load(at(data).Idx(col, floatSize).Offset(j*t.vectorSize()), t.fromA, t.masked(j))
			for _, sums := range t.sums {
				instruction(t.fromA, sums[j], sums[j])
			}
		}
	}, func() {
		asm.ADDQ(stride("offset"), data)
		t.combine(instruction, data, stride("cRow"))
	})
}
