package compiler

import "fmt"

// Condition compares an int with another, or with a constant. It is evaluated wherever it is used.
type Condition struct {
	op opcode
	x  *register
	y  any
}

func (v Int) compare(op opcode, y any) Condition {
	if other, ok := y.(Int); ok {
		y = other.register
	}
	return Condition{op, v.register, y}
}

// Equal is ==.
func (v Int) Equal(y any) Condition { return v.compare(opEqual, y) }

// Less is <.
func (v Int) Less(y any) Condition { return v.compare(opLess, y) }

// Greater is >.
func (v Int) Greater(y any) Condition { return v.compare(opGreater, y) }

// Not returns the opposite condition.
func (c Condition) Not() Condition {
	c.op = map[opcode]opcode{
		opEqual: opNotEqual, opLess: opGreaterEqual, opGreater: opLessEqual,
		opNotEqual: opEqual, opGreaterEqual: opLess, opLessEqual: opGreater,
	}[c.op]
	return c
}

func (f *Func) newLabel() string {
	f.labels++
	return fmt.Sprint("L", f.labels)
}

func (f *Func) place(label string) { f.emit(label + ":").label = label }

// followsSubtraction reports whether the processor's flags already say how a condition stands.
func (f *Func) followsSubtraction(c Condition, mnemonic string) bool {
	last := f.code[len(f.code)-1]
	return c.y == 0 && len(last.text) > len(mnemonic) && last.text[:len(mnemonic)] == mnemonic && last.uses[len(last.uses)-1].register == c.x
}

// Block emits a body that can skip the rest of itself.
func (f *Func) Block(body func(leaveIf func(Condition))) {
	end, isUsed := f.newLabel(), false
	body(func(c Condition) {
		f.backend.branch(c, end)
		isUsed = true
	})
	if isUsed {
		f.place(end)
	}
}

// If emits a body that runs if a condition holds.
func (f *Func) If(c Condition, body func()) {
	f.Block(func(leaveIf func(Condition)) {
		leaveIf(c.Not())
		body()
	})
}

// Case is a body and the condition for it.
type Case struct {
	If   Condition
	Then func()
}

// Choose emits cases, of which the first whose condition holds is run. If none does, otherwise is.
func (f *Func) Choose(cases []Case, otherwise func()) {
	end := f.newLabel()
	for _, c := range cases {
		f.If(c.If, func() {
			c.Then()
			f.backend.jump(end)
		})
	}
	if otherwise(); len(cases) > 0 {
		f.place(end)
	}
}

// Switch emits bodies, of which the one that x numbers is run. The last is for any other number too.
func (f *Func) Switch(x Int, bodies ...func()) {
	cases := make([]Case, len(bodies)-1)
	for i := range cases {
		cases[i] = Case{x.Equal(i), bodies[i]}
	}
	f.Choose(cases, bodies[len(cases)])
}

// While emits a loop.
func (f *Func) While(c Condition, body func()) {
	f.If(c, func() {
		again := f.newLabel()
		f.place(again)
		f.depth++
		body()
		f.backend.branch(c, again)
		f.depth--
	})
}

// CountDown emits: for ; count >= step; count -= step { body }.
func (f *Func) CountDown(count Int, step int, body func()) {
	f.While(count.Sub(step).Less(0).Not(), func() {
		body()
		count.Sub(step)
	})
	count.Add(step)
}

// Repeat emits a body that is run so many times, which is an operand as for [Int].
func (f *Func) Repeat(times any, body func()) {
	left := f.Int(times)
	f.While(left.Greater(0), func() {
		body()
		left.Sub(1)
	})
}
