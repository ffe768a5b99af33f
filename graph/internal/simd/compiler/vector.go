package compiler

import (
	"fmt"
	"math"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Vec is some vectors whose lanes are float32, float64, int32 or int64, or else the masks that comparisons give. An operation
// is emitted for each vector in turn, so that none waits for the one before. A Vec of one vector goes with any number.
//
// An operand of its methods is another Vec of the same type, or a constant: an int, a float64, or a uint64 that gives the bits.
// Lanes of int8 can only be loaded, zipped and stored. Those of int16 also have arithmetic and shifts by constants, but no masks.
type Vec struct {
	f      *Func
	typ    tensor.DType
	values []value
}

// Constant returns a vector with a constant in every lane.
func (f *Func) Constant(t tensor.DType, constant any) Vec {
	var bits uint64
	switch c := constant.(type) {
	case uint64:
		bits = c
	case int:
		if bits = uint64(c); t == tensor.Float32 || t == tensor.Float64 {
			return f.Constant(t, float64(c))
		}
	case float64:
		if bits = math.Float64bits(c); t == tensor.Float32 {
			bits = uint64(math.Float32bits(float32(c)))
		}
	default:
		panic(fmt.Sprintf("a %T is not a constant", constant))
	}
	return Vec{f, t, []value{{bits: bits}}}
}

// Func returns the routine that x is in.
func (x Vec) Func() *Func { return x.f }

// Type returns that of the lanes, which for masks is Bool.
func (x Vec) Type() tensor.DType { return x.typ }

// Like returns an operand as a Vec of x's type.
func (x Vec) Like(operand any) Vec {
	y, ok := operand.(Vec)
	if !ok {
		return x.f.Constant(x.typ, operand)
	}
	if y.typ != x.typ {
		panic(fmt.Sprintf("an operand has lanes of %v, not %v", y.typ, x.typ))
	}
	return y
}

// Len returns the number of vectors.
func (x Vec) Len() int { return len(x.values) }

// Slice returns the vectors from first to end-1. Those of a variable are still variables.
func (x Vec) Slice(first, end int) Vec { return Vec{x.f, x.typ, x.values[first:end:end]} }

// Join returns the vectors of all the parts.
func Join(parts ...Vec) Vec {
	all := Vec{f: parts[0].f, typ: parts[0].typ}
	for _, part := range parts {
		all.values = append(all.values, all.Like(part).values...)
	}
	return all
}

func (x Vec) at(i int) value { return x.values[i%len(x.values)] }

// Variable returns so many vectors that start as x, and that [Vec.Set] can change.
func (x Vec) Variable(vectors int) Vec {
	v := Vec{f: x.f, typ: x.typ}
	for i := range vectors {
		v.values = append(v.values, value{register: x.f.backend.fresh(x.typ, x.at(i))})
	}
	return v
}

// Set changes a variable.
func (x Vec) Set(operand any) {
	y := x.Like(operand)
	for i, v := range x.values {
		from := y.at(i).register
		if from == nil {
			from = x.f.backend.fresh(x.typ, y.at(i))
		}
		x.f.backend.move(v.register, from)
	}
}

// try emits an operation on lanes of x's type, if the target has it.
func (x Vec) try(op opcode, result tensor.DType, operands ...Vec) (Vec, bool) {
	vectors := 0
	for _, operand := range operands {
		vectors = max(vectors, operand.Len())
	}
	clear(x.f.loaded)
	defer clear(x.f.loaded)
	z := Vec{f: x.f, typ: result}
	for i := range vectors {
		values := make([]value, len(operands))
		for j, operand := range operands {
			values[j] = operand.at(i)
		}
		r := x.f.backend.compute(op, x.typ, values...)
		if r == nil {
			return Vec{}, false
		}
		z.values = append(z.values, value{register: r})
	}
	x.f.operations++
	return z, true
}

// apply is try for an operation that every target has, and whose operands and result have x's type.
func (x Vec) apply(op opcode, others ...any) Vec {
	operands := []Vec{x}
	for _, other := range others {
		operands = append(operands, x.Like(other))
	}
	return must(x.try(op, x.typ, operands...))
}

func must(v Vec, ok bool) Vec {
	if !ok {
		panic("an operation doesn't exist for its operands' type")
	}
	return v
}

// inRegister returns a register that has a value, and that the caller must not overwrite.
func (f *Func) inRegister(t tensor.DType, v value) *register {
	if v.register != nil {
		return v.register
	}
	if f.loaded[v] == nil {
		f.loaded[v] = f.backend.fresh(t, v)
	}
	return f.loaded[v]
}

func (x Vec) isFloat() bool { return isFloat(x.typ) }

func isFloat(t tensor.DType) bool {
	return t == tensor.Float16 || t == tensor.BFloat16 || t == tensor.Float32 || t == tensor.Float64
}

func isSigned(t tensor.DType) bool {
	return t == tensor.Int8 || t == tensor.Int16 || t == tensor.Int32 || t == tensor.Int64
}

func integerOf(size int) tensor.DType {
	return map[int]tensor.DType{1: tensor.Int8, 2: tensor.Int16, 4: tensor.Int32, 8: tensor.Int64}[size]
}

func floatOf(size int) tensor.DType {
	return map[int]tensor.DType{4: tensor.Float32, 8: tensor.Float64}[size]
}

func (x Vec) reinterpret(t tensor.DType) Vec {
	y := Vec{f: x.f, typ: t}
	for _, v := range x.values {
		y.values = append(y.values, x.f.backend.reinterpret(x.typ, t, v))
	}
	return y
}

// Bits returns the integers that have the bits of some floats.
func (x Vec) Bits() Vec { return x.reinterpret(integerOf(x.typ.Size())) }

// AsFloat is the inverse of [Vec.Bits].
func (x Vec) AsFloat() Vec { return x.reinterpret(floatOf(x.typ.Size())) }

// Fold combines all the lanes of all the vectors, in an order that depends only on their number. Every lane has the result.
func (x Vec) Fold(combine func(a, b Vec) Vec) Vec {
	for x.Len() > 1 {
		half := x.Len() / 2
		x = Join(combine(x.Slice(0, half), x.Slice(half, 2*half)), x.Slice(2*half, x.Len()))
	}
	for bytes := x.f.vectorSize / 2; bytes >= x.typ.Size(); bytes /= 2 {
		x = combine(x, Vec{x.f, x.typ, []value{{register: x.f.backend.exchange(x.values[0].register, bytes)}}})
	}
	return x
}

// Any returns an int that is 0 only if no lane of a mask is set.
func (x Vec) Any() Int {
	for x.Len() > 1 {
		x = Join(x.Slice(0, 1).Or(x.Slice(1, 2)), x.Slice(2, x.Len()))
	}
	n := Int{x.f, x.f.newRegister(general)}
	x.f.backend.anyOf(n.register, x.values[0].register)
	return n
}

// Zip interleaves the lanes of x and y, within each 16 bytes. Low has those from the first halves.
func (x Vec) Zip(y Vec) (low, high Vec) { return x.apply(opZipLow, y), x.apply(opZipHigh, y) }

// Permute gives each lane the one of x that an index numbers. Both are int32s. An index out of range gives any value.
func (x Vec) Permute(indices Vec) Vec {
	switch x.f.Path {
	case simd.Go:
		return x
	case simd.NEON: // Its instruction numbers bytes.
		indices = indices.Mul(0x04040404).Add(0x03020100)
	}
	return x.apply(opPermute, indices)
}
