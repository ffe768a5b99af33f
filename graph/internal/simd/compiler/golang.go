package compiler

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// golang is the backend of plain Go. A pointer is two variables, the start of its memory and
// an offset, since the collector forbids one that has moved past the end.
type golang struct{ *Func }

func newGoBackend(f *Func) backend { return golang{f} }

func (g golang) line(format string, args ...any) { g.emit(fmt.Sprintf(format, args...)) }

// name returns a register's variable, and so has it declared.
func (g golang) name(r *register) string {
	if r.class == general {
		r.goType = "int"
	}
	return fmt.Sprint("v", r.id)
}

func (g golang) start(r *register) string {
	r.isPointer = true
	return "p" + g.name(r)[1:]
}

func (g golang) available(class) []int { return nil }

func (g golang) function(name string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "//go:nocheckptr\n//go:norace\nfunc %s(args *%s) {\n", name, g.argsType)
	byType, all := map[string][]string{}, []string(nil)
	for _, r := range g.registers {
		if r.goType != "" {
			byType[r.goType], all = append(byType[r.goType], g.name(r)), append(all, g.name(r))
		}
		if r.goType != "" && r.isPointer {
			byType["unsafe.Pointer"], all = append(byType["unsafe.Pointer"], g.start(r)), append(all, g.start(r))
		}
	}
	for _, t := range []string{"unsafe.Pointer", "int", "bool", "int8", "int16", "int32", "int64", "float32", "float64"} {
		if len(byType[t]) > 0 {
			fmt.Fprintf(&out, "var %s %s\n", strings.Join(byType[t], ", "), t)
		}
	}
	fmt.Fprintf(&out, "%s = %s\n", strings.Join(slices.Repeat([]string{"_"}, len(all)), ", "), strings.Join(all, ", "))
	if g.stack.goType != "" {
		fmt.Fprintf(&out, "var frame [%d]uint64\n%s = unsafe.Pointer(&frame)\n", g.frame/8, g.start(g.stack))
	}
	for _, in := range g.code {
		fmt.Fprintln(&out, in.text)
	}
	return out.String() + "}\n\n"
}

func (g golang) enter() *register {
	args := g.newRegister(general)
	g.line("%s = unsafe.Pointer(args)", g.start(args))
	return args
}

func (g golang) leave() {}

func (g golang) move(to, from *register) {
	if from.isPointer {
		g.line("%s = %s", g.start(to), g.start(from))
	}
	g.line("%s = %s", g.name(to), g.name(from))
}

func (g golang) spill(*register, Mem, bool) {}

func (g golang) offset(at Mem) string {
	text := g.name(at.base)
	if at.index != nil {
		text += fmt.Sprintf("+%s*%d", g.name(at.index), at.scale)
	}
	for _, f := range at.fields {
		text += fmt.Sprintf("+int(unsafe.Offsetof(%s{}.%s))", f.structType, f.name)
	}
	if at.offset != 0 {
		text += fmt.Sprintf("%+d", at.offset)
	}
	return text
}

func (g golang) memory(t any, at Mem) string {
	return fmt.Sprintf("*(*%v)(unsafe.Add(%s, %s))", t, g.start(at.base), g.offset(at))
}

func (g golang) scalar(y any) string {
	switch y := y.(type) {
	case *register:
		return g.name(y)
	case Mem:
		return g.memory("int", y)
	case SizeOf:
		return fmt.Sprintf("int(unsafe.Sizeof(%s{}))", y)
	}
	return fmt.Sprint(y)
}

var goOperators = map[opcode]string{
	opAdd: "+", opSub: "-", opMul: "*", opDiv: "/", opAnd: "&", opOr: "|", opXor: "^", opAndNot: "&^", opShiftLeft: "<<", opShiftRightSigned: ">>",
	opEqual: "==", opNotEqual: "!=", opGreater: ">", opGreaterEqual: ">=", opLess: "<", opLessEqual: "<=",
}

func (g golang) integer(op opcode, to *register, y any) {
	if at, ok := y.(Mem); ok && op == opSet && to.isPointer {
		g.line("%s, %s = %s, 0", g.start(to), g.name(to), g.memory("unsafe.Pointer", at))
	} else {
		g.line("%s %s= %s", g.name(to), goOperators[op], g.scalar(y))
	}
}

func (g golang) loadInteger(to *register, memory tensor.DType, at Mem) {
	g.line("%s = int(%s)", g.name(to), g.memory(memory, at))
}

func (g golang) storeInteger(at Mem, from *register) {
	g.line("%s = %s", g.memory("int", at), g.name(from))
}

func (g golang) address(to *register, at Mem) {
	g.line("%s, %s = %s, %s", g.start(to), g.name(to), g.start(at.base), g.offset(at))
}

func (g golang) branch(c Condition, label string) {
	g.line("if %s %s %s { goto %s }", g.name(c.x), goOperators[c.op], g.scalar(c.y), label)
}

func (g golang) jump(label string)                 { g.line("goto %s", label) }
func (g golang) prefetch(Mem, int)                 {}
func (g golang) flushSubnormals() (restore func()) { return func() {} }

// produce assigns an expression to a new variable.
func (g golang) produce(t tensor.DType, format string, args ...any) *register {
	to := g.newRegister(vector)
	to.goType = t.String()
	g.line("%s = %s", g.name(to), fmt.Sprintf(format, args...))
	return to
}

func (g golang) text(t tensor.DType, v value) string {
	f := math.Float64frombits(v.bits)
	if t == tensor.Float32 {
		f = float64(math.Float32frombits(uint32(v.bits)))
	}
	switch shift := 64 - 8*t.Size(); {
	case v.register != nil:
		return g.name(v.register)
	case !isFloat(t):
		return fmt.Sprintf("%v(%d)", t, int64(v.bits)<<shift>>shift)
	case v.bits == 0 || math.Abs(f) >= 0x1p-126 && !math.IsInf(f, 0):
		return fmt.Sprintf("%v(%v)", t, f)
	}
	return fmt.Sprintf("math.Float%dfrombits(%#x)", 8*t.Size(), v.bits)
}

func (g golang) fresh(t tensor.DType, v value) *register { return g.produce(t, "%s", g.text(t, v)) }

func (g golang) reinterpret(from, to tensor.DType, v value) value {
	switch {
	case v.isConstant() || from == to:
		return v
	case isFloat(from):
		return value{register: g.produce(to, "%v(math.Float%dbits(%s))", to, 8*to.Size(), g.name(v.register))}
	}
	return value{register: g.produce(to, "math.Float%dfrombits(uint%[1]d(%s))", 8*to.Size(), g.name(v.register))}
}

var goFunctions = map[opcode]string{opSqrt: "Sqrt", opRound: "RoundToEven", opFloor: "Floor", opCeil: "Ceil", opTrunc: "Trunc"}

func (g golang) compute(op opcode, t tensor.DType, v ...value) *register {
	if op == opSelect {
		to := g.fresh(t, v[2])
		g.line("if %s { %s = %s }", g.name(v[0].register), g.name(to), g.text(t, v[1]))
		return to
	}
	if op == opAtMost || op == opAtLeast {
		return nil
	}
	if isFloat(t) && opAnd <= op && op <= opAndNot {
		bits := integerOf(t.Size())
		return g.reinterpret(bits, t, value{register: g.compute(op, bits, g.reinterpret(t, bits, v[0]), g.reinterpret(t, bits, v[1]))}).register
	}
	// The first operand is a variable, or Go would compute with constants by rules of their own.
	a, b := g.name(g.inRegister(t, v[0])), g.text(t, v[min(1, len(v)-1)])
	switch {
	case t == tensor.Bool:
		return g.produce(t, map[opcode]string{opAnd: "%s && %s", opOr: "%s || %s", opXor: "%s != %s", opAndNot: "%s && !%s", opNot: "!%[1]s"}[op], a, b)
	case opEqual <= op && op <= opLessEqual:
		return g.produce(tensor.Bool, "%s %s %s", a, goOperators[op], b)
	case op == opMul: // The conversion keeps Go from fusing it with a sum.
		return g.produce(t, "%v(%s * %s)", t, a, b)
	case goOperators[op] != "":
		return g.produce(t, "%s %s %s", a, goOperators[op], b)
	case goFunctions[op] != "":
		return g.produce(t, "%v(math.%s(float64(%s)))", t, goFunctions[op], a)
	case op == opToInt:
		return g.produce(integerOf(t.Size()), "%v(%s)", integerOf(t.Size()), a)
	case op == opToFloat:
		return g.produce(floatOf(t.Size()), "%v(%s)", floatOf(t.Size()), a)
	case op == opMin || op == opMax:
		return g.produce(t, "%s(%s, %s)", map[opcode]string{opMin: "min", opMax: "max"}[op], a, b)
	case op == opShiftRight:
		return g.produce(t, "%v(u%[1]v(%s) >> %s)", t, a, b)
	case op == opMulHalves:
		return g.produce(t, "(%s & math.MaxUint32) * (%s & math.MaxUint32)", a, b)
	case op == opMulHigh:
		return g.produce(t, "int16(int32(%s) * int32(%s) >> 16)", a, b)
	case op == opAddProduct:
		return g.produce(t, "%s*%s + %s", a, b, g.text(t, v[2]))
	case op == opSubProduct:
		a = "-" + a
	case op != opMulAdd:
		return nil
	}
	if t == tensor.Float64 {
		return g.produce(t, "math.FMA(%s, %s, %s)", a, b, g.text(t, v[2]))
	}
	return g.produce(t, "float32(float64(%s)*float64(%s) + float64(%s))", a, b, g.text(t, v[2]))
}

func (g golang) load(memory, t tensor.DType, at Mem, _ part) value {
	if memory == tensor.Float16 {
		return value{register: g.produce(t, "(%s).Float32()", g.memory("tensor.F16", at))}
	}
	return value{register: g.produce(t, "%v(%s)", t, g.memory(memory, at))}
}

func (g golang) store(memory, t tensor.DType, at Mem, _ part, v value) {
	if from := g.name(g.inRegister(t, v)); memory == tensor.Float16 {
		g.line("%s = tensor.ToF16(%s)", g.memory("tensor.F16", at), from)
	} else {
		g.line("%s = %v(%s)", g.memory(memory, at), memory, from)
	}
}

func (g golang) element(t tensor.DType, at Mem, _ bool) value { return g.load(t, t, at, part{}) }

func (g golang) repeatInteger(t tensor.DType, n *register) *register {
	return g.produce(t, "%v(%s)", t, g.name(n))
}

func (g golang) loadQuads(t tensor.DType, at []Mem) *register {
	return g.load(t, t, at[0], part{}).register
}

func (g golang) storeQuads(t tensor.DType, at []Mem, from *register) {
	g.store(t, t, at[0], part{}, value{register: from})
}

func (g golang) exchange(r *register, _ int) *register { return r }

func (g golang) anyOf(to, lanes *register) {
	g.line("if %s = 0; %s { %[1]s = 1 }", g.name(to), g.name(lanes))
}
