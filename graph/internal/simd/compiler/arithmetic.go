package compiler

import (
	"math"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// These give the same bits on every target, but for a NaN's, unless they say otherwise.
// What a target lacks is made here, of what it has.

// Add is x + y.
func (x Vec) Add(y any) Vec { return x.apply(opAdd, y) }

// Sub is x - y.
func (x Vec) Sub(y any) Vec { return x.apply(opSub, y) }

// Mul is x × y.
func (x Vec) Mul(y any) Vec {
	other := x.Like(y)
	if z, ok := x.try(opMul, x.typ, x, other); ok {
		return z
	}
	return x.ShiftRight(32).MulHalves(other).Add(other.ShiftRight(32).MulHalves(x)).ShiftLeft(32).Add(x.MulHalves(other))
}

// MulHalves multiplies the low halves of int64s, as unsigned numbers.
func (x Vec) MulHalves(y any) Vec { return x.apply(opMulHalves, y) }

// MulHigh gives the high halves of the products of int16s.
func (x Vec) MulHigh(y any) Vec { return x.apply(opMulHigh, y) }

// slowOperations is what a division or a root counts for, beyond one operation.
const slowOperations = 5

// Div is x / y, for floats.
func (x Vec) Div(y any) Vec {
	x.f.operations += slowOperations
	return x.apply(opDiv, y)
}

// Sqrt is √x.
func (x Vec) Sqrt() Vec {
	x.f.operations += slowOperations
	return x.apply(opSqrt)
}

// FractionBits returns how many bits a float has after its point.
func (x Vec) FractionBits() int { return map[int]int{4: 23, 8: 52}[x.typ.Size()] }

// MaxExponent returns that of the greatest finite float, which is also the bias of its exponent's bits.
func (x Vec) MaxExponent() int { return 1<<(8*x.typ.Size()-x.FractionBits()-2) - 1 }

// Rounder returns the float whose sum with a small one has the nearest integer to that in its low bits.
func (x Vec) Rounder() float64 { return math.Ldexp(1.5, x.FractionBits()) }

// Scale is x × 2^k, for an x near 1, and a whole k that is well within twice the greatest exponent.
func (x Vec) Scale(k Vec) Vec {
	if z, ok := x.try(opScale, x.typ, x, k); ok {
		return z
	}
	biased := x.Rounder() + float64(x.MaxExponent())
	half := k.MulAdd(0.5, biased) // 2^k itself may be out of range.
	rest := k.Sub(half).Add(2 * biased)
	return x.Mul(half.Bits().ShiftLeft(x.FractionBits()).AsFloat()).Mul(rest.Bits().ShiftLeft(x.FractionBits()).AsFloat())
}

// MulAdd is x × y + z, rounded once. In plain Go a float32 is first rounded to a float64, which very seldom shows.
func (x Vec) MulAdd(y, z any) Vec {
	if !x.isFloat() {
		return x.Mul(y).Add(z)
	}
	return x.apply(opMulAdd, y, z)
}

// SubProduct is x - y × z, rounded as by [Vec.MulAdd].
func (x Vec) SubProduct(y Vec, z any) Vec { return y.apply(opSubProduct, z, x) }

// AddProduct adds y × z to a variable. Plain Go may round the product too, which is faster.
func (x Vec) AddProduct(y, z Vec) {
	if x.isFloat() {
		x.Set(y.apply(opAddProduct, z, x))
	} else {
		x.Set(x.Add(y.Mul(z)))
	}
}

func (x Vec) signBit() uint64 { return 1 << (8*x.typ.Size() - 1) }

// Neg is -x.
func (x Vec) Neg() Vec {
	if x.isFloat() {
		return x.Xor(x.signBit())
	}
	return x.Like(0).Sub(x)
}

// Abs is |x|.
func (x Vec) Abs() Vec {
	if x.isFloat() {
		return x.And(x.signBit() - 1)
	}
	return x.Max(x.Neg())
}

// SignBit returns a zero with the sign of a float.
func (x Vec) SignBit() Vec { return x.And(x.signBit()) }

// AtMost lowers x to a bound. It leaves x alone if either is NaN.
func (x Vec) AtMost(bound any) Vec {
	if z, ok := x.try(opAtMost, x.typ, x, x.Like(bound)); ok {
		return z
	}
	return x.Greater(bound).Select(x.Like(bound), x)
}

// AtLeast raises x to a bound. It leaves x alone if either is NaN.
func (x Vec) AtLeast(bound any) Vec {
	if z, ok := x.try(opAtLeast, x.typ, x, x.Like(bound)); ok {
		return z
	}
	return x.Less(bound).Select(x.Like(bound), x)
}

// Min is Go's min: NaN if either is, and with -0 below +0.
func (x Vec) Min(y any) Vec {
	other := x.Like(y)
	if z, ok := x.try(opMin, x.typ, x, other); ok {
		return z
	}
	if !x.isFloat() || other.values[0].isConstant() {
		return x.AtMost(y)
	}
	return x.AtMost(other).Or(other.AtMost(x))
}

// Max is Go's max.
func (x Vec) Max(y any) Vec {
	other := x.Like(y)
	if z, ok := x.try(opMax, x.typ, x, other); ok {
		return z
	}
	switch v := other.values[0]; {
	case !x.isFloat() || v.isConstant() && v.bits != 0:
		return x.AtLeast(y)
	case v.isConstant():
		return x.AtLeast(0).Add(0) // The sum turns -0 into +0.
	}
	return must(x.try(opUnordered, tensor.Bool, x, other)).Select(x.Like(math.NaN()), x.AtLeast(other).And(other.AtLeast(x)))
}

// Round gives the nearest whole number, and the even one of two.
func (x Vec) Round() Vec { return x.apply(opRound) }

// Floor rounds down.
func (x Vec) Floor() Vec { return x.apply(opFloor) }

// Ceil rounds up.
func (x Vec) Ceil() Vec { return x.apply(opCeil) }

// Trunc rounds towards zero.
func (x Vec) Trunc() Vec { return x.apply(opTrunc) }

// ToInt truncates floats to integers. Out of range it gives what the processor's own conversion would.
func (x Vec) ToInt() Vec {
	if z, ok := x.try(opToInt, integerOf(x.typ.Size()), x); ok {
		return z
	}
	whole := x.Trunc()
	high := whole.Mul(0x1p-32).Floor()
	low := whole.SubProduct(high, 0x1p32).Add(x.Rounder()).Bits().Sub(math.Float64bits(x.Rounder()))
	return x.Abs().Less(0x1p63).Select(high.Add(x.Rounder()).Bits().ShiftLeft(32).Add(low), x.signBit())
}

// ToFloat rounds integers to floats.
func (x Vec) ToFloat() Vec {
	if z, ok := x.try(opToFloat, floatOf(x.typ.Size()), x); ok {
		return z
	}
	// Each half goes into the fraction of a float, with the high one made unsigned. Only the last sum rounds.
	low := x.And(math.MaxUint32).Or(math.Float64bits(0x1p52)).AsFloat()
	high := x.ShiftRight(32).Xor(math.Float64bits(0x1p84) | 1<<31).AsFloat()
	return high.Sub(0x1p84 + 0x1p63 + 0x1p52).Add(low)
}

// And is x & y, for the bits of any type and for masks.
func (x Vec) And(y any) Vec { return x.apply(opAnd, y) }

// Or is x | y.
func (x Vec) Or(y any) Vec { return x.apply(opOr, y) }

// Xor is x ^ y.
func (x Vec) Xor(y any) Vec { return x.apply(opXor, y) }

// AndNot is x &^ y.
func (x Vec) AndNot(y any) Vec { return x.apply(opAndNot, y) }

// Not inverts a mask.
func (x Vec) Not() Vec { return x.apply(opNot) }

// ShiftLeft shifts integers by counts that are less than their width.
func (x Vec) ShiftLeft(count any) Vec { return x.apply(opShiftLeft, count) }

// ShiftRight shifts zeros in.
func (x Vec) ShiftRight(count any) Vec { return x.apply(opShiftRight, count) }

// ShiftRightSigned shifts copies of the sign in.
func (x Vec) ShiftRightSigned(count any) Vec {
	if z, ok := x.try(opShiftRightSigned, x.typ, x, x.Like(count)); ok {
		return z
	}
	signs := x.ShiftRight(63).Neg()
	return x.Xor(signs).ShiftRight(count).Xor(signs)
}

// Equal is the mask of x == y.
func (x Vec) Equal(y any) Vec { return must(x.try(opEqual, tensor.Bool, x, x.Like(y))) }

// NotEqual is the mask of x != y.
func (x Vec) NotEqual(y any) Vec {
	if z, ok := x.try(opNotEqual, tensor.Bool, x, x.Like(y)); ok {
		return z
	}
	return x.Equal(y).Not()
}

// Greater is the mask of x > y.
func (x Vec) Greater(y any) Vec { return must(x.try(opGreater, tensor.Bool, x, x.Like(y))) }

// GreaterEqual is the mask of x >= y.
func (x Vec) GreaterEqual(y any) Vec {
	if z, ok := x.try(opGreaterEqual, tensor.Bool, x, x.Like(y)); ok {
		return z
	}
	return x.Less(y).Not() // Only integers come here.
}

// Less is the mask of x < y.
func (x Vec) Less(y any) Vec {
	if z, ok := x.try(opLess, tensor.Bool, x, x.Like(y)); ok {
		return z
	}
	return x.Like(y).Greater(x)
}

// LessEqual is the mask of x <= y.
func (x Vec) LessEqual(y any) Vec { return x.Like(y).GreaterEqual(x) }

// IsNaN is the mask of the lanes that are NaN.
func (x Vec) IsNaN() Vec { return x.NotEqual(x) }

// Select takes the lanes of a where a mask is set, and those of b elsewhere.
func (x Vec) Select(a Vec, b any) Vec { return must(a.try(opSelect, a.typ, x, a, a.Like(b))) }
