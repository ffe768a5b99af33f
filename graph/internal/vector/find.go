package vector

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Find returns the function of a name whose last operand has a type, or nil. Most have the names of TensorFlow's ops.
func Find(name string, in tensor.DType) *Function { return byKey[key{name: name, in: in}] }

// FindCast returns the function that converts one type to another in a single step, or nil.
func FindCast(from, to tensor.DType) *Function { return byKey[key{"Cast", from, to}] }

type key struct {
	name     string
	in, cast tensor.DType
}

type table map[key]*Function

var byKey = func() table {
	t := make(table, 3*len(functions))
	for i := range functions {
		t.add(functions[i].Name, &functions[i])
	}
	t.addInGo()
	addComplex[complex64, float32](t)
	addComplex[complex128, float64](t)
	t.addComplexDivisions()
	t.addReinterpreted()
	t.addSwapped()
	return t
}()

func (t table) add(name string, f *Function) {
	k := key{name: name, in: f.In[len(f.In)-1]}
	if f.Name = name; name == "Cast" {
		k.cast = f.Out
	}
	t[k] = f
}

// reinterpret adds a function again, for types of the same sizes.
func (t table) reinterpret(name string, f *Function, out tensor.DType, in ...tensor.DType) {
	same := *f
	same.In, same.Out = in, out
	t.add(name, &same)
}

// addReinterpreted adds the functions that do to one type's bits what a routine does to another's.
func (t table) addReinterpreted() {
	signed := [...]tensor.DType{1: tensor.Int8, 2: tensor.Int16, 4: tensor.Int32, 8: tensor.Int64}
	alias := func(dtype tensor.DType, names ...string) {
		for _, name := range names {
			f := t[key{name: name, in: signed[dtype.Size()]}]
			types := slices.Concat(f.In, []tensor.DType{f.Out})
			for i := range types {
				if types[i] == signed[dtype.Size()] {
					types[i] = dtype
				}
			}
			t.reinterpret(name, f, types[len(f.In)], types[:len(f.In)]...)
		}
	}
	for _, dtype := range []tensor.DType{
		tensor.Bool, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64, tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64, tensor.Complex64,
		tensor.Int4, tensor.Uint4, tensor.Float8E5M2, tensor.Float8E4M3FN, tensor.Float8E4M3FNUZ, tensor.Float8E4M3B11FNUZ, tensor.Float8E5M2FNUZ,
	} {
		alias(dtype, "Select", "Copy")
	}
	for _, dtype := range []tensor.DType{tensor.Uint32, tensor.Uint64} {
		alias(dtype, "Add", "Sub", "Mul", "Neg", "Square", "SquaredDifference", "Equal", "NotEqual", "Invert", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift")
	}
	alias(tensor.Uint8, "Add", "Sub")
	alias(tensor.Uint16, "Add", "Sub")
	t.reinterpret("Real", t[key{"Cast", tensor.Int64, tensor.Int32}], tensor.Float32, tensor.Complex64)
	t.reinterpret("Imag", t[key{name: "HighHalf", in: tensor.Int64}], tensor.Float32, tensor.Complex64)
	t.reinterpret("Complex", t[key{name: "JoinHalves", in: tensor.Uint32}], tensor.Complex64, tensor.Float32, tensor.Float32)
}

func (t table) addSwapped() {
	for name, mirror := range map[string]string{"Less": "Greater", "LessEqual": "GreaterEqual"} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64} {
			swapped := *t[key{name: mirror, in: dtype}]
			swapped.swaps = true
			t.add(name, &swapped)
		}
	}
}
