package indexed

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Operation is how an element of the output is combined with one that is sent to it.
type Operation int

// The operations. Max and Min give NaN if either element is, where Raise and Lower keep the old one.
const (
	Add Operation = iota
	Sub
	Mul
	Max
	Min
	Raise
	Lower
)

type combiner struct {
	Operation
	tensor.DType
}

// Arithmetic returns the loop of Add, Sub or Mul.
func Arithmetic[T kernelutil.Number](operation Operation) Loop[T] {
	return inVectors(combiner{operation, tensor.DTypeOf[T]()}, [...]Loop[T]{Add: add[T], Sub: subtract[T], Mul: multiply[T]}[operation])
}

// Rounding is [Arithmetic] for halves that have been widened. It rounds after each row, as TensorFlow does.
func Rounding(operation Operation, half kernelutil.Half) Loop[float32] {
	round := half.Round
	return inVectors(combiner{operation, half.DType}, Combining([...]func(a, b float32) float32{
		Add: func(a, b float32) float32 { return round(a + b) },
		Sub: func(a, b float32) float32 { return round(a - b) },
		Mul: func(a, b float32) float32 { return round(a * b) },
	}[operation]))
}

// Comparison returns the loop of Max, Min, Raise or Lower.
func Comparison[T kernelutil.Real](operation Operation) Loop[T] {
	return inVectors(combiner{operation, tensor.DTypeOf[T]()}, [...]Loop[T]{Max: keepMax[T], Min: keepMin[T], Raise: raise[T], Lower: lower[T]}[operation])
}

// inVectors returns a loop that leaves to a plain one only the types and the narrow rows that vectors don't serve.
func inVectors[T kernelutil.Number](c combiner, plain Loop[T]) Loop[T] {
	const narrowest = 8
	routine, ok := combiners[c]
	if !ok {
		return plain
	}
	return func(r Routes[T]) {
		if r.Width < narrowest {
			plain(r)
			return
		}
		run(path, routine, &call{
			target: unsafe.Pointer(&r.Out[0]), source: unsafe.Pointer(&r.Data[0]), to: append(r.To, -1), from: r.From,
			count: len(r.To), width: r.Width, rowSize: r.Width * int(unsafe.Sizeof(r.Out[0])),
		})
	}
}

// Combining makes a loop. Called at once in a named function, it has the arithmetic inline.
func Combining[T any](combine func(old, given T) T) Loop[T] {
	return func(r Routes[T]) {
		out, data, from, width := r.Out, r.Data, r.From[:len(r.To)], r.Width
		if width == 1 {
			for i, row := range r.To {
				out[row] = combine(out[row], data[from[i]])
			}
			return
		}
		for i, row := range r.To {
			old := out[int(row)*width:][:width]
			for j, given := range data[int(from[i])*width:][:width] {
				old[j] = combine(old[j], given)
			}
		}
	}
}

func add[T kernelutil.Number](r Routes[T])      { Combining(func(a, b T) T { return a + b })(r) }
func subtract[T kernelutil.Number](r Routes[T]) { Combining(func(a, b T) T { return a - b })(r) }
func multiply[T kernelutil.Number](r Routes[T]) { Combining(func(a, b T) T { return a * b })(r) }
func keepMax[T kernelutil.Real](r Routes[T])    { Combining(func(a, b T) T { return max(a, b) })(r) }
func keepMin[T kernelutil.Real](r Routes[T])    { Combining(func(a, b T) T { return min(a, b) })(r) }

func raise[T kernelutil.Real](r Routes[T]) {
	Combining(func(old, given T) T {
		if given > old {
			return given
		}
		return old
	})(r)
}

func lower[T kernelutil.Real](r Routes[T]) {
	Combining(func(old, given T) T {
		if given < old {
			return given
		}
		return old
	})(r)
}
