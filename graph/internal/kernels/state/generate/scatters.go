package main

import (
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func addScatters(t table) {
	for _, how := range []struct {
		name    string
		combine func(x vec, update any) vec
	}{
		{"Add", vec.Add}, {"Sub", vec.Sub}, {"Mul", vec.Mul}, {"Div", vec.Div},
		{"Min", vec.AtMost}, {"Max", vec.AtLeast}, // They ignore an update that is NaN, as TensorFlow does.
	} {
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16} {
			t.add(how.name, dtype, func(f *compiler.Func) { scatter(f, dtype, how.combine) })
		}
	}
}

func scatter(f *compiler.Func, dtype tensor.DType, combine func(vec, any) vec) {
	offsets, updates := f.Pointer(f.Arg("offsets")), f.Pointer(f.Arg("updates"))
	f.Repeat(f.Arg("runs"), func() {
		offset := f.Int(offsets.At())
		f.If(offset.Less(0).Not(), func() {
			to, from := f.Pointer(f.Arg("value")).Add(offset.Mul(dtype.Size())), f.Int(updates)
			f.Loop(f.Int(f.Arg("width")), max(dtype.Size(), 4), 1, func(g compiler.Group) {
				g.Store(dtype, to.At(), combine(g.Load(dtype, to.At()), g.Load(dtype, from.At())))
				to.Add(g.Elements() * dtype.Size())
				from.Add(g.Elements() * dtype.Size())
			})
		})
		offsets.Add(compiler.SizeOf("intField"))
		updates.Add(f.Arg("stride"))
	})
}
