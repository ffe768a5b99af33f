package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// patches is a matrix with a row for each output pixel, and a column for each tap
// and channel of one group. It is never stored whole: gemm asks for small blocks.
type patches[T kit.Number] struct {
	convolution
	input []T // from the group's first channel
}

// multiplyPatches multiplies each group's patches, or their transpose, by the group's
// columns of right. That and the result have a column for each output channel.
func multiplyPatches[T kit.Number](c *op.Context, path simd.Path, v *convolution, input []T, transposed bool, right, result []T) error {
	if len(input) == 0 || len(right) == 0 || len(result) == 0 {
		clear(result)
		return nil
	}
	p := gemm.Product[T]{M: v.outputs(), N: v.filters / v.groups(), K: v.taps() * v.depth, CStride: v.filters}
	if transposed {
		p.M, p.K = p.K, p.M
	}
	for group := range v.groups() {
		p.A = gemm.Matrix[T]{Data: input[group*v.depth:], Stride: v.channels, Transposed: transposed}
		if !v.pointwise() {
			p.Gather = (&patches[T]{*v, p.A.Data}).gather
		}
		p.B, p.C = gemm.Matrix[T]{Data: right[group*p.N:], Stride: v.filters}, result[group*p.N:]
		if err := gemm.Multiply(c, path, p); err != nil {
			return err
		}
	}
	return nil
}

func (p *patches[T]) gather(to []T, block gemm.Block) {
	// Without gaps between taps or channels, a row of the window is one run of the input.
	unbroken, taps := p.axes[cols].dilation == 1 && p.depth == p.channels, p.taps()
	runs := make([]tap, 0, usualTaps)
	for w := p.windowAt(block.Row); len(to) > 0; w.next() {
		row, length := to[:block.Cols], 1
		if unbroken {
			length = w.spans[cols].count
		}
		if w.covered() < taps {
			clear(row)
		}
		runs = w.appendRuns(runs[:0], length)
		for _, run := range runs {
			start := run.index*p.depth - block.Col
			if first, end := max(start, 0), min(start+length*p.depth, len(row)); first < end {
				copy(row[first:end], p.input[run.pixel*p.channels+first-start:])
			}
		}
		to = to[block.Cols:]
	}
}
