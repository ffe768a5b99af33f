package kernelutil

import (
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// CostFunc is the type of [op.Op.Cost].
type CostFunc = func(inputs []*tensor.Tensor) int

// Free is the cost of an op that touches no more than a few elements.
func Free([]*tensor.Tensor) int { return 0 }

// Blocking is the cost of an op that waits for a file or for other devices.
func Blocking([]*tensor.Tensor) int { return op.Unbounded }

// BoundedCost converts an estimate that may overflow an int, leaving room to add to it.
func BoundedCost(nanoseconds float64) int { return int(min(nanoseconds, op.Unbounded>>16)) }

// Linear is the cost of an op that does little with each element of its inputs.
func Linear(inputs []*tensor.Tensor) int {
	elements := 0
	for _, input := range inputs {
		elements += input.Size()
	}
	return elements
}

// PerElement returns the cost of an op that takes so many nanoseconds for each element of its inputs.
func PerElement(nanoseconds int) CostFunc {
	return func(inputs []*tensor.Tensor) int { return nanoseconds * Linear(inputs) }
}

// Product multiplies sizes for a cost. A negative one counts as 0, and the result is at most [tensor.MaxBytes].
func Product(sizes ...int) int {
	product := 1.0
	for _, size := range sizes {
		product = min(product*float64(max(size, 0)), tensor.MaxBytes)
	}
	return int(product)
}

// ShapeSize returns the [Product] of an integer tensor's elements, or 0 if they are too many for a shape.
func ShapeSize(sizes *tensor.Tensor) int {
	if sizes.Size() > tensor.MaxRank {
		return 0
	}
	var room [8]int
	return Product(AppendInts(room[:0], sizes)...)
}

// StringBytes returns the total length of a tensor's strings, or 0 if it has another type.
func StringBytes(t *tensor.Tensor) (bytes int) {
	if t.DType() == tensor.String {
		for _, text := range tensor.MustData[string](t) {
			bytes += len(text)
		}
	}
	return bytes
}

// WithStrings adds to a cost that of reading the strings in the inputs, unless it is high already.
func WithStrings(cost CostFunc) CostFunc {
	const bytesPerNanosecond = 4
	return func(inputs []*tensor.Tensor) int {
		total := cost(inputs)
		for i := 0; i < len(inputs) && total < op.ChunkCost; i++ {
			total += StringBytes(inputs[i]) / bytesPerNanosecond
		}
		return total
	}
}

// ItemCost is about the nanoseconds that a list spends on an item, whatever its size.
const ItemCost = 64

// VariantCost is the cost of copying the lists or optionals in the variant inputs, if
// the tensors of each are all like its first. It stops counting once that is high.
func VariantCost(inputs []*tensor.Tensor) (cost int) {
	for _, input := range inputs {
		if input.DType() != tensor.Variant {
			continue
		}
		for _, box := range tensor.MustData[tensor.Box](input) {
			count, size := contentsOf(box)
			if cost += 1 + Product(count, ItemCost+size); cost >= op.ChunkCost {
				return cost
			}
		}
	}
	return cost
}

func contentsOf(box tensor.Box) (count, size int) {
	var tensors []*tensor.Tensor
	switch value := box.Value.(type) {
	case *variant.List:
		for item := range value.SetItems() {
			return value.Len(), item.Size()
		}
		return value.Len(), Product(value.Shape.Dims...)
	case *variant.Optional:
		tensors = value.Components
	case *tensor.Encoded:
		tensors = value.Tensors
	}
	if len(tensors) == 0 || tensors[0] == nil {
		return 0, 0
	}
	return len(tensors), tensors[0].Size()
}
