package main

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/simd/compiler"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// function is an element-wise routine.
type function struct {
	name     string
	in       []tensor.DType
	out      tensor.DType
	laneSize int // if more than the types need
	// declines is set if a NaN may stand for a result that the formula can't compute. Go then computes those again.
	declines bool
	repeats  bool // even its only operand may be a repeated element
	formula  func(x []vec) vec
}

type option func(*function)

func declining(fn *function) { fn.declines = true }
func repeating(fn *function) { fn.repeats = true }
func inDoubles(fn *function) { fn.laneSize = 8 }
func toBool(fn *function)    { fn.out = tensor.Bool }

// declineUnless leaves a result to Go wherever a mask is not set.
func declineUnless(isValid, result vec) vec { return isValid.Select(result, math.NaN()) }

func (g generator) unary(name string, types []tensor.DType, formula func(x vec) vec, options ...option) {
	g.each(name, 1, types, func(x []vec) vec { return formula(x[0]) }, options)
}

func (g generator) binary(name string, types []tensor.DType, formula func(x, y vec) vec, options ...option) {
	g.each(name, 2, types, func(x []vec) vec { return formula(x[0], x[1]) }, options)
}

// method is [generator.binary] for a formula that is one operation.
func (g generator) method(name string, types []tensor.DType, formula func(x vec, y any) vec, options ...option) {
	g.binary(name, types, func(x, y vec) vec { return formula(x, y) }, options...)
}

func (g generator) each(name string, arity int, types []tensor.DType, formula func(x []vec) vec, options []option) {
	for _, t := range types {
		fn := function{name: name, in: slices.Repeat([]tensor.DType{t}, arity), out: t, formula: formula}
		for _, apply := range options {
			apply(&fn)
		}
		g.add(fn)
	}
}

func (g generator) add(fn function) {
	in := ""
	for _, t := range fn.in {
		in += "tensor." + title(t) + ","
		fn.laneSize = max(fn.laneSize, t.Size(), fn.out.Size(), 4)
	}
	routine := routineName(fn.name, fn.in[len(fn.in)-1])
	if fn.name == "Cast" {
		routine += "To" + title(fn.out)
	}
	g.table.Add(routine, fn.emit)
	g.Declare("{Name: %q, In: []tensor.DType{%s}, Out: tensor.%s, Operations: %d, routine: %s, declines: %v},\n",
		fn.name, in, title(fn.out), compiler.Operations(fn.emit)*fn.laneSize/4, routine, fn.declines)
}

// operand is where the routine is in one of its matrices.
type operand struct {
	compiler.Mem // of its struct
	row          compiler.Int
}

func newOperand(f *compiler.Func, name string) operand {
	return operand{f.Arg(name), f.Pointer(f.Arg(name).Field("Operand", "Data"))}
}

func (o operand) rowSize() compiler.Mem { return o.Field("Operand", "Row") }
func (o operand) nextRow()              { o.row.Add(o.rowSize()) }

// reader returns what loads the next elements of the current row.
func (o operand) reader(f *compiler.Func, t tensor.DType, laneSize int, mayRepeat bool) func(compiler.Group) vec {
	from := f.Int(o.row)
	if !mayRepeat {
		return func(g compiler.Group) vec {
			x := g.Load(t, from.At())
			from.Add(g.Elements() * t.Size())
			return x
		}
	}
	// One loop serves a repeated element too: it reads a vector of copies, and doesn't move on.
	step, lanes := f.Int(o.Field("Operand", "Step")), f.Lanes(laneSize)
	if f.Path != simd.Go {
		f.If(step.Equal(0), func() {
			raw, size := sizes[slices.IndexFunc(sizes, func(raw tensor.DType) bool { return raw.Size() == t.Size() })], f.Lanes(1)
			copies := f.Broadcast(raw, from.At())
			if f.Path == simd.AVX512 { // Every load would straddle two cache lines.
				from.Set(f.Address(f.Local(2 * size).Offset(size)).And(-size))
			} else {
				from.Set(f.Address(f.Local(size)))
			}
			f.Whole(t.Size(), 1).Store(raw, from.At(), copies)
		})
	}
	step.Mul(lanes)
	return func(g compiler.Group) vec {
		parts := make([]vec, g.Vectors)
		for i := range parts {
			if parts[i] = g.One().Load(t, from.At()); g.Elements() < lanes {
				from.Add(o.Field("Operand", "Step"))
			} else {
				from.Add(step)
			}
		}
		return compiler.Join(parts...)
	}
}

func (fn function) emit(f *compiler.Func) {
	z, inputs := newOperand(f, "Z"), make([]operand, len(fn.in))
	for i := range inputs {
		inputs[i] = newOperand(f, "XYW"[i:i+1])
	}
	f.Repeat(f.Arg("Rows"), func() {
		to, readers := f.Int(z.row), make([]func(compiler.Group) vec, len(inputs))
		for i, input := range inputs {
			readers[i] = input.reader(f, fn.in[i], fn.laneSize, len(inputs) > 1 || fn.repeats)
		}
		f.Loop(f.Int(f.Arg("Cols")), fn.laneSize, f.Unroll(), func(g compiler.Group) {
			x := make([]vec, len(readers))
			for i, read := range readers {
				x[i] = read(g)
			}
			result := fn.formula(x)
			if fn.declines {
				isDeclined := g.Within(result.IsNaN()).Any()
				f.If(isDeclined.Equal(0).Not(), func() { isDeclined.Store(f.Arg("declined")) })
			}
			if fn.declines && slices.Contains(integers, fn.out) {
				result = result.ToInt()
			}
			g.Store(fn.out, to.At(), result)
			to.Add(g.Elements() * fn.out.Size())
		})
		for _, o := range append(inputs, z) {
			o.nextRow()
		}
	})
}
