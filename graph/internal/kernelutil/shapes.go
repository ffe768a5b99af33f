package kernelutil

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// SetShapes ends a shape function by giving each output its shape.
func SetShapes(in *op.Inference, shapes ...tensor.PartialShape) error {
	for i, shape := range shapes {
		in.Outputs[i].Shape = shape
	}
	return nil
}

// UnknownShape is the shape function of an op whose outputs may have any shape.
func UnknownShape(*op.Inference) error { return nil }

// VectorShapes is the shape function of an op whose outputs are vectors of any length.
func VectorShapes(in *op.Inference) error {
	for i := range in.Outputs {
		in.Outputs[i].Shape = tensor.OfRank(1)
	}
	return nil
}

// ShapeFromAttr is the shape function of an op whose attribute "shape" is its output's.
func ShapeFromAttr(in *op.Inference) error { return SetShapes(in, in.Shape("shape")) }

// ShapeFromInput returns the shape function of an op whose input i holds its output's shape.
func ShapeFromInput(i int) op.ShapeFunc {
	return func(in *op.Inference) error { return SetShapes(in, in.Inputs[i].AsShape()) }
}

// MergeShapes returns what is known of a shape that some tensors all have.
func MergeShapes(shape tensor.PartialShape, facts []op.Fact) (_ tensor.PartialShape, err error) {
	for i := 0; i < len(facts) && err == nil; i++ {
		shape, err = shape.Merge(facts[i].Shape)
	}
	return shape, err
}

// HeldShape returns the shape of the elements of the list or tensor array that is the first input.
func HeldShape(in *op.Inference) tensor.PartialShape {
	if holds := in.Inputs[0].Holds; len(holds) > 0 {
		return holds[0].Shape
	}
	return tensor.PartialShape{}
}

// KnownCount is [Count] for a shape function. It may return [tensor.Unknown].
func KnownCount(fact op.Fact) int {
	if count, ok := fact.Int(); ok && count >= 0 {
		return count
	}
	return tensor.Unknown
}

// SizeFromEnd returns the size of an axis, where 1 is the last. Missing axes have size 1.
func SizeFromEnd(dims []int, back int) int {
	if back > len(dims) {
		return 1
	}
	return dims[len(dims)-back]
}

// Broadcast appends the shape that x and y broadcast to, if they do. Sizes may be unknown.
func Broadcast(shape, x, y []int) (tensor.Shape, bool) {
	for back := max(len(x), len(y)); back > 0; back-- {
		switch a, b := SizeFromEnd(x, back), SizeFromEnd(y, back); {
		case a == b || b == 1:
			shape = append(shape, a)
		case a == 1 || a == tensor.Unknown:
			shape = append(shape, b)
		case b == tensor.Unknown:
			shape = append(shape, a)
		default:
			return nil, false
		}
	}
	return shape, true
}

// BroadcastSource returns which element of a source is element i once it is broadcast to a shape.
func BroadcastSource(i int, shape, source tensor.Shape) (offset int) {
	stride := 1
	for back := 1; back <= len(source); back++ {
		size, own := shape[len(shape)-back], source[len(source)-back]
		offset += i % own * stride
		i, stride = i/size, stride*own
	}
	return offset
}
