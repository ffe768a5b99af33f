package array

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// loops are the inner loops for one kind of element. Plain dtypes of one width
// are one kind. Each of the others is its own, as the collector must see its pointers.
type loops interface {
	// copy runs the three innermost loops of a [move].
	copy(target, source *tensor.Tensor, to, from int, axes [3]stride)
	// gather writes rows first to end-1 of the target.
	gather(target, source *tensor.Tensor, g gathering, first, end int)
	// set gives the elements at some places, other than [noRow], a scalar's value.
	set(target, value *tensor.Tensor, places []int64)
	// scatter replaces rows, as an [update] does.
	scatter(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) error
}

func loopsFor(dtype tensor.DType) loops {
	switch dtype {
	case tensor.String:
		return loopsOf[string]{}
	case tensor.Resource:
		return loopsOf[tensor.Handle]{}
	case tensor.Variant:
		return loopsOf[tensor.Box]{}
	}
	switch dtype.Size() {
	case 1:
		return loopsOf[uint8]{}
	case 2:
		return loopsOf[uint16]{}
	case 4:
		return loopsOf[uint32]{}
	case 8:
		return loopsOf[uint64]{}
	}
	return loopsOf[complex128]{}
}

type loopsOf[T tensor.Element] struct{}

// elements returns t's elements as the type that stands for their kind.
func elements[T tensor.Element](t *tensor.Tensor) []T {
	if !t.DType().IsPlain() {
		return tensor.MustData[T](t)
	}
	bytes := t.Bytes()
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(*new(T))))
}

func (loopsOf[T]) copy(target, source *tensor.Tensor, to, from int, axes [3]stride) {
	if axes[2].count == 1 { // A join or a split may have a single column.
		axes = [3]stride{axes[2], axes[0], axes[1]}
	}
	c := copier[T]{elements[T](target), elements[T](source), source.DType().IsPlain()}
	c.planes(to, from, axes[0], axes[1], axes[2])
}

func (loopsOf[T]) gather(target, source *tensor.Tensor, g gathering, first, end int) {
	dst, src := elements[T](target)[first*g.width:end*g.width], elements[T](source)
	table, skip := first/g.picks, first%g.picks
	batch, inBatch := table/g.tables, table%g.tables
	size, inVectors := source.DType().Size(), g.width > 1 && source.DType().IsPlain()
	for left := end - first; left > 0; table++ {
		indices := g.indices[batch*g.picks+skip:][:min(g.picks-skip, left)]
		if inVectors {
			indexed.Gather(target.Bytes()[(end-left)*g.width*size:], source.Bytes()[table*g.rows*g.width*size:], indices, g.width*size)
		} else {
			pickRows(dst, src[table*g.rows*g.width:], indices, g.width)
		}
		dst, left, skip = dst[len(indices)*g.width:], left-len(indices), 0
		if inBatch++; inBatch == g.tables {
			batch, inBatch = batch+1, 0
		}
	}
}

func pickRows[T any](dst, table []T, indices []int64, width int) {
	if width == 1 {
		dst = dst[:len(indices)]
		for i, index := range indices {
			dst[i] = table[index]
		}
		return
	}
	for i, index := range indices {
		copy(dst[i*width:][:width], table[int(index)*width:])
	}
}

func (loopsOf[T]) set(target, value *tensor.Tensor, places []int64) {
	dst, element := elements[T](target), elements[T](value)[0]
	for _, place := range places {
		if place != noRow {
			dst[place] = element
		}
	}
}

func (loopsOf[T]) scatter(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) error {
	return indexed.Routes[T]{Out: elements[T](target), Data: elements[T](source), To: rows, Width: width}.Run(c, replace[T])
}

func replace[T any](r indexed.Routes[T]) {
	if r.Width == 1 {
		for i, row := range r.To {
			r.Out[row] = r.Data[r.From[i]]
		}
		return
	}
	for i, row := range r.To {
		copy(r.Out[int(row)*r.Width:][:r.Width], r.Data[int(r.From[i])*r.Width:])
	}
}
