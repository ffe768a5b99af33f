package array

import (
	"slices"
	"sync/atomic"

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
	rows := kernelutil.TempSlice[int64](c, indices.Shape()[:indices.Rank()-1].Size())
	if indices.DType() == tensor.Int32 {
		return rows, findRows(c, rows, tensor.MustData[int32](indices), dims, skipBad)
	}
	return rows, findRows(c, rows, kernelutil.WideIndices(c, indices), dims, skipBad)
}

func findRows[I int32 | int64](c *op.Context, rows []int64, coordinates []I, dims tensor.Shape, skipBad bool) error {
	if cost := 2 * (1 + len(dims)); !kernelutil.WorthSharing(len(rows), cost) {
		if setOffsets(rows, coordinates, dims) {
			return nil
		}
	} else if isInside, err := shareOffsets(c, rows, coordinates, dims, cost); isInside || err != nil {
		return err
	}
	for i := range rows {
		c.Poll()
		at := coordinates[i*len(dims):][:len(dims)]
		for axis, size := range dims {
			if uint64(at[axis]) >= uint64(size) {
				rows[i] = noRow
			}
		}
		if rows[i] == noRow && !skipBad {
			return errs.Invalid("index %d is %v, which is outside axes of sizes %s", i, at, dims.String())
		}
	}
	return nil
}

func shareOffsets[I int32 | int64](c *op.Context, offsets []int64, coordinates []I, dims tensor.Shape, cost int) (isInside bool, err error) {
	var isOutside atomic.Bool
	err = c.Parallel(len(offsets), cost, func(first, end int) {
		if !setOffsets(offsets[first:end], coordinates[first*len(dims):], dims) {
			isOutside.Store(true)
		}
	})
	return !isOutside.Load(), err
}

// setOffsets reports whether all the coordinates are inside their axes.
func setOffsets[I int32 | int64](offsets []int64, coordinates []I, dims tensor.Shape) (isInside bool) {
	clear(offsets)
	isInside = true
	for axis, size := range dims {
		isInside = len(offsets) == 0 || addAxis(offsets, coordinates[axis:], len(dims), int64(size)) && isInside
	}
	return isInside
}

// addAxis extends offsets by one axis, whose coordinates are a step apart. It reports whether all are inside the axis.
func addAxis[I int32 | int64](offsets []int64, coordinates []I, step int, size int64) (isInside bool) {
	var largest uint64
	for i := range offsets {
		coordinate := int64(coordinates[i*step])
		offsets[i], largest = offsets[i]*size+coordinate, max(largest, uint64(coordinate))
	}
	return largest < uint64(size)
}
