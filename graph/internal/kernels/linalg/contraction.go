package linalg

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// The tensors of a contraction.
const (
	left = iota
	right
	result
)

// index is a label of size 2 or more, with how far a step along it moves in each
// tensor. That is 0 if the tensor lacks the label or is broadcast along it, and the
// sum of several axes' strides if the tensor repeats the label.
type index struct {
	size    int
	strides [3]int
}

// indices returns the labels in the result's order, and then in the inputs'.
func (l labeling) indices(shapes [][]int) []index {
	var names []label
	for _, name := range slices.Concat(l.output, slices.Concat(l.inputs...)) {
		if l.sizes[name] > 1 && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	indices := make([]index, len(names))
	place := func(t int, labels []label, shape []int) {
		for axis, stride := len(shape)-1, 1; axis >= 0; axis, stride = axis-1, stride*shape[axis] {
			if shape[axis] > 1 {
				i := &indices[slices.Index(names, labels[axis])]
				i.size, i.strides[t] = shape[axis], i.strides[t]+stride
			}
		}
	}
	for t, labels := range l.inputs {
		place(t, labels, shapes[t])
	}
	place(result, l.output, l.outputShape())
	return indices
}

// inJust returns the indices that move in these tensors and in no other.
func inJust(indices []index, tensors ...int) []index {
	return slices.DeleteFunc(slices.Clone(indices), func(i index) bool {
		for t, stride := range i.strides {
			if (stride != 0) != slices.Contains(tensors, t) {
				return true
			}
		}
		return false
	})
}

func count(indices []index) int {
	n := 1
	for _, i := range indices {
		n *= i.size
	}
	return n
}

// strideOf returns the stride in a tensor of some indices taken as one, if they
// are evenly spaced there. That of no indices is 1.
func strideOf(indices []index, t int) (stride int, even bool) {
	stride = 1
	for n, i := range indices {
		if n > 0 && stride != i.size*i.strides[t] {
			return 0, false
		}
		stride = i.strides[t]
	}
	return stride, true
}

// contraction is an Einsum of two inputs as a batch of matrix products. The products
// read each input where it lies if they can, and likewise write the result.
type contraction struct {
	batch   []index
	m, n, k int
	a, b, c factor
}

// factor is one side of the products, or their results.
type factor struct {
	input      int
	pack       transfer // from the input to the matrices, or from those to the result, unless they are there already
	stride     int
	transposed bool
}

func planContraction(indices []index, resultSize int) contraction {
	a, b := left, right
	batch, rows, cols := inJust(indices, left, right, result), inJust(indices, left, result), inJust(indices, right, result)
	if len(rows) > 0 && rows[len(rows)-1].strides[result] == 1 { // The transposed product is closer to the result's order.
		a, b, rows, cols = b, a, cols, rows
	}
	terms := inJust(indices, left, right)
	p := contraction{
		batch: batch, m: count(rows), n: count(cols), k: count(terms),
		a: planFactor(a, batch, rows, terms, inJust(indices, a)),
		b: planFactor(b, batch, terms, cols, inJust(indices, b)),
	}
	products := slices.Concat(batch, rows, cols)
	if p.c = planFactor(result, batch, rows, cols, nil); p.c.pack != nil || p.c.transposed || count(products) < resultSize {
		p.c = factor{input: result, pack: packing(products, nil, result).inverse(), stride: p.n}
	}
	return p
}

// planFactor sees an input as matrices, after a sum over the indices that it alone has.
func planFactor(input int, batch, rows, cols, own []index) factor {
	rowStride, evenRows := strideOf(rows, input)
	colStride, evenCols := strideOf(cols, input)
	switch inPlace := evenRows && evenCols && len(own) == 0; {
	case inPlace && colStride == 1:
		return factor{input: input, stride: max(rowStride, count(cols))}
	case inPlace && rowStride == 1:
		return factor{input: input, stride: max(colStride, count(rows)), transposed: true}
	case len(rows) > 0 && rows[len(rows)-1].strides[input] == 1: // Packed this way, it is copied in runs.
		return factor{input, packing(slices.Concat(batch, cols, rows), own, input), count(rows), true}
	}
	return factor{input, packing(slices.Concat(batch, rows, cols), own, input), count(cols), false}
}

// start returns where a factor's matrix begins, for product i of the batch.
func (p *contraction) start(f *factor, i, size int) int {
	if f.pack != nil {
		return i * size
	}
	offset := 0
	for _, axis := range slices.Backward(p.batch) {
		offset, i = offset+i%axis.size*axis.strides[f.input], i/axis.size
	}
	return offset
}

// einsumPlan is how to compute an equation for inputs of some shapes.
type einsumPlan struct {
	inputs [][]int
	shape  tensor.Shape
	zero   bool     // An input is empty, so every sum is.
	single transfer // for one input
	pair   contraction
}

func planEinsum(e *equation, inputs [][]int) (*einsumPlan, error) {
	p := new(einsumPlan)
	for _, input := range inputs {
		p.inputs, p.zero = append(p.inputs, slices.Clone(input)), p.zero || slices.Contains(input, 0)
	}
	l, err := e.apply(p.inputs)
	if err != nil {
		return nil, err
	}
	p.shape = l.outputShape()
	if err := p.shape.Check(); err != nil || p.zero {
		return p, err
	}
	indices := l.indices(p.inputs)
	if len(inputs) == 2 {
		p.pair = planContraction(indices, p.shape.Size())
		return p, nil
	}
	var loops []loop
	for _, i := range indices {
		loops = append(loops, loop{i.size, i.strides[left], i.strides[result]})
	}
	p.single = transferOf(loops)
	return p, nil
}

func (p *einsumPlan) serves(inputs [][]int) bool {
	return p != nil && slices.EqualFunc(p.inputs, inputs, slices.Equal)
}
