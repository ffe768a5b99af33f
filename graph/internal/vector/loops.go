package vector

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// rowOf returns a row of an operand. That of a repeated element has length 1.
func rowOf[T any](o Operand, i, cols int) []T {
	if o.Step == 0 {
		cols = 1
	}
	return unsafe.Slice((*T)(unsafe.Add(o.Data, i*o.Row)), cols)
}

// FromUnary returns a function that calls a loop in Go. Its y and x are equally long, and may be the same slice.
func FromUnary[T, R tensor.Element](operations int, loop func(y []R, x []T)) *Function {
	return &Function{In: []tensor.DType{tensor.DTypeOf[T]()}, Out: tensor.DTypeOf[R](), Operations: operations, loop: func(a Args) error {
		for i := range a.Rows {
			loop(rowOf[R](a.Z, i, a.Cols), rowOf[T](a.X, i, a.Cols))
		}
		return nil
	}}
}

// FromBinary is [FromUnary] for two operands, of which one may be a single element that stands for all.
// Check, unless it is nil, refuses the second operands that the loop can't take.
func FromBinary[T, R tensor.Element](operations int, loop func(z []R, x, y []T), check func(y []T) error) *Function {
	in := tensor.DTypeOf[T]()
	return &Function{In: []tensor.DType{in, in}, Out: tensor.DTypeOf[R](), Operations: operations, canFail: check != nil, loop: func(a Args) error {
		for i := range a.Rows {
			y := rowOf[T](a.Y, i, a.Cols)
			if check != nil {
				if err := check(y); err != nil {
					return err
				}
			}
			loop(rowOf[R](a.Z, i, a.Cols), rowOf[T](a.X, i, a.Cols), y)
		}
		return nil
	}}
}

// each and zip turn arithmetic on elements into loops. If the result is called at once, as in
//
//	func subtract[T number](z, x, y []T) { zip(func(a, b T) T { return a - b })(z, x, y) }
//
// the compiler puts the arithmetic inline. If it is stored instead, each element costs a call.
func each[T, R any](f func(T) R) func(y []R, x []T) {
	return func(y []R, x []T) {
		y = y[:len(x)]
		for i, a := range x {
			y[i] = f(a)
		}
	}
}

func zip[T, R any](f func(a, b T) R) func(z []R, x, y []T) {
	return func(z []R, x, y []T) {
		switch {
		case len(x) < len(z):
			a := x[0]
			for i, b := range y[:len(z)] {
				z[i] = f(a, b)
			}
		case len(y) < len(z):
			b := y[0]
			for i, a := range x[:len(z)] {
				z[i] = f(a, b)
			}
		default:
			for i, a := range x[:len(z)] {
				z[i] = f(a, y[i])
			}
		}
	}
}

// callOperations is about what a call for each element costs.
const callOperations = 16

func unary[T, R tensor.Element](nanoseconds int, f func(T) R) *Function {
	return FromUnary(callOperations+OperationsPerNanosecond*nanoseconds, each(f))
}

func binary[T, R tensor.Element](nanoseconds int, f func(a, b T) R) *Function {
	return FromBinary(callOperations+OperationsPerNanosecond*nanoseconds, zip(f), nil)
}

// addMoves adds Select and Copy for a type that is too wide for a lane, or that has pointers.
func addMoves[T tensor.Element](t table) {
	dtype := tensor.DTypeOf[T]()
	t.add("Select", &Function{In: []tensor.DType{tensor.Bool, dtype, dtype}, Out: dtype, Operations: callOperations, loop: func(a Args) error {
		for i := range a.Rows {
			z, conditions := rowOf[T](a.Z, i, a.Cols), rowOf[bool](a.X, i, a.Cols)
			for j := range z {
				from := a.W
				if conditions[min(j, len(conditions)-1)] {
					from = a.Y
				}
				z[j] = *(*T)(unsafe.Add(from.Data, i*from.Row+j*from.Step))
			}
		}
		return nil
	}})
	t.add("Copy", FromUnary(callOperations, func(y, x []T) {
		for i := range y {
			y[i] = x[min(i, len(x)-1)]
		}
	}))
}
