package main

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/tensor"
)

func (g generator) arithmetic() {
	g.method("Add", slices.Concat(numbers, halves, sizes[:2]), vec.Add)
	g.method("Sub", slices.Concat(numbers, halves, sizes[:2]), vec.Sub)
	g.method("Mul", slices.Concat(numbers, halves), vec.Mul)
	g.method("Div", slices.Concat(floats, halves), vec.Div)
	g.method("Minimum", numbers, vec.Min)
	g.method("Maximum", numbers, vec.Max)
	g.method("AtMost", numbers, vec.AtMost)
	g.method("AtLeast", numbers, vec.AtLeast)
	g.binary("SquaredDifference", numbers, func(x, y vec) vec { return square(x.Sub(y)) })
	g.binary("DivNoNan", floats, func(x, y vec) vec { return y.NotEqual(0).Select(x.Div(y), 0) })
	g.binary("MulNoNan", floats, func(x, y vec) vec { return y.NotEqual(0).Select(x.Mul(y), 0) })
	g.binary("Xdivy", floats, func(x, y vec) vec { return x.Equal(0).Select(x, x.Div(y)) })
	g.binary("Xmuly", floats, func(x, y vec) vec { return x.Equal(0).Select(x, x.Mul(y)) })
	g.binary("Mod", floats, mod, declining)
	g.binary("FloorMod", floats, func(x, y vec) vec { return floored(mod(x, y), y) }, declining)
	g.unary("Neg", numbers, vec.Neg)
	g.unary("Abs", numbers, vec.Abs)
	g.unary("Square", numbers, square)
	g.unary("Sign", floats, func(x vec) vec { return x.Equal(0).Select(x.Like(0), x.IsNaN().Select(x, x.SignBit().Or(1))) })
	g.unary("Sqrt", floats, vec.Sqrt)
	g.unary("Rsqrt", floats, func(x vec) vec { return reciprocal(x.Sqrt()) })
	g.unary("Reciprocal", floats, reciprocal)
	g.unary("Floor", floats, vec.Floor)
	g.unary("Ceil", floats, vec.Ceil)
	g.unary("Round", floats, vec.Round)
	g.unary("Trunc", floats, vec.Trunc)
}

func square(x vec) vec     { return x.Mul(x) }
func reciprocal(x vec) vec { return x.Like(1).Div(x) }

// mod is exact: the quotient is right or one too large, and a fused product loses nothing.
func mod(x, y vec) vec {
	a, b := x.Abs(), y.Abs()
	quotient := a.Div(b).Trunc()
	rest := a.SubProduct(quotient, b)
	rest = rest.Less(0).Select(rest.Add(b), rest)
	isNormal := b.Greater(2 * x.Rounder() * minNormal(x)) // A smaller divisor can leave a subnormal remainder.
	return declineUnless(quotient.Less(x.Rounder()/2).And(isNormal), rest.Or(x.SignBit()))
}

// floored turns the remainder of a division that rounds toward zero into that of one that rounds down.
func floored(rest, divisor vec) vec {
	return rest.Xor(divisor.SignBit()).Less(0).Select(rest.Add(divisor), rest)
}

func (g generator) integers() {
	g.unary("Sign", integers, func(x vec) vec { return x.AtMost(1).AtLeast(-1) })
	g.unary("Invert", integers, func(x vec) vec { return x.Xor(-1) })
	g.binary("UnsignedPow", integers, unsignedPow)
	g.method("BitwiseAnd", integers, vec.And)
	g.method("BitwiseOr", integers, vec.Or)
	g.method("BitwiseXor", integers, vec.Xor)
	// As in TensorFlow, a shift is by at least 0 and by less than the width.
	count := func(y vec) vec { return y.AtLeast(0).AtMost(8*y.Type().Size() - 1) }
	g.binary("LeftShift", integers, func(x, y vec) vec { return x.ShiftLeft(count(y)) })
	g.binary("RightShift", integers, func(x, y vec) vec { return x.ShiftRightSigned(count(y)) })

	// A quotient of int32s is never so near a whole number that rounding it to a float64 would cross that.
	for _, division := range []struct {
		quotient, rest string
		round          func(vec) vec
	}{{"Div", "Mod", vec.Trunc}, {"FloorDiv", "FloorMod", vec.Floor}} {
		divide := func(x, y vec) vec { return declineUnless(y.NotEqual(0), division.round(x.Div(y))) }
		g.binary(division.quotient, integers[:1], func(x, y vec) vec { return divide(x.ToFloat(), y.ToFloat()) }, inDoubles, declining)
		g.binary(division.rest, integers[:1], func(x, y vec) vec {
			x, y = x.ToFloat(), y.ToFloat()
			return x.SubProduct(divide(x, y), y)
		}, inDoubles, declining)
	}
}

// unsignedPow squares and multiplies until no exponent has a bit left.
func unsignedPow(x, y vec) vec {
	f, vectors := x.Func(), max(x.Len(), y.Len())
	result, base, exponent, more := x.Like(1).Variable(vectors), x.Variable(vectors), y.Variable(vectors), f.Int(1)
	f.While(more.Equal(0).Not(), func() {
		result.Set(result.Mul(exponent.And(1).NotEqual(0).Select(base, 1)))
		base.Set(square(base))
		exponent.Set(exponent.ShiftRight(1))
		more.Set(exponent.NotEqual(0).Any())
	})
	return result
}

func (g generator) logic() {
	g.method("Equal", numbers, vec.Equal, toBool)
	g.method("NotEqual", numbers, vec.NotEqual, toBool)
	g.method("Greater", numbers, vec.Greater, toBool)
	g.method("GreaterEqual", numbers, vec.GreaterEqual, toBool)
	g.unary("IsNan", floats, vec.IsNaN, toBool)
	g.unary("IsInf", floats, func(x vec) vec { return x.Abs().Equal(math.Inf(1)) }, toBool)
	g.unary("IsFinite", floats, isFinite, toBool)
	g.method("LogicalAnd", bools, vec.And)
	g.method("LogicalOr", bools, vec.Or)
	g.unary("LogicalNot", bools, vec.Not)
	g.unary("Copy", sizes, func(x vec) vec { return x }, repeating)
	g.each("Select", 3, sizes, func(x []vec) vec { return x[0].Select(x[1], x[2]) }, []option{func(fn *function) { fn.in[0] = tensor.Bool }})
}

func isFinite(x vec) vec { return x.Abs().Less(math.Inf(1)) }

// complexParts take the bits of a complex64 apart, and put them together.
func (g generator) complexParts() {
	to := func(out tensor.DType) option { return func(fn *function) { fn.out = out } }
	g.unary("HighHalf", integers[1:], func(x vec) vec { return x.ShiftRight(32) }, to(tensor.Int32))
	g.binary("JoinHalves", []tensor.DType{tensor.Uint32}, func(low, high vec) vec { return low.Or(high.ShiftLeft(32)) }, to(tensor.Int64))
}

// casts are those of which the others can be made. Loads and stores do most of the work.
func (g generator) casts() {
	cast := func(from []tensor.DType, to tensor.DType, formula func(vec) vec, options ...option) {
		g.unary("Cast", from, formula, append(options, func(fn *function) { fn.out = to })...)
	}
	same := func(x vec) vec { return x }
	int32s, int64s := integers[:1], integers[1:]
	cast([]tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int64}, tensor.Int32, same)
	cast([]tensor.DType{tensor.Int32, tensor.Uint32}, tensor.Int64, same)
	cast(int32s, tensor.Int8, same)
	cast(int32s, tensor.Int16, same)
	cast(slices.Concat(halves, doubles), tensor.Float32, same)
	for _, to := range slices.Concat(halves, doubles) {
		cast(singles, to, same)
	}
	cast([]tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int32}, tensor.Float32, vec.ToFloat)
	cast(integers, tensor.Float64, vec.ToFloat)
	cast(int64s, tensor.Float32, func(x vec) vec { // Beyond a float64's integers it would round twice.
		x = x.ToFloat()
		return declineUnless(x.Abs().Less(0x1p53), x)
	}, declining)
	cast(singles, tensor.Int32, vec.ToInt)
	cast(doubles, tensor.Int32, func(x vec) vec { return x.Abs().Less(0x1p31).Select(x.ToInt(), math.MinInt32) })
	cast(floats, tensor.Int64, vec.ToInt)
	cast(numbers, tensor.Bool, func(x vec) vec { return x.NotEqual(0) })
}
