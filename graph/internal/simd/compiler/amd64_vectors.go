package compiler

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// view returns the format of the name of a vector register that holds so many bytes.
func view(bytes int) string {
	switch {
	case bytes <= 16:
		return "X%v"
	case bytes == 32:
		return "Y%v"
	}
	return "Z%v"
}

func (x x86) whole() string { return view(x.vectorSize) }

// The suffixes of instructions, by the size of a lane.
var (
	integerSuffix = map[int]string{1: "B", 2: "W", 4: "D", 8: "Q"}
	floatSuffix   = map[int]string{1: "PS", 2: "PS", 4: "PS", 8: "PD"}
	zipSuffix     = map[int]string{1: "BW", 2: "WD", 4: "DQ", 8: "QDQ"}
)

// produce emits an instruction whose last operand is a new vector register of so many bytes.
func (x x86) produce(bytes int, mnemonic string, operands ...operand) *register {
	to := x.newRegister(vector)
	x.emit(mnemonic, append(operands, written(view(bytes), to))...)
	return to
}

func (x x86) in(t tensor.DType, v value) operand { return read(x.whole(), x.inRegister(t, v)) }

// last returns the one operand of an instruction that may be in memory, and what that adds to the mnemonic.
func (x x86) last(t tensor.DType, v value) (o operand, suffix string) {
	switch {
	case v.register != nil:
		return read(x.whole(), v.register), ""
	case v.isConstant():
		v.at, v.isElement = &Mem{offset: x.constants.repeated(v.bits, t.Size())}, x.has512
	}
	if v.isElement {
		suffix = ".BCST"
	}
	return x.memory(*v.at), suffix
}

func (x x86) fresh(t tensor.DType, v value) *register {
	switch {
	case v.register != nil:
		to := x.newRegister(v.class)
		x.move(to, v.register)
		return to
	case v.isConstant() && v.bits == 0:
		to := x.newRegister(vector)
		zero := written(view(16), to)
		x.emit("VXORPS", zero, zero, zero)
		return to
	}
	from, suffix := x.last(t, v)
	if suffix != "" {
		return x.produce(x.vectorSize, "VPBROADCAST"+integerSuffix[t.Size()], from)
	}
	return x.produce(x.vectorSize, "VMOVUPS", from)
}

func (x x86) reinterpret(_, _ tensor.DType, v value) value { return v }

// The stems of the instructions that take one or two vectors and give one.
var (
	x86Floats   = map[opcode]string{opAdd: "VADD", opSub: "VSUB", opMul: "VMUL", opDiv: "VDIV", opSqrt: "VSQRT", opAtMost: "VMIN", opAtLeast: "VMAX"}
	x86Bitwise  = map[opcode]string{opAnd: "AND", opOr: "OR", opXor: "XOR", opAndNot: "ANDN"}
	x86Shifts   = map[opcode]string{opShiftLeft: "VPSLL", opShiftRight: "VPSRL", opShiftRightSigned: "VPSRA"}
	x86Integers = map[opcode]string{opAdd: "VPADD", opSub: "VPSUB", opMul: "VPMULL", opMin: "VPMINS", opMax: "VPMAXS", opAtMost: "VPMINS", opAtLeast: "VPMAXS"}
	x86Fixed    = map[opcode]string{opShuffle: "VPSHUFB", opMulHigh: "VPMULHW", opDotPairs: "VPMADDWD", opPack: "VPACKSSDW"}
)

// mnemonic returns "" for an operation that is not a single instruction of that kind.
func (x x86) mnemonic(op opcode, t tensor.DType) string {
	size := t.Size()
	switch {
	case x86Bitwise[op] != "":
		return "V" + x86Bitwise[op] + floatSuffix[size]
	case op == opZipLow:
		return "VPUNPCKL" + zipSuffix[size]
	case op == opZipHigh:
		return "VPUNPCKH" + zipSuffix[size]
	case x86Fixed[op] != "":
		return x86Fixed[op]
	case op == opMulHalves:
		return "VPMULUDQ"
	case isFloat(t) && x86Floats[op] != "":
		return x86Floats[op] + floatSuffix[size]
	case size == 8 && !x.has512 && op != opAdd && op != opSub && op != opShiftLeft && op != opShiftRight:
		return ""
	case op == opScale && x.has512:
		return "VSCALEF" + floatSuffix[size]
	case op == opToInt:
		return map[int]string{4: "VCVTTPS2DQ", 8: "VCVTTPD2QQ"}[size]
	case op == opToFloat:
		return map[int]string{4: "VCVTDQ2PS", 8: "VCVTQQ2PD"}[size]
	case x86Shifts[op] != "":
		return x86Shifts[op] + "V" + integerSuffix[size]
	case !isFloat(t) && x86Integers[op] != "":
		return x86Integers[op] + integerSuffix[size]
	}
	return ""
}

func (x x86) compute(op opcode, t tensor.DType, v ...value) *register {
	switch {
	case t == tensor.Bool:
		return x.combineMasks(op, v)
	case opEqual <= op && op <= opUnordered:
		return x.compare(op, t, v[0], v[1])
	case opMulAdd <= op && op <= opSubProduct:
		return x.multiplyAdd(op, t, v[0], v[1], v[2])
	case opRound <= op && op <= opTrunc:
		const quietly = 8
		stem := map[bool]string{false: "VROUND", true: "VRNDSCALE"}[x.has512]
		return x.produce(x.vectorSize, stem+floatSuffix[t.Size()], literal("$%d", quietly|op-opRound), x.in(t, v[0]))
	case op == opPermute:
		return x.produce(x.vectorSize, "VPERMD", x.in(t, v[0]), x.in(t, v[1]))
	case op == opSelect && x.has512:
		a, suffix := x.last(t, v[1])
		return x.produce(x.vectorSize, "VBLENDM"+floatSuffix[t.Size()]+suffix, a, x.in(t, v[2]), read("K%v", v[0].register))
	case op == opSelect && v[2].isConstant() && v[2].bits == 0:
		return x.compute(opAnd, t, v[0], v[1])
	case op == opSelect:
		a, _ := x.last(t, v[1])
		return x.produce(x.vectorSize, "VBLENDVPS", x.in(t, v[0]), a, x.in(t, v[2]))
	}
	mnemonic := x.mnemonic(op, t)
	switch {
	case mnemonic == "":
		return nil
	case len(v) == 1:
		return x.produce(x.vectorSize, mnemonic, x.in(t, v[0]))
	case x86Shifts[op] != "" && v[1].isConstant():
		return x.produce(x.vectorSize, x86Shifts[op]+integerSuffix[t.Size()], literal("$%d", v[1].bits), x.in(t, v[0]))
	case op == opAndNot, isFloat(t) && (op == opAtMost || op == opAtLeast): // One inverts its first operand, and the others favor their second.
		v[0], v[1] = v[1], v[0]
	case t.Size() < 4 && v[1].isConstant() && x.has512: // No instruction broadcasts so narrow a lane for itself.
		v[1] = value{register: x.inRegister(t, v[1])}
	}
	second, suffix := x.last(t, v[1])
	return x.produce(x.vectorSize, mnemonic+suffix, second, x.in(t, v[0]))
}

func (x x86) combineMasks(op opcode, v []value) *register {
	if !x.has512 {
		if op == opNot {
			op, v = opXor, append(v, value{bits: 1<<64 - 1})
		}
		return x.compute(op, tensor.Int32, v...)
	}
	to := x.newRegister(mask)
	if to.isShort = v[0].isShort; op == opNot {
		x.emit(map[bool]string{false: "KNOTW", true: "KNOTB"}[to.isShort], read("K%v", v[0].register), written("K%v", to))
	} else {
		x.emit("K"+x86Bitwise[op]+"W", read("K%v", v[0].register), read("K%v", v[1].register), written("K%v", to))
	}
	return to
}

var (
	floatPredicates   = map[opcode]int{opEqual: 0x00, opNotEqual: 0x04, opGreater: 0x1e, opGreaterEqual: 0x1d, opLess: 0x11, opUnordered: 0x03}
	integerPredicates = map[opcode]int{opEqual: 0, opNotEqual: 4, opGreater: 6, opGreaterEqual: 5, opLess: 1}
)

func (x x86) compare(op opcode, t tensor.DType, a, b value) *register {
	var mnemonic string
	var operands []operand
	switch {
	case isFloat(t):
		mnemonic, operands = "VCMP"+floatSuffix[t.Size()], []operand{literal("$%d", floatPredicates[op])}
	case x.has512:
		mnemonic, operands = "VPCMP"+integerSuffix[t.Size()], []operand{literal("$%d", integerPredicates[op])}
	case op == opEqual || op == opGreater:
		mnemonic = "VPCMP" + conditionCodes[op] + integerSuffix[t.Size()]
	default:
		return nil
	}
	second, suffix := x.last(t, b)
	if operands = append(operands, second, x.in(t, a)); !x.has512 {
		return x.produce(x.vectorSize, mnemonic, operands...)
	}
	to := x.newRegister(mask)
	to.isShort = t.Size() == 8
	x.emit(mnemonic+suffix, append(operands, written("K%v", to))...)
	return to
}

// multiplyAdd picks the form that needs no extra load, and overwrites the operand that is likeliest to be spent.
func (x x86) multiplyAdd(op opcode, t tensor.DType, a, b, c value) *register {
	if a.register == nil {
		a, b = b, a
	}
	form, overwritten, second, third := "213", a, b, c
	switch {
	case op != opMulAdd || b.register == nil && c.register == nil:
		form, overwritten, second, third = "231", c, a, b
	case b.register == nil:
		form, second, third = "132", c, b
	}
	to := x.fresh(t, overwritten)
	last, suffix := x.last(t, third)
	stem := map[bool]string{false: "VFMADD", true: "VFNMADD"}[op == opSubProduct]
	x.emit(stem+form+floatSuffix[t.Size()]+suffix, last, x.in(t, second), updated(x.whole(), to))
	return to
}

func (x x86) load(memory, t tensor.DType, at Mem, p part) value {
	size, bytes := memory.Size(), x.Lanes(t.Size())*memory.Size()
	raw := value{at: &at}
	switch {
	case p.isOnly:
		raw = value{register: x.produce(16, "VPBROADCAST"+integerSuffix[size], x.memory(at))}
	case p.mask != nil && x.has512:
		raw = value{register: x.produce(bytes, fmt.Sprint("VMOVDQU", 8*size, ".Z"), x.memory(at), read("K%v", p.mask))}
	case p.mask != nil:
		x.lacksMask = x.lacksMask || size != t.Size()
		raw = value{register: x.produce(x.vectorSize, "VMASKMOVPS", x.memory(at), read(x.whole(), p.mask))}
	}
	if size == t.Size() {
		return raw
	}
	from, mnemonic := x.memory(at), "VPMOV"+extension(memory)+integerSuffix[size]+integerSuffix[t.Size()]
	if raw.register != nil {
		from = read(view(bytes), raw.register)
	}
	if isFloat(t) {
		mnemonic = map[int]string{2: "VCVTPH2PS", 4: "VCVTPS2PD"}[size]
	}
	return value{register: x.produce(x.vectorSize, mnemonic, from)}
}

func (x x86) store(memory, t tensor.DType, at Mem, p part, v value) {
	size, bytes, r := memory.Size(), x.Lanes(t.Size())*memory.Size(), x.inRegister(t, v)
	if size < t.Size() {
		r = x.narrow(memory, t, r)
	}
	if p.isOnly {
		bytes = size
	}
	from := read(view(bytes), r)
	switch {
	case p.mask != nil && x.has512:
		x.emit(fmt.Sprint("VMOVDQU", 8*size), from, read("K%v", p.mask), x.memory(at))
	case p.mask != nil:
		x.lacksMask = x.lacksMask || size != t.Size()
		x.emit("VMASKMOVPS", from, read(x.whole(), p.mask), x.memory(at))
	case bytes <= 2:
		x.emit("VPEXTR"+integerSuffix[bytes], literal("$0"), from, x.memory(at))
	case bytes <= 8:
		x.emit(map[int]string{4: "VMOVSS", 8: "VMOVSD"}[bytes], from, x.memory(at))
	default:
		x.emit("VMOVUPS", from, x.memory(at))
	}
}

// narrow packs the lanes into the first bytes of a register, as memory will have them.
func (x x86) narrow(memory, t tensor.DType, r *register) *register {
	size, bytes, from := memory.Size(), x.Lanes(t.Size())*memory.Size(), read(x.whole(), r)
	switch {
	case memory == tensor.Float16:
		return x.produce(bytes, "VCVTPS2PH", literal("$0"), from)
	case memory == tensor.Float32:
		return x.produce(bytes, map[bool]string{false: "VCVTPD2PSY", true: "VCVTPD2PS"}[x.has512], from)
	case x.has512:
		return x.produce(bytes, "VPMOV"+integerSuffix[t.Size()]+integerSuffix[size], from)
	}
	pattern := x.constants.lanes(x.vectorSize, 1, func(i int) uint64 { return uint64(i%16/size*t.Size()+i%size) % 16 })
	halves := x.produce(x.vectorSize, "VPSHUFB", x.memory(Mem{offset: pattern}), from)
	high := x.produce(16, "VEXTRACTI128", literal("$1"), read(x.whole(), halves))
	return x.produce(16, "VPUNPCKL"+zipSuffix[bytes/2], read(view(16), high), read(view(16), halves))
}

func (x x86) element(t tensor.DType, at Mem, isFactor bool) value {
	// A core that is shared with another thread can't issue all the instructions that its multipliers could
	// keep up with. A multiplication that broadcasts for itself is one, unless its address has an index.
	if isFactor && x.has512 && at.index == nil {
		return value{at: &at, isElement: true}
	}
	return value{register: x.produce(x.vectorSize, "VPBROADCAST"+integerSuffix[t.Size()], x.memory(at))}
}

func (x x86) repeatInteger(t tensor.DType, n *register) *register {
	from := read("%v", n)
	if !x.has512 {
		from = read(view(16), x.produce(16, "VMOVQ", from))
	}
	return x.produce(x.vectorSize, "VPBROADCAST"+integerSuffix[t.Size()], from)
}

func (x x86) loadQuads(_ tensor.DType, at []Mem) *register {
	r := x.produce(16, "VMOVUPS", x.memory(at[0]))
	for i, quad := range at[1:] {
		r = x.produce(x.vectorSize, map[bool]string{false: "VINSERTF128", true: "VINSERTF32X4"}[x.has512], literal("$%d", i+1), x.memory(quad), read(x.whole(), r))
	}
	return r
}

func (x x86) storeQuads(_ tensor.DType, at []Mem, from *register) {
	x.emit("VMOVUPS", read(view(16), from), x.memory(at[0]))
	for i, quad := range at[1:] {
		x.emit(map[bool]string{false: "VEXTRACTF128", true: "VEXTRACTF32X4"}[x.has512], literal("$%d", i+1), read(x.whole(), from), x.memory(quad))
	}
}

func (x x86) exchange(r *register, bytes int) *register {
	halves, neighbors, from := literal("$0x4e"), literal("$0xb1"), read(x.whole(), r)
	switch {
	case bytes == 32:
		return x.produce(x.vectorSize, "VSHUFF64X2", halves, from, from)
	case bytes == 16 && x.has512:
		return x.produce(x.vectorSize, "VSHUFF64X2", neighbors, from, from)
	case bytes == 16:
		return x.produce(x.vectorSize, "VPERM2F128", literal("$1"), from, from)
	case bytes == 8:
		return x.produce(x.vectorSize, "VPSHUFD", halves, from)
	}
	return x.produce(x.vectorSize, "VPSHUFD", neighbors, from)
}

func (x x86) anyOf(to, lanes *register) {
	if x.has512 {
		x.emit("KMOVW", read("K%v", lanes), written("%v", to))
	} else {
		x.emit("VMOVMSKPS", read(x.whole(), lanes), written("%v", to))
	}
}
