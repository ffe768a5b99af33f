package formula

import (
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// wider returns a type that holds all the values of another, and that has more functions. If there is none it returns that other.
func wider(dtype tensor.DType) tensor.DType {
	switch dtype {
	case tensor.Float16, tensor.BFloat16:
		return tensor.Float32
	case tensor.Bool, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16:
		return tensor.Int32
	case tensor.Uint32:
		return tensor.Int64
	}
	return dtype
}

// Widened returns x in the type that its functions are computed in.
func (x Value) Widened() Value { return x.Cast(wider(x.DType)) }

// signed returns the signed type that is as wide as an integer, or else Invalid.
func signed(dtype tensor.DType) tensor.DType {
	switch dtype {
	case tensor.Int8, tensor.Uint8:
		return tensor.Int8
	case tensor.Int16, tensor.Uint16:
		return tensor.Int16
	case tensor.Int32, tensor.Uint32:
		return tensor.Int32
	case tensor.Int64, tensor.Uint64:
		return tensor.Int64
	}
	return tensor.Invalid
}

// PartOf returns the type of a complex number's parts, or Invalid for any other type.
func PartOf(dtype tensor.DType) tensor.DType {
	switch dtype {
	case tensor.Complex64:
		return tensor.Float32
	case tensor.Complex128:
		return tensor.Float64
	}
	return tensor.Invalid
}

// Cast converts between any two types of numbers or bools, as TensorFlow does.
func (x Value) Cast(to tensor.DType) Value {
	from := x.DType
	if from == to {
		return x
	}
	if f := vector.FindCast(from, to); f != nil {
		return x.Call(f)
	}
	isInteger := signed(from) != tensor.Invalid
	switch {
	case from == tensor.Bool:
		return x.Bitcast(tensor.Uint8).Cast(to)
	case PartOf(from) != tensor.Invalid:
		return x.Apply("Real").Cast(to)
	case PartOf(to) != tensor.Invalid:
		part := x.Cast(PartOf(to))
		return part.Apply("Complex", part.Number(0))
	case isInteger && signed(from) == signed(to):
		return x.Bitcast(to)
	case to == tensor.Float16 || to == tensor.BFloat16:
		return x.Cast(tensor.Float32).Cast(to)
	case from == tensor.Uint64:
		return x.Bitcast(tensor.Int64).Cast(to)
	case wider(from) != from:
		return x.Widened().Cast(to)
	case !isInteger && to == tensor.Uint64:
		return x.Cast(tensor.Float64).Cast(to)
	case !isInteger && to == tensor.Uint32:
		return x.Cast(tensor.Int64).Cast(to)
	case signed(to) != to:
		return x.Cast(signed(to)).Bitcast(to)
	}
	return x.Cast(tensor.Int32).Cast(to)
}
