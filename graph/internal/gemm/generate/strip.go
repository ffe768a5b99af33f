package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	unroll = 4
	// busySums is how many independent sums keep the multipliers busy: two start
	// in each cycle, and take four.
	busySums = 8
)

// strip is the registers that last for a whole strip.
type strip struct {
	target
	c, b, cols                 reg.Register // what is left
	aRow, aStep, bStep, bPanel reg.Register
}

// strip emits the micro-kernel, in a version for each number of rows.
func (t target) strip() {
	function("strip"+t.name, "func(c *float32, cRow int, a *float32, aRow, aStep int, b *float32, bStep, bPanel, rows, cols, depth int, add bool)")
	s := strip{
		target: t, c: argument("c"), b: argument("b"), cols: argument("cols"),
		aRow: stride("aRow"), aStep: stride("aStep"), bStep: stride("bStep"), bPanel: stride("bPanel"),
	}
	rows := argument("rows")
	for height := t.tileRows; height > 1; height-- {
		t.unless(rows, asm.JNE, height, func() { s.sweep(height) })
	}
	s.sweep(1)
}

// sweep covers the strip with tiles, from left to right, and returns.
func (s strip) sweep(rows int) {
	wholePanels := func(panels int) {
		s.countDown(s.cols, panels*panelVectors*s.lanes(), func() {
			s.tile(rows, panels*panelVectors, false)
			asm.ADDQ(constant(panels*panelVectors*s.vectorSize()), s.c)
			asm.LEAQ(at(s.b).Idx(s.bPanel, uint8(panels)), s.b)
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
			leave()
		})
	}
	leave()
}

// tile is a piece of C that stays in registers while its sums are made.
type tile struct {
	strip
	ragged bool // its last vector is masked
	sums   [][]reg.Register
	fromA  reg.Register
	fromB  []reg.Register
}

func (s strip) tile(rows, width int, ragged bool) {
	asm.Commentf("A tile of %d by %d.", rows, width*s.lanes())
	free := vectors{spec: s.register}
	t := tile{strip: s, ragged: ragged, fromA: free.take(1)[0], fromB: free.take(min(width, 2*panelVectors))}
	for range rows {
		t.sums = append(t.sums, free.takeZeros(width))
	}
	commonest := rows == s.tileRows && !ragged
	if commonest {
		t.eachRowOfC(func(_ []reg.Register, c operand.Mem) { asm.PREFETCHT0(c.Offset(width*s.vectorSize() - floatSize)) })
	}

	a := newLines(argument("a"), s.aRow, rows)
	b := newLines(copyOf(s.b), s.bPanel, width/panelVectors)
	depth := argument("depth")
	if commonest {
		s.unless(s.aStep, asm.JNE, floatSize, func() {
			s.countDown(depth, unroll, func() {
				for i := range unroll {
					t.step(a, i*floatSize, b)
				}
				a.advance(constant(unroll * floatSize))
			})
		})
	}
	s.countDown(depth, 1, func() {
		t.step(a, 0, b)
		a.advance(s.aStep)
	})
	t.finish()
}

func (t tile) masked(vector int) bool { return t.ragged && vector == len(t.sums[0])-1 }

// step adds the outer product of a column of A and a row of B, and moves to B's next row.
func (t tile) step(a lines, aOffset int, b lines) {
	row := make([]operand.Op, len(t.sums[0]))
	for j := range row {
		from := b.at(j / panelVectors).Offset(j % panelVectors * t.vectorSize())
		if row[j] = from; len(t.sums) > 1 || t.masked(j) { // What is used once needs no register.
			t.load(from, t.fromB[j], t.masked(j))
			row[j] = t.fromB[j]
		}
	}
	for i, sums := range t.sums {
		asm.VBROADCASTSS(a.at(i).Offset(aOffset), t.fromA)
		for j, sum := range sums {
			asm.VFMADD231PS(row[j], t.fromA, sum)
		}
	}
	b.advance(t.bStep)
}

// finish stores the sums, after adding what C holds if that was asked.
func (t tile) finish() {
	add := asm.GP64()
	asm.Load(asm.Param("add"), add)
	t.unless(add, asm.JE, 0, func() {
		t.eachRowOfC(func(sums []reg.Register, c operand.Mem) {
			for j, sum := range sums {
				var old operand.Op = c.Offset(j * t.vectorSize())
				if t.masked(j) {
					t.load(c.Offset(j*t.vectorSize()), t.fromA, true)
					old = t.fromA
				}
				asm.VADDPS(old, sum, sum)
			}
		})
	})
	t.eachRowOfC(func(sums []reg.Register, c operand.Mem) {
		for j, sum := range sums {
			t.store(sum, c.Offset(j*t.vectorSize()), t.masked(j))
		}
	})
}

func (t tile) eachRowOfC(visit func(sums []reg.Register, c operand.Mem)) {
	c, cRow := copyOf(t.c), argument("cRow")
	for i, sums := range t.sums {
		if i > 0 {
			asm.LEAQ(at(c).Idx(cRow, floatSize), c)
		}
		visit(sums, at(c))
	}
}
