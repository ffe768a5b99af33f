package array

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const policyAttr = "bad_indices_policy: string = ''"

// noRow stands for coordinates that are ignored.
const noRow = -1

// IgnoresBadIndices reads a node's bad_indices_policy.
func IgnoresBadIndices(n *op.Node) (bool, error) {
	name := n.Str("bad_indices_policy")
	if !slices.Contains([]string{"", "DEFAULT", "ERROR", "IGNORE"}, name) {
		return false, errs.Invalid("bad_indices_policy can't be %q; the choices are DEFAULT, ERROR and IGNORE", name)
	}
	return name == "IGNORE", nil
}

// indexedShape returns the shape of what indices pick from a tensor of shape dims, and
// their depth: their last axis holds a coordinate on each of that many leading axes.
func indexedShape(room, dims, indices []int) (shape tensor.Shape, depth int, err error) {
	if len(dims) == 0 || len(indices) == 0 {
		return nil, 0, errs.Invalid("neither the tensor nor its indices may be a scalar, but they have ranks %d and %d", len(dims), len(indices))
	}
	last := len(indices) - 1
	if depth = indices[last]; depth > len(dims) {
		return nil, 0, errs.Invalid("each index has %d coordinates, but the tensor has rank %d", depth, len(dims))
	}
	return append(append(room, indices[:last]...), dims[depth:]...), depth, nil
}

// rowsAt turns the coordinates on the last axis of indices into row-major offsets in a tensor of shape dims.
func rowsAt(c *op.Context, indices *tensor.Tensor, dims tensor.Shape, skipBad bool) ([]int64, error) {
	coordinates, rows := kernelutil.WideIndices(c, indices), kernelutil.TempSlice[int64](c, indices.Shape()[:indices.Rank()-1].Size())
	for first, end := range c.Chunks(len(rows), 1+len(dims)) {
		if err := findRows(rows[:end], coordinates, dims, first, skipBad); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// findRows sets the rows from the one at first.
func findRows(rows, coordinates []int64, dims tensor.Shape, first int, skipBad bool) error {
	for i := first; i < len(rows); i++ {
		at, row := coordinates[i*len(dims):][:len(dims)], int64(0)
		for axis, size := range dims {
			if uint64(at[axis]) >= uint64(size) {
				row = noRow
				break
			}
			row = row*int64(size) + at[axis]
		}
		if rows[i] = row; row == noRow && !skipBad {
			return errs.Invalid("index %d is %v, which is outside axes of sizes %s", i, at, dims.String())
		}
	}
	return nil
}
