package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// patches is a matrix with a row for each output pixel, and a column for each tap
// and channel of one group. It is never stored whole: gemm asks for small blocks.
type patches[T any] struct {
	convolution
	input []T // from the group's first channel
	first int // the output pixel of row 0
}

// patchProduct is each group's patches, or their transpose, times the group's
// columns of right. That and the result have a column for each output channel.
type patchProduct[T gemm.Element] struct {
	path                 simd.Path
	input, right, result []T
	transposed           bool
	accumulate           bool // add to the result

	epilogue *gemm.Epilogue
	cache    *gemm.Cache    // may be nil
	weights  *tensor.Tensor // with a cache, the tensor that right is
}

func (m patchProduct[T]) multiply(c *op.Context, v *convolution) error {
	if len(m.input) == 0 || len(m.right) == 0 || len(m.result) == 0 {
		clear(m.result)
		gemm.FinishRows(m.epilogue, m.result, v.filters, 0, v.outputs())
		return nil
	}
	if v.depth == 1 && v.groups() > 1 && tensor.DTypeOf[T]() != tensor.Int32 {
		if m.transposed {
			return sumDepthwise(c, v.geometry, m.result, m.input, m.right, v.filters/v.channels)
		}
		return filterImages(c, v.geometry, m.result, m.input, m.right, v.filters/v.channels, m.epilogue)
	}
	if floats, ok := any(&m).(*patchProduct[float32]); ok {
		switch tiles, worthwhile := v.tiling(); {
		case worthwhile && !m.transposed:
			return convolveByTiles(c, v, tiles, *floats)
		case worthwhile && tiles.outputs() >= minGradientTiles:
			return filterGradientByTiles(c, v, tiles, *floats)
		}
	}
	switch {
	case !v.isDirect():
		return m.multiplyPixels(c, v, 0, v.outputs())
	case m.transposed:
		return m.filterGradientDirectly(c, v)
	}
	return m.convolveDirectly(c, v)
}

// multiplyPixels takes the patches of output pixels first to end-1.
func (m patchProduct[T]) multiplyPixels(c *op.Context, v *convolution, first, end int) error {
	p := gemm.Product[T]{M: end - first, N: v.filters / v.groups(), K: v.taps() * v.depth, CStride: v.filters, Accumulate: m.accumulate}
	v.reserveTaps(c)
	rightStart, resultStart := 0, first*v.filters
	if m.transposed {
		p.M, p.K, rightStart, resultStart = p.K, p.M, resultStart, 0
	}
	if v.groups() == 1 {
		p.Cache, p.Weights = m.cache, m.weights
	}
	for group := range v.groups() {
		p.A = gemm.Matrix[T]{Data: m.input[group*v.depth:], Stride: v.channels, Transposed: m.transposed}
		if first > 0 || !v.pointwise() {
			p.Gather = (&patches[T]{*v, p.A.Data, first}).gather
		}
		col := group * p.N
		p.B, p.C = gemm.Matrix[T]{Data: m.right[rightStart+col:], Stride: v.filters}, m.result[resultStart+col:]
		p.Epilogue, p.Row, p.Col = m.epilogue, first, col
		if err := gemm.Multiply(c, m.path, p); err != nil {
			return err
		}
	}
	return nil
}

// gather copies a stretch of windows at a time, since they have the same runs but for a shift.
func (p *patches[T]) gather(to []T, block gemm.Block) {
	// Without gaps between taps or channels, a row of the window is one run of the input.
	unbroken, shift := p.axes[cols].dilation == 1 && p.depth == p.channels, p.axes[cols].stride*p.channels
	runs, end := make([]tap, 0, usualTaps), p.first+block.Row+block.Rows
	for w := p.windowAt(p.first + block.Row); w.output < end; {
		count, length := min(w.stretch(), end-w.output), 1
		if unbroken {
			length = w.spans[cols].count
		}
		if w.covered() < p.taps() {
			clear(to[:count*block.Cols])
		}
		runs = w.appendRuns(runs[:0], length)
		for _, run := range runs {
			start := run.index*p.depth - block.Col
			if first, last := max(start, 0), min(start+length*p.depth, block.Cols); first < last {
				vector.CopyRows(to[first:], block.Cols, p.input[run.pixel*p.channels+first-start:], shift, count, last-first)
			}
		}
		to = to[count*block.Cols:]
		w.skip(count)
	}
}
