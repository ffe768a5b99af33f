package tensorarray

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// array is a row of cells, each written once and, by default, read once.
type array struct {
	guarded
	shape  tensor.PartialShape // of each element
	size   int
	cells  map[int]cell
	pieces int // how many a split made, or 0

	grows       bool
	readsOnce   bool
	learnsShape bool // from the first element
	isGradient  bool // so writes to one cell add up
	hasSums     bool
}

type cell struct {
	value   *tensor.Tensor // nil for zeros, and once it is read if the array reads once
	shape   tensor.Shape
	written bool
	read    bool
}

// reserveCell is called for each element that a kernel visits. It checks for an abort, and that there is room for another cell.
func reserveCell(c *op.Context) {
	const cellBytes = 128 // with its shape, and its share of the map's empty slots
	c.Poll()
	c.Reserve(1, cellBytes)
}

func (a *array) outside(index int) error {
	return errs.Invalid("index %d is outside tensor array %q, of size %d", index, a.name, a.size)
}

func (a *array) write(c *op.Context, index int, value *tensor.Tensor) error {
	if index < 0 || index >= a.size && !a.grows || index == math.MaxInt32 {
		return a.outside(index)
	}
	if err := a.checkType(value.DType()); err != nil {
		return err
	}
	reserveCell(c)
	old, shape := a.cells[index], value.Shape()
	switch {
	case !a.shape.Admits(shape):
		return errs.Invalid("tensor array %q has elements of shape %v, not %v", a.name, a.shape, shape)
	case old.read:
		return errs.Invalid("element %d of tensor array %q can't be written after it is read", index, a.name)
	case old.written && !a.isGradient:
		return errs.Invalid("element %d of tensor array %q can't be written twice", index, a.name)
	case old.written && !old.shape.Equal(shape):
		return errs.Invalid("element %d of tensor array %q has shape %v, so shape %v can't be added to it", index, a.name, old.shape, shape)
	}
	if old.value != nil {
		add := kernelutil.SumLoopFor(a.dtype, false)
		if add == nil {
			return errs.Invalid("tensor array %q can't add up gradients of %v", a.name, a.dtype)
		}
		sum := c.Temp(a.dtype, shape)
		for first, end := range c.Chunks(sum.Size(), 1) {
			add(sum, old.value, value, first, end)
		}
		old.value.Release()
		value, a.hasSums = sum, true
	}
	shape = slices.Clone(shape) // It outlives the tensor, which may be recycled.
	if a.learnsShape {
		a.shape = tensor.Ranked(shape...)
	}
	a.cells[index], a.size = cell{value: kernelutil.Keep(c, value), shape: shape, written: true}, max(a.size, index+1)
	return nil
}

// take reads an element, which is zeros if it has no value, and gives the caller a reference to it.
func (a *array) take(c *op.Context, index int) (*tensor.Tensor, error) {
	if index < 0 || index >= a.size {
		return nil, a.outside(index)
	}
	reserveCell(c)
	found := a.cells[index]
	if found.read && a.readsOnce {
		return nil, errs.Invalid("element %d of tensor array %q can't be read twice, unless clear_after_read is false", index, a.name)
	}
	if found.value == nil {
		shape, known := a.shape.Full()
		if found.written {
			shape = found.shape
		} else if !known {
			return nil, errs.Invalid("element %d of tensor array %q was never written, and its shape is known only as %v", index, a.name, a.shape)
		}
		found.value = c.Temp(a.dtype, shape).Keep()
		kernelutil.Clear(c, found.value.Bytes())
	}
	value := found.value
	if found.read = true; a.readsOnce {
		found.value = nil
	} else {
		value.Retain(1)
	}
	a.cells[index] = found
	return value, nil
}

// gradient returns an array of zeros like the elements of a, with some axes in front.
func (a *array) gradient(c *op.Context, name string, front tensor.Shape) *array {
	g := &array{
		guarded: guarded{name: name, dtype: a.dtype},
		size:    a.size, cells: map[int]cell{}, pieces: a.pieces, readsOnce: true, isGradient: true,
	}
	if a.shape.HasRank {
		g.shape = tensor.Ranked(slices.Concat([]int(front), a.shape.Dims)...)
	}
	for index, forward := range a.cells {
		if forward.written {
			reserveCell(c)
			g.cells[index] = cell{shape: slices.Concat(front, forward.shape), written: true}
		}
	}
	return g
}
