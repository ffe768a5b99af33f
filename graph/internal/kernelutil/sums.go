package kernelutil

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// SumLoop sets the elements first to end-1 of out to those of a plus, or minus,
// those of b. The tensors have one type and size, and out may be either of the others.
type SumLoop func(out, a, b *tensor.Tensor, first, end int)

// SumLoopFor returns the loop that adds or subtracts a type, or nil if the type is not a number.
func SumLoopFor(dtype tensor.DType, subtract bool) SumLoop {
	f := vector.Find("Add", dtype)
	if subtract {
		f = vector.Find("Sub", dtype)
	}
	if f == nil || !dtype.IsPlain() {
		return nil
	}
	return func(out, a, b *tensor.Tensor, first, end int) {
		size := dtype.Size()
		operand := func(t *tensor.Tensor) vector.Operand {
			return vector.Operand{Data: unsafe.Pointer(&t.Bytes()[:end*size][first*size]), Step: size}
		}
		if first < end {
			_ = f.Call(&vector.Args{Z: operand(out), X: operand(a), Y: operand(b), Rows: 1, Cols: end - first}) // Sums can't fail.
		}
	}
}
