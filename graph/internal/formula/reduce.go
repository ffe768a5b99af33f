package formula

import (
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// These fix the order of the arithmetic, which therefore depends on nothing but a reduction's own shape.
const (
	maxWholeRow   = 16 << 10 // A longer row is cut into chunks,
	rowChunk      = 2 << 10  // of this many elements.
	minChunkRows  = 256      // A chunk of some columns has at least so many rows,
	minChunkTotal = 16 << 10 // and so many elements.
)

// Reduce applies a reduction from package vector along the axes that are marked, and leaves each with size 1.
// The result has the type of the reduction's totals.
func (x Value) Reduce(name string, isReduced []bool) Value {
	shape := make(tensor.Shape, len(x.Shape))
	for axis, size := range x.Shape {
		if shape[axis] = size; isReduced[axis] {
			shape[axis] = 1
		}
	}
	r := vector.FindReduction(name, x.DType)
	if x.Shape.Size() == 0 {
		identity, err := tensor.New(r.Total, nil)
		Check(err)
		r.Rows(elements(identity), elements(identity), 1, 0)
		return x.Constant(identity).Broadcast(shape)
	}
	x, axes := x.written(), mergeAxes(x.Shape, isReduced)
	if name == "SumOfSquares" {
		if name = "Sum"; x.node.size == shape.Size() {
			x = x.Cast(r.Total).Apply("Square")
		}
	}
	for ; x.node.size > shape.Size(); r = vector.FindReduction(name, r.Total) {
		x = x.shrink(r, axes)
	}
	return x.Cast(r.Total).Reshape(shape...)
}

// ReduceLast is [Value.Reduce] along the last axis.
func (x Value) ReduceLast(name string) Value {
	isReduced := make([]bool, len(x.Shape))
	isReduced[len(x.Shape)-1] = true
	return x.Reduce(name, isReduced)
}

type reductionAxis struct {
	size      int
	isReduced bool
}

// mergeAxes leaves out the axes of size 1, and joins neighbours if both are reduced or both are kept.
func mergeAxes(shape tensor.Shape, isReduced []bool) (axes []reductionAxis) {
	for axis, size := range shape {
		if last := len(axes) - 1; last >= 0 && axes[last].isReduced == isReduced[axis] {
			axes[last].size *= size
		} else if size != 1 {
			axes = append(axes, reductionAxis{size, isReduced[axis]})
		}
	}
	return axes
}

// shrink reduces the longest of the axes, which leaves the least to store, and shortens it to its number of chunks.
func (x Value) shrink(r *vector.Reduction, axes []reductionAxis) Value {
	n, longest := &node{dtype: r.Total, reduction: r, inner: 1, operands: []edge{{x.node, []span{{1, x.node.size}}}}}, 0
	for i, axis := range axes {
		if axis.isReduced && axis.size >= n.length {
			longest, n.length = i, axis.size
		}
	}
	for _, axis := range axes[longest+1:] {
		n.inner *= axis.size
	}
	switch {
	case n.inner > 1:
		n.chunk = max(minChunkRows, minChunkTotal/n.inner)
	case n.length > maxWholeRow:
		n.chunk = rowChunk
	default:
		n.chunk, n.width = n.length, n.length
	}
	axes[longest].size = ceilDiv(n.length, n.chunk)
	return x.b.add(n, tensor.Shape{x.node.size / n.length, axes[longest].size})
}

// isChunked reports whether a node has a total for each tile of its pass, and so can be used only by later ones.
func (n *node) isChunked() bool { return n.reduction != nil && n.width == 0 }

func ceilDiv(n, by int) int { return (n + by - 1) / by }
