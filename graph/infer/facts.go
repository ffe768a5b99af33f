package infer

import (
	"bytes"
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// either returns what is true of a tensor of which a or b is.
func either(a, b op.Fact) op.Fact {
	fact := op.Fact{Shape: a.Shape.Relax(b.Shape)}
	if sameValue(a.Value, b.Value) {
		fact.Value = a.Value
	}
	if _, full := fact.Shape.Full(); full && a.Ints != nil && b.Ints != nil && len(a.Ints) == len(b.Ints) {
		fact.Ints = slices.Clone(a.Ints)
		for i, entry := range b.Ints {
			if fact.Ints[i] != entry {
				fact.Ints[i] = op.UnknownInt
			}
		}
	}
	if slices.EqualFunc(a.Holds, b.Holds, func(x, y tensor.Spec) bool { return x.DType == y.DType }) {
		for i, held := range a.Holds {
			fact.Holds = append(fact.Holds, tensor.Spec{DType: held.DType, Shape: held.Shape.Relax(b.Holds[i].Shape)})
		}
	}
	return fact
}

func eitherOfEach(a, b []op.Fact) []op.Fact {
	facts := make([]op.Fact, len(a))
	for i := range facts {
		facts[i] = either(a[i], factAt(b, i))
	}
	return facts
}

func same(a, b op.Fact) bool {
	return sameShape(a.Shape, b.Shape) && sameValue(a.Value, b.Value) && slices.Equal(a.Ints, b.Ints) &&
		slices.EqualFunc(a.Holds, b.Holds, func(x, y tensor.Spec) bool { return x.DType == y.DType && sameShape(x.Shape, y.Shape) })
}

func sameShape(a, b tensor.PartialShape) bool {
	return a.HasRank == b.HasRank && slices.Equal(a.Dims, b.Dims)
}

// sameValue compares bits, so 0 is not -0, and a NaN is itself.
func sameValue(a, b *tensor.Tensor) bool {
	switch {
	case a == b:
		return true
	case a == nil || b == nil || a.DType() != b.DType() || !a.Shape().Equal(b.Shape()):
		return false
	case a.DType() == tensor.String:
		return slices.Equal(tensor.MustData[string](a), tensor.MustData[string](b))
	}
	return a.DType().IsPlain() && bytes.Equal(a.Bytes(), b.Bytes())
}

// withValue gives an integer tensor its Value, if all its entries are known.
func withValue(fact op.Fact, dtype tensor.DType) op.Fact {
	shape, full := fact.Shape.Full()
	if fact.Value != nil || fact.Ints == nil || !full || shape.Size() != len(fact.Ints) || slices.Contains(fact.Ints, op.UnknownInt) {
		return fact
	}
	fact.Value = IntTensor(dtype, shape, fact.Ints)
	return fact
}

// IntTensor returns the tensor of these entries, which must fill the shape. It is nil unless the type is int32 or int64.
func IntTensor(dtype tensor.DType, shape tensor.Shape, entries []int) *tensor.Tensor {
	switch dtype {
	case tensor.Int32:
		return tensorOf[int32](entries, shape)
	case tensor.Int64:
		return tensorOf[int64](entries, shape)
	}
	return nil
}

func tensorOf[T int32 | int64](entries []int, shape tensor.Shape) *tensor.Tensor {
	data := make([]T, len(entries))
	for i, entry := range entries {
		data[i] = T(entry)
	}
	t, _ := tensor.Shaped(data, shape) // The sizes agree.
	return t
}
