package tensor

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// MaxRank is the most axes that a tensor can have, as in TensorFlow.
const MaxRank = 254

// Shape is the size of each axis, outermost first. A scalar's is empty.
type Shape []int

// Size returns the number of elements. For a shape that came from outside, see [Shape.Check].
func (s Shape) Size() int {
	size := 1
	for _, dim := range s {
		size *= dim
	}
	return size
}

// Check returns an error if a size is negative, the rank is over MaxRank, or
// the product of the sizes other than 0 overflows.
func (s Shape) Check() error {
	if len(s) > MaxRank {
		return errs.Invalid("a shape of rank %d is over the limit of %d", len(s), MaxRank)
	}
	size := uint64(1)
	for _, dim := range s {
		if dim < 0 {
			return errs.Invalid("shape %s has a negative size", s.String())
		}
		var carry uint64
		if carry, size = bits.Mul64(size, uint64(max(dim, 1))); carry != 0 || size>>63 != 0 {
			return errs.Invalid("shape %s has too many elements to count", s.String())
		}
	}
	return nil
}

// Equal reports whether the shapes are the same.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// Partial returns s as a fully known PartialShape.
func (s Shape) Partial() PartialShape { return Ranked(slices.Clone(s)...) }

// String returns the sizes, such as "[2,3]".
func (s Shape) String() string { return formatDims(s, strconv.Itoa) }

func formatDims(dims []int, format func(int) string) string {
	words := make([]string, len(dims))
	for i, dim := range dims {
		words[i] = format(dim)
	}
	return "[" + strings.Join(words, ",") + "]"
}

// Unknown is the size of an axis of a [PartialShape] that is not known.
const Unknown = -1

// PartialShape is what is known of a shape before a graph runs. The zero value knows nothing.
type PartialShape struct {
	HasRank bool
	Dims    []int // each a size or Unknown; nil without a rank
}

// Ranked returns the PartialShape with these sizes, any of which may be Unknown.
func Ranked(dims ...int) PartialShape { return PartialShape{HasRank: true, Dims: dims} }

// OfRank returns the PartialShape of which only the rank is known.
func OfRank(rank int) PartialShape { return Ranked(slices.Repeat([]int{Unknown}, rank)...) }

// Dim returns the size of an axis, counting from the end if it is negative.
// It is Unknown if there is no such axis, or no rank.
func (p PartialShape) Dim(axis int) int {
	if axis < 0 {
		axis += len(p.Dims)
	}
	if axis < 0 || axis >= len(p.Dims) {
		return Unknown
	}
	return p.Dims[axis]
}

// Full returns the shape, if all of it is known.
func (p PartialShape) Full() (Shape, bool) {
	if !p.HasRank || slices.Contains(p.Dims, Unknown) {
		return nil, false
	}
	return p.Dims, true
}

// Admits reports whether s agrees with all that p knows.
func (p PartialShape) Admits(s Shape) bool {
	return !p.HasRank || slices.EqualFunc(p.Dims, s, func(want, got int) bool { return want == Unknown || want == got })
}

// Merge returns all that p and q know of one shape, or an error if they disagree.
func (p PartialShape) Merge(q PartialShape) (PartialShape, error) {
	if !p.HasRank {
		return q, nil
	}
	if !q.HasRank {
		return p, nil
	}
	if !slices.EqualFunc(p.Dims, q.Dims, func(a, b int) bool { return a == b || a == Unknown || b == Unknown }) {
		return PartialShape{}, errs.Invalid("shapes %v and %v must be equal", p, q)
	}
	merged := slices.Clone(p.Dims)
	for i, dim := range q.Dims {
		merged[i] = max(merged[i], dim)
	}
	return Ranked(merged...), nil
}

// Relax returns what is known of a shape that is either p or q.
func (p PartialShape) Relax(q PartialShape) PartialShape {
	if !p.HasRank || !q.HasRank || len(p.Dims) != len(q.Dims) {
		return PartialShape{}
	}
	relaxed := slices.Clone(p.Dims)
	for i, dim := range q.Dims {
		if relaxed[i] != dim {
			relaxed[i] = Unknown
		}
	}
	return Ranked(relaxed...)
}

// String returns the shape with "?" for an unknown size, or "[...]" for an unknown rank.
func (p PartialShape) String() string {
	if !p.HasRank {
		return "[...]"
	}
	return formatDims(p.Dims, func(dim int) string {
		if dim == Unknown {
			return "?"
		}
		return strconv.Itoa(dim)
	})
}

// ShapeFromProto returns the shape that p describes. As in TensorFlow, nil is a scalar's.
func ShapeFromProto(p *tfpb.TensorShapeProto) PartialShape {
	if p.GetUnknownRank() {
		return PartialShape{}
	}
	dims := make([]int, len(p.GetDim()))
	for i, dim := range p.GetDim() {
		dims[i] = max(int(dim.GetSize()), Unknown)
	}
	return Ranked(dims...)
}

// Proto returns the shape as TensorFlow stores it.
func (p PartialShape) Proto() *tfpb.TensorShapeProto {
	shape := &tfpb.TensorShapeProto{UnknownRank: !p.HasRank}
	for _, dim := range p.Dims {
		shape.Dim = append(shape.Dim, &tfpb.TensorShapeProto_Dim{Size: int64(dim)})
	}
	return shape
}

// Spec is what is known of a tensor before a graph runs.
type Spec struct {
	DType DType
	Shape PartialShape
}

// String returns the type and the shape, such as "float32[?,64]".
func (s Spec) String() string { return s.DType.String() + s.Shape.String() }
