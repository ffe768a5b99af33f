package op

import (
	"math"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// ShapeFunc infers what it can of a node's outputs from what is known of its
// inputs. It returns an error only if the kernel is sure to fail.
type ShapeFunc func(*Inference) error

// UnknownInt is an entry of [Fact.Ints] that is not known.
const UnknownInt = math.MinInt

// Fact is what is known of a tensor before its graph runs. The zero value knows
// nothing. Facts share their slices, so replace one rather than change it.
type Fact struct {
	Shape tensor.PartialShape
	// Value is the tensor itself, if it is known.
	Value *tensor.Tensor
	// Ints are the entries of a short int32 or int64 scalar or vector, any of which
	// may be UnknownInt. This is how shapes that a graph computes are followed.
	Ints []int
	// Holds describes what a resource or variant holds: a variable's value, or a list's elements.
	Holds []tensor.Spec
}

// maxInts is the length of the longest vector whose entries are followed.
const maxInts = tensor.MaxRank

// FactOf returns all that there is to know of a tensor.
func FactOf(t *tensor.Tensor) Fact {
	fact := Fact{Shape: t.Shape().Partial(), Value: t}
	if t.Rank() > 1 || t.Size() > maxInts {
		return fact
	}
	switch t.DType() {
	case tensor.Int32:
		fact.Ints = convertAll(tensor.MustData[int32](t), func(i int32) int { return int(i) })
	case tensor.Int64:
		fact.Ints = convertAll(tensor.MustData[int64](t), func(i int64) int { return int(i) })
	}
	return fact
}

// Int returns the one entry of an integer tensor, if it is known.
func (f Fact) Int() (int, bool) {
	if len(f.Ints) != 1 || f.Ints[0] == UnknownInt {
		return 0, false
	}
	return f.Ints[0], true
}

// AsShape returns what is known of the shape that an integer vector's entries
// spell. Negative entries are unknown sizes.
func (f Fact) AsShape() tensor.PartialShape {
	if !f.Shape.HasRank || len(f.Shape.Dims) != 1 {
		return tensor.PartialShape{}
	}
	if f.Ints != nil {
		return tensor.Ranked(convertAll(f.Ints, func(size int) int { return max(size, tensor.Unknown) })...)
	}
	if rank := f.Shape.Dims[0]; rank != tensor.Unknown && rank <= tensor.MaxRank {
		return tensor.OfRank(rank)
	}
	return tensor.PartialShape{}
}

// Inference is a shape function's view of one node. It fills in Outputs, which start as unknown.
type Inference struct {
	*Node
	Inputs  []Fact
	Outputs []Fact
}

// InputOfRank returns the shape of an input that must have the given rank.
func (in *Inference) InputOfRank(i, rank int) (tensor.PartialShape, error) {
	shape := in.Inputs[i].Shape
	if !shape.HasRank {
		return tensor.OfRank(rank), nil
	}
	if len(shape.Dims) != rank {
		return shape, errs.Invalid("input %d must have rank %d, but has shape %v", i, rank, shape)
	}
	return shape, nil
}

// SameShape is the shape function of an op whose outputs have its first input's shape.
func SameShape(in *Inference) error {
	for i := range in.Outputs {
		in.Outputs[i].Shape = in.Inputs[0].Shape
	}
	return nil
}

// ScalarShape is the shape function of an op whose outputs are scalars.
func ScalarShape(in *Inference) error {
	for i := range in.Outputs {
		in.Outputs[i].Shape = tensor.Ranked()
	}
	return nil
}
