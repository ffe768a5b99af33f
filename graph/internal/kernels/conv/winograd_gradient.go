package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/op"
)

const (
	// With fewer tiles, bringing the sums back costs more than the basis saves.
	minGradientTiles = 128
	// A batch has about this many tiles, which are the terms of each of its sums.
	gradientBatchTiles = 96
)

// filterGradientBasis is the transpose of filterBasis.
var filterGradientBasis = newBasis([]float32{1, 0.5, 0.5, 0}, []float32{0, 0.5, -0.5, 0}, []float32{0, 0.5, 0.5, 1})

// filterGradientByTiles is the transpose of [convolveByTiles]. The input and the output's gradient
// both go to the basis, where each point's gradient is a product that sums over the tiles.
func filterGradientByTiles(c *op.Context, v *convolution, tiles geometry, p patchProduct[float32]) error {
	outputs := tiles
	outputs.channels = v.filters
	for i := rows; i <= cols; i++ {
		outputs.axes[i] = axis{in: v.axes[i].out, out: tiles.axes[i].out, taps: tileSide, stride: tileSide, dilation: 1}
	}
	lines, across, size := tiles.images*tiles.axes[rows].out, tiles.axes[cols].out, v.depth*v.filters
	batch, inputRow, gradientRow := min(max(gradientBatchTiles/across, 1), lines), v.depth+rowGap, v.filters+rowGap
	inputPlane, gradientPlane := oddLines(batch*across*inputRow), oddLines(batch*across*gradientRow)
	inputs, gradients, sums := temp[float32](c, points, inputPlane), temp[float32](c, points, gradientPlane), temp[float32](c, points, size)
	product := gemm.Product[float32]{
		M: v.depth, N: v.filters, C: sums, CStride: v.filters,
		A: gemm.Matrix[float32]{Data: inputs, Stride: inputRow, Transposed: true}, B: gemm.Matrix[float32]{Data: gradients, Stride: gradientRow},
	}
	var first int
	hasOutlier := temp[bool](c, lines)
	transform := func(from, to int) {
		inInput := outlierFinder{path: p.path, tiles: &tiles, images: p.input}
		inGradient := outlierFinder{path: p.path, tiles: &outputs, images: p.right}
		for line := from; line < to; line++ {
			if hasOutlier[first+line] = inInput.hasOutlier(first+line) || inGradient.hasOutlier(first+line); hasOutlier[first+line] {
				for point := range points {
					clear(inputs[point*inputPlane+line*across*inputRow:][:across*inputRow])
					clear(gradients[point*gradientPlane+line*across*gradientRow:][:across*gradientRow])
				}
				continue
			}
			transformLine(p.path, &tiles, p.input, first+line, inputs[line*across*inputRow:], inputPlane)
			transformLine(p.path, &outputs, p.right, first+line, gradients[line*across*gradientRow:], gradientPlane)
		}
	}
	starts := func(point int) (a, b int) { return point * inputPlane, point * gradientPlane }
	for ; first < lines; first += batch {
		count := min(batch, lines-first)
		if err := inEqualParts(c, count, 2*points*across*(v.depth+v.filters)/stencilSpeed(p.path), transform); err != nil {
			return err
		}
		product.K, product.Accumulate = count*across, first > 0
		if err := gemm.MultiplyBatch(c, p.path, product, points, starts); err != nil {
			return err
		}
	}
	err := c.Each(len(filterGradientBasis.terms), func(_, tap int) {
		s := gemm.Stencil[float32]{Path: p.path, Reduction: gemm.ByTap, Cols: size, In: sums, Out: p.result, Weights: filterGradientBasis.weights}
		s.Apply(tap*size, 1, filterGradientBasis.appendTaps(make([]gemm.Tap, 0, maxTerms), tap, 0, pointSide*size, size))
	})
	if err != nil {
		return err
	}
	p.accumulate = true
	return p.multiplyLines(c, v, hasOutlier)
}
