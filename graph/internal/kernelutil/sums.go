package kernelutil

import (
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// SumLoop sets the elements first to end-1 of out to those of a plus, or minus,
// those of b. The tensors have one type and size, and out may be either of the others.
type SumLoop func(out, a, b *tensor.Tensor, first, end int)

// SumLoopFor returns the loop that adds or subtracts a type, or nil if the type is not a number.
func SumLoopFor(dtype tensor.DType, subtract bool) SumLoop {
	switch dtype {
	case tensor.Float32:
		return vectorSums(subtract)
	case tensor.Float64:
		return numberSums[float64](subtract)
	case tensor.Int8:
		return numberSums[int8](subtract)
	case tensor.Int16:
		return numberSums[int16](subtract)
	case tensor.Int32:
		return numberSums[int32](subtract)
	case tensor.Int64:
		return numberSums[int64](subtract)
	case tensor.Uint8:
		return numberSums[uint8](subtract)
	case tensor.Uint16:
		return numberSums[uint16](subtract)
	case tensor.Uint32:
		return numberSums[uint32](subtract)
	case tensor.Uint64:
		return numberSums[uint64](subtract)
	case tensor.Complex64:
		return numberSums[complex64](subtract)
	case tensor.Complex128:
		return numberSums[complex128](subtract)
	case tensor.Float16:
		return halfSums(tensor.F16.Float32, tensor.ToF16, subtract)
	case tensor.BFloat16:
		return halfSums(tensor.BF16.Float32, tensor.ToBF16, subtract)
	}
	return nil
}

func sumOperands[T tensor.Element](out, a, b *tensor.Tensor, first, end int) (z, x, y []T) {
	return tensor.MustData[T](out)[first:end], tensor.MustData[T](a)[first:end], tensor.MustData[T](b)[first:end]
}

func vectorSums(subtract bool) SumLoop {
	loop := vector.Add
	if subtract {
		loop = vector.Subtract
	}
	return func(out, a, b *tensor.Tensor, first, end int) { loop(sumOperands[float32](out, a, b, first, end)) }
}

func numberSums[T Number](subtract bool) SumLoop {
	if subtract {
		return subtractRange[T]
	}
	return addRange[T]
}

func addRange[T Number](out, a, b *tensor.Tensor, first, end int) {
	z, x, y := sumOperands[T](out, a, b, first, end)
	x, y = x[:len(z)], y[:len(z)]
	for i := range z {
		z[i] = x[i] + y[i]
	}
}

func subtractRange[T Number](out, a, b *tensor.Tensor, first, end int) {
	z, x, y := sumOperands[T](out, a, b, first, end)
	x, y = x[:len(z)], y[:len(z)]
	for i := range z {
		z[i] = x[i] - y[i]
	}
}

func halfSums[T tensor.F16 | tensor.BF16](widen func(T) float32, round func(float32) T, subtract bool) SumLoop {
	sign := float32(1)
	if subtract {
		sign = -1
	}
	return func(out, a, b *tensor.Tensor, first, end int) {
		z, x, y := sumOperands[T](out, a, b, first, end)
		for i := range z {
			z[i] = round(widen(x[i]) + sign*widen(y[i]))
		}
	}
}
