package compiler

import (
	"fmt"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// encoding is an instruction for whole vectors, without its registers and its lanes' size.
type encoding struct {
	mnemonic string
	word     uint32
}

var (
	neonFloats = map[opcode]encoding{
		opAdd: {"fadd", 0x4e20d400}, opSub: {"fsub", 0x4ea0d400}, opMul: {"fmul", 0x6e20dc00}, opDiv: {"fdiv", 0x6e20fc00}, opSqrt: {"fsqrt", 0x6ea1f800},
		opMin: {"fmin", 0x4ea0f400}, opMax: {"fmax", 0x4e20f400}, opToInt: {"fcvtzs", 0x4ea1b800},
		opRound: {"frintn", 0x4e218800}, opFloor: {"frintm", 0x4e219800}, opCeil: {"frintp", 0x4ea18800}, opTrunc: {"frintz", 0x4ea19800},
		opEqual: {"fcmeq", 0x4e20e400}, opGreater: {"fcmgt", 0x6ea0e400}, opGreaterEqual: {"fcmge", 0x6e20e400},
	}
	neonIntegers = map[opcode]encoding{
		opAdd: {"add", 0x4e208400}, opSub: {"sub", 0x6e208400}, opZipLow: {"zip1", 0x4e003800}, opZipHigh: {"zip2", 0x4e007800},
		opEqual: {"cmeq", 0x6e208c00}, opGreater: {"cmgt", 0x4e203400}, opGreaterEqual: {"cmge", 0x4e203c00},
		opShiftLeft: {"ushl", 0x6e204400}, opShiftRight: {"ushl", 0x6e204400}, opShiftRightSigned: {"sshl", 0x4e204400},
	}
	// These have no form for int64.
	neonInt32s = map[opcode]encoding{
		opMul: {"mul", 0x4e209c00}, opMin: {"smin", 0x4e206c00}, opMax: {"smax", 0x4e206400}, opAtMost: {"smin", 0x4e206c00}, opAtLeast: {"smax", 0x4e206400},
	}
	neonBitwise = map[opcode]encoding{
		opAnd: {"and", 0x4e201c00}, opOr: {"orr", 0x4ea01c00}, opXor: {"eor", 0x6e201c00}, opAndNot: {"bic", 0x4e601c00}, opNot: {"mvn", 0x6e205800},
	}
	neonShifts = map[opcode]encoding{opShiftLeft: {"shl", 0x4f005400}, opShiftRight: {"ushr", 0x6f000400}, opShiftRightSigned: {"sshr", 0x4f000400}}
)

var laneLetters = map[int]string{1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}

// arranged returns the format of the name of a register with so many bytes, in lanes of a size.
func arranged(bytes, size int) string { return fmt.Sprintf("v%%v.%d%s", bytes/size, laneLetters[size]) }

func log2(size int) uint32 { return uint32(bits.TrailingZeros(uint(size))) }

// The fields that give the size of a lane.
func integerField(size int) uint32 { return log2(size) << 22 }
func floatField(size int) uint32   { return uint32(size/8) << 22 }

// produce emits an instruction whose first operand is a new vector register.
func (a arm) produce(word uint32, mnemonic, name string, operands ...operand) *register {
	to := a.newRegister(vector)
	a.encode(word, mnemonic, append([]operand{written(name, to)}, operands...)...)
	return to
}

// lanewise emits an instruction whose operands and result all have lanes of one size.
func (a arm) lanewise(e encoding, field uint32, size int, t tensor.DType, v ...value) *register {
	operands := make([]operand, len(v))
	for i := range v {
		operands[i] = read(arranged(16, size), a.inRegister(t, v[i]))
	}
	return a.produce(e.word|field, e.mnemonic, arranged(16, size), operands...)
}

func (a arm) fresh(t tensor.DType, v value) *register {
	to := a.newRegister(vector)
	switch {
	case v.register != nil:
		a.move(to, v.register)
	case v.bits == 0:
		a.encode(0x6f00e400, "movi", written("v%v.2d", to), literal("#0"))
	default:
		a.transfer(to, 16, Mem{offset: a.constants.repeated(v.bits, t.Size())}, false)
	}
	return to
}

func (a arm) reinterpret(_, _ tensor.DType, v value) value { return v }

func (a arm) compute(op opcode, t tensor.DType, v ...value) *register {
	size := t.Size()
	// The instructions that order zeros and pass NaN on will do for a bound that is neither.
	if isFloat(t) && (op == opAtMost || op == opAtLeast) && v[1].isConstant() && v[1].bits != 0 {
		op += opMin - opAtMost
	}
	switch {
	case neonBitwise[op].word != 0:
		return a.lanewise(neonBitwise[op], 0, 1, t, v...)
	case op == opPermute:
		return a.produce(0x4e000000, "tbl", "v%v.16b", read("{v%v.16b}", a.inRegister(t, v[0])), read("v%v.16b", a.inRegister(t, v[1])))
	case op == opSelect:
		to := a.fresh(t, v[0])
		a.encode(0x6e601c00, "bsl", updated("v%v.16b", to), read("v%v.16b", a.inRegister(t, v[1])), read("v%v.16b", a.inRegister(t, v[2])))
		return to
	case opMulAdd <= op && op <= opSubProduct:
		return a.multiplyAdd(op, t, v[0], v[1], v[2])
	case op == opMulHalves:
		return a.produce(0x2ea0c000, "umull", "v%v.2d", read("v%v.2s", a.narrow(t, 8, a.inRegister(t, v[0]))), read("v%v.2s", a.narrow(t, 8, a.inRegister(t, v[1]))))
	case opShuffle <= op && op <= opPack:
		return a.withinQuad(op, a.inRegister(t, v[0]), a.inRegister(t, v[1]))
	case op == opToFloat:
		return a.lanewise(encoding{"scvtf", 0x4e21d800}, floatField(size), size, t, v...)
	case neonShifts[op].word != 0:
		return a.shift(op, t, v[0], v[1])
	case isFloat(t) && neonFloats[op].word != 0:
		return a.lanewise(neonFloats[op], floatField(size), size, t, v...)
	case (!isFloat(t) || op >= opZipLow) && neonIntegers[op].word != 0:
		return a.lanewise(neonIntegers[op], integerField(size), size, t, v...)
	case (t == tensor.Int32 || t == tensor.Int16) && neonInt32s[op].word != 0:
		return a.lanewise(neonInt32s[op], integerField(size), size, t, v...)
	}
	return nil
}

func (a arm) withinQuad(op opcode, x, y *register) *register {
	switch op {
	case opShuffle:
		return a.produce(0x4e000000, "tbl", "v%v.16b", read("{v%v.16b}", x), read("v%v.16b", y))
	case opPack:
		to := a.produce(0x0e614800, "sqxtn", "v%v.4h", read("v%v.4s", x))
		a.encode(0x4e614800, "sqxtn2", updated("v%v.8h", to), read("v%v.4s", y))
		return to
	}
	low := a.produce(0x0e60c000, "smull", "v%v.4s", read("v%v.4h", x), read("v%v.4h", y))
	high := a.produce(0x4e60c000, "smull2", "v%v.4s", read("v%v.8h", x), read("v%v.8h", y))
	if op == opMulHigh {
		return a.produce(0x4e405800, "uzp2", "v%v.8h", read("v%v.8h", low), read("v%v.8h", high))
	}
	return a.produce(0x4ea0bc00, "addp", "v%v.4s", read("v%v.4s", low), read("v%v.4s", high))
}

func (a arm) multiplyAdd(op opcode, t tensor.DType, x, y, sum value) *register {
	e, name := encoding{"fmla", 0x4e20cc00}, arranged(16, t.Size())
	factor := read(name, a.inRegister(t, y))
	switch {
	case op == opSubProduct:
		e = encoding{"fmls", 0x4ea0cc00}
	case y.isElement:
		e.word, factor.text = 0x4f801000, "v%v."+laneLetters[t.Size()]+"[0]"
	}
	first, to := read(name, a.inRegister(t, x)), a.fresh(t, sum)
	a.encode(e.word|floatField(t.Size()), e.mnemonic, updated(name, to), first, factor)
	return to
}

func (a arm) shift(op opcode, t tensor.DType, x, count value) *register {
	size, width := t.Size(), uint32(8*t.Size())
	if !count.isConstant() {
		if op != opShiftLeft { // A negative count shifts right.
			count = value{register: a.compute(opSub, t, value{}, count)}
		}
		return a.lanewise(neonIntegers[op], integerField(size), size, t, x, count)
	}
	field := 2*width - uint32(count.bits)
	if op == opShiftLeft {
		field = width + uint32(count.bits)
	}
	name := arranged(16, size)
	return a.produce(neonShifts[op].word|field<<16, neonShifts[op].mnemonic, name, read(name, a.inRegister(t, x)), literal("#%d", count.bits))
}

// transfer loads or stores the first bytes of a register.
func (a arm) transfer(r *register, bytes int, at Mem, isStore bool) {
	base, units := a.scaled(at, bytes, 1<<12)
	word, name := 0x3d000000|log2(bytes)%4<<30|uint32(bytes/16)<<23|units<<10, laneLetters[bytes]+"%v"
	if isStore {
		a.encode(word, "str", read(name, r), base)
	} else {
		a.encode(word|1<<22, "ldr", written(name, r), base)
	}
}

func (a arm) bytesOf(memory, t tensor.DType, p part) int {
	if p.isOnly {
		return memory.Size()
	}
	return a.Lanes(t.Size()) * memory.Size()
}

func (a arm) load(memory, t tensor.DType, at Mem, p part) value {
	r := a.newRegister(vector)
	a.transfer(r, a.bytesOf(memory, t, p), at, false)
	for size := memory.Size(); size < t.Size(); size *= 2 {
		e := encoding{"uxtl", 0x2f00a400 | uint32(8*size)<<16}
		switch {
		case isFloat(t):
			e = encoding{"fcvtl", 0x0e217800 | floatField(2*size)}
		case isSigned(memory):
			e = encoding{"sxtl", 0x0f00a400 | uint32(8*size)<<16}
		}
		r = a.produce(e.word, e.mnemonic, arranged(16, 2*size), read(arranged(8, size), r))
	}
	return value{register: r}
}

func (a arm) store(memory, t tensor.DType, at Mem, p part, v value) {
	r := a.inRegister(t, v)
	for size := t.Size(); size > memory.Size(); size /= 2 {
		r = a.narrow(t, size, r)
	}
	a.transfer(r, a.bytesOf(memory, t, p), at, true)
}

// narrow halves the size of the lanes.
func (a arm) narrow(t tensor.DType, size int, r *register) *register {
	e := encoding{"xtn", 0x0e212800 | integerField(size/2)}
	if isFloat(t) {
		e = encoding{"fcvtn", 0x0e216800 | floatField(size)}
	}
	return a.produce(e.word, e.mnemonic, arranged(8, size/2), read(arranged(16, size), r))
}

func (a arm) element(t tensor.DType, at Mem, isFactor bool) value {
	if isFactor { // A multiplication can take one lane, and on some cores a load that broadcasts takes a multiplier's turn.
		v := a.load(t, t, at, part{isOnly: true})
		v.isElement = true
		return v
	}
	base, _ := a.scaled(at, 1, 1)
	to := a.newRegister(vector)
	a.encode(0x4d40c000|log2(t.Size())<<10, "ld1r", written("{"+arranged(16, t.Size())+"}", to), base)
	return value{register: to}
}

func (a arm) repeatInteger(t tensor.DType, n *register) *register {
	return a.produce(0x4e000c00|uint32(t.Size())<<16, "dup", arranged(16, t.Size()), read(map[bool]string{false: "w%v", true: "x%v"}[t.Size() == 8], n))
}

func (a arm) loadQuads(t tensor.DType, at []Mem) *register {
	return a.load(t, t, at[0], part{}).register
}

func (a arm) storeQuads(_ tensor.DType, at []Mem, from *register) { a.transfer(from, 16, at[0], true) }

func (a arm) exchange(r *register, bytes int) *register {
	return a.produce(0x6e000000|uint32(bytes)<<11, "ext", "v%v.16b", read("v%v.16b", r), read("v%v.16b", r), literal("#%d", bytes))
}

func (a arm) anyOf(to, lanes *register) {
	greatest := a.produce(0x6eb0a800, "umaxv", "s%v", read("v%v.4s", lanes))
	a.encode(0x1e260000, "fmov", written("w%v", to), read("s%v", greatest))
}
