// Package array holds the ops that rearrange elements without computing on them.
//
// They serve every dtype. An op describes its work as a [move], which becomes a
// view if it can and otherwise runs on the [loops] for elements of its width. Those choose among
// copies of rows, transposition in vectors, package shuffle, and an element at a time.
//
// A kernel and its shape function share the code that works out the output's
// shape. It takes sizes that may be [tensor.Unknown] and indices that may be
// [op.UnknownInt], and appends to a slice that a kernel keeps on its stack.
package array

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// usualRank is how many axes a kernel makes room for on its stack. More cost an allocation.
const usualRank = 8

// newDims and newAxes are inlined, so what they return is on the caller's stack.
func newDims() tensor.Shape { return make(tensor.Shape, 0, usualRank) }
func newAxes() []stride     { return make([]stride, 0, usualRank) }

// Ops returns the ops of this family.
func Ops() []op.Op {
	return slices.Concat(
		shapeOps(), broadcastOps(), fillOps(), joinOps(), splitOps(), sliceOps(), gatherOps(), scatterOps(), partitionOps(),
		padOps(), mirrorOps(), reorderOps(), blockOps(), diagonalOps(), positionOps(), setOps(),
	)
}
