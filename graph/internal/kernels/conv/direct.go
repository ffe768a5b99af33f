package conv

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// A direct convolution reads its windows where they lie, in images whose padding has been written out.
// That beats gathering patches unless there are many filters to share each gathered one.
const (
	maxDirectFilters = 128       // in a group
	maxDirectWeights = 160 << 10 // They are read again for each strip of pixels, so they must stay in the L2 cache.
	minDirectWidth   = 6         // of the output, since a strip stays within a row
	maxSegment       = 96        // pixels: whole strips for every path

	// So few filters would leave most lanes idle, so vectors go along a window's runs instead, if those are long enough.
	maxRowsFilters, minRowsRun = 4, 24
)

func (v *convolution) isDirect() bool {
	each := v.filters / v.groups()
	return !v.pointwise() && each <= maxDirectFilters && v.taps()*v.depth*each <= maxDirectWeights && v.axes[cols].out >= minDirectWidth && v.isWorthPadding()
}

// reach returns the length that the windows span between them.
func (a *axis) reach() int { return (a.out-1)*a.stride + (a.taps-1)*a.dilation + 1 }

// isWorthPadding reports whether padding would leave an image of much the same size.
func (g *geometry) isWorthPadding() bool {
	const growth = 4
	padded, plain := 1.0, 1.0
	for _, a := range g.axes {
		padded, plain = padded*float64(a.reach()), plain*float64(a.in+2)
	}
	return padded <= growth*plain
}

// padded returns images and a geometry in which every tap falls on a pixel.
func padded[T gemm.Element](c *op.Context, g geometry, input []T) (geometry, []T, error) {
	if !slices.ContainsFunc(g.axes[:], func(a axis) bool { return a.before > 0 || a.reach() > a.in+a.before }) {
		return g, input, nil
	}
	p := g
	for i, a := range g.axes {
		p.axes[i].in, p.axes[i].before = a.reach(), 0
	}
	z, y, x := g.axes[planes], g.axes[rows], g.axes[cols]
	depth, height, width := z.reach(), y.reach(), x.reach()*g.channels
	first, end := min(max(x.before, 0)*g.channels, width), min(max(x.before+x.in, 0)*g.channels, width)
	images := temp[T](c, g.images, depth, height, width)
	return p, images, inEqualParts(c, g.images*depth*height, width/memorySpeed+1, func(from, to int) {
		for line := from; line < to; line++ {
			pixels, plane, row := images[line*width:][:width], line/height%depth-z.before, line%height-y.before
			if plane < 0 || plane >= z.in || row < 0 || row >= y.in || first >= end {
				clear(pixels)
				continue
			}
			clear(pixels[:first])
			copy(pixels[first:end], input[(((line/height/depth*z.in+plane)*y.in+row)*x.in-x.before)*g.channels+first:])
			clear(pixels[end:])
		}
	})
}

// segment is some consecutive windows in a row of the output.
type segment struct {
	output, count int
	origin        int // the input pixel of the first one's first tap
}

// segments cuts each row of the output.
type segments struct {
	*geometry
	width, perRow int
}

func (g *geometry) segments(maxWidth int) segments {
	return segments{g, maxWidth, ceilDiv(g.axes[cols].out, maxWidth)}
}

func (s segments) count() int { return s.outputs() / s.axes[cols].out * s.perRow }

func (s segments) at(i int) segment {
	z, y, x := &s.axes[planes], &s.axes[rows], &s.axes[cols]
	line, col := i/s.perRow, i%s.perRow*s.width
	plane := line/y.out/z.out*z.in + line/y.out%z.out*z.stride - z.before
	return segment{line*x.out + col, min(s.width, x.out-col), (plane*y.in+line%y.out*y.stride-y.before)*x.in + col*x.stride - x.before}
}

// runs returns the first of every so many taps in a row of a window, with pixels that count from its origin.
func (g *geometry) runs(length int) []tap {
	w := g.windowAt(0)
	runs := w.appendRuns(nil, length)
	for i := range slices.Backward(runs) {
		runs[i].pixel -= runs[0].pixel
	}
	return runs
}

// runLength returns how many taps are one run of the input, with no gap between them or their channels.
func (v *convolution) runLength() int {
	if v.axes[cols].dilation == 1 && v.depth == v.channels {
		return v.axes[cols].taps
	}
	return 1
}

func (m patchProduct[T]) convolveDirectly(c *op.Context, v *convolution) error {
	g, input, err := padded(c, v.geometry, m.input)
	if err != nil {
		return err
	}
	each, terms, depth, groups := v.filters/v.groups(), v.taps()*v.depth, v.depth, v.groups()
	s := gemm.Stencil[T]{
		Path: m.path, Reduction: gemm.ByMatrix, Cols: each, InStride: g.axes[cols].stride * g.channels, OutStride: v.filters,
		Weights: m.right, Depth: v.runLength() * depth, InStep: 1, WeightStride: v.filters, Epilogue: m.epilogue,
	}
	termStride, filterStride := v.filters, 1
	if each <= maxRowsFilters && s.Depth >= minRowsRun {
		s.Reduction, s.Weights, s.WeightStride, termStride, filterStride = gemm.ByRows, temp[T](c, len(m.right)), terms, 1, terms
		vector.Transpose(s.Weights, terms, m.right, v.filters, terms, v.filters)
	}
	var taps []gemm.Tap
	for _, run := range g.runs(v.runLength()) {
		taps = append(taps, gemm.Tap{Input: run.pixel * g.channels, Weight: run.index * depth * termStride})
	}
	all := g.segments(maxSegment)
	return inEqualParts(c, all.count(), m.cost(min(maxSegment, g.axes[cols].out), v), func(first, end int) {
		own := s
		for i := first; i < end; i++ {
			at := all.at(i)
			for group := range groups {
				own.In, own.Out, own.Weights, own.Col = input[at.origin*g.channels+group*depth:], m.result, s.Weights[group*each*filterStride:], group*each
				own.Apply(at.output*s.OutStride+own.Col, at.count, taps)
			}
			m.epilogue.Finish(gemm.Block{Row: at.output, Rows: at.count, Cols: s.OutStride})
		}
	})
}

// cost is that of so many windows.
func (m patchProduct[T]) cost(windows int, v *convolution) int {
	const lanes = 16
	return gemm.Cost(tensor.DTypeOf[T](), float64(windows*v.taps()*v.depth)*float64(max(v.filters, lanes*v.groups()))) + 1
}

// filterGradientDirectly multiplies the transpose of each run of the windows by the output's gradient. Each segment is a tap.
func (m patchProduct[T]) filterGradientDirectly(c *op.Context, v *convolution) error {
	const chunkElements = 8 << 10 // of the gradient, which is read again for each strip
	g, input, err := padded(c, v.geometry, m.input)
	if err != nil {
		return err
	}
	each, depth, groups, length := v.filters/v.groups(), v.depth, v.groups(), v.runLength()
	runs, s := g.runs(length), gemm.Stencil[T]{
		Path: m.path, Reduction: gemm.ByMatrix, Cols: each, InStride: 1, InStep: g.axes[cols].stride * g.channels,
		OutStride: v.filters, WeightStride: v.filters, Accumulate: true,
	}
	return sumOverSegments(c, m.path, &g, max(chunkElements/v.filters, 64), m.cost(1, v), m.result, func(sums []T, chunk []segment) {
		own, taps := s, make([]gemm.Tap, 0, usualTaps)
		for _, at := range chunk {
			taps = append(taps, gemm.Tap{Input: at.origin * g.channels, Weight: at.output * s.OutStride})
		}
		for _, run := range runs {
			for group := range groups {
				own.In, own.Weights, own.Out, own.Depth = input[run.pixel*g.channels+group*depth:], m.right[group*each:], sums, chunk[0].count
				own.Apply(run.index*depth*s.OutStride+group*each, length*depth, taps)
			}
		}
	})
}

// sumOverSegments sets a filter's gradient to what add adds for all the windows, each of which has a cost. It gives add chunks
// of at most so many, in segments of one width. Threads add to copies, in parts that depend only on the shapes.
func sumOverSegments[T gemm.Element](c *op.Context, path simd.Path, g *geometry, windows, cost int, total []T, add func(sums []T, chunk []segment)) error {
	const maxParts, maxPartials = 16, 512 << 10
	all, size := g.segments(windows), len(total)
	parts := min(maxParts, max(maxPartials/size, 2)&^1, all.count(), kernelutil.Product(g.outputs(), cost)/op.ChunkCost*2+1)
	partials := temp[T](c, parts, size)
	err := c.Each(parts, func(_, part int) {
		sums, chunk := partials[part*size:][:size], make([]segment, 0, usualTaps)
		clear(sums)
		for i, end := part*all.count()/parts, (part+1)*all.count()/parts; i < end && !c.Aborted.Load(); i++ {
			if chunk = append(chunk, all.at(i)); i+1 == end || all.perRow > 1 || (len(chunk)+1)*chunk[0].count > windows {
				add(sums, chunk)
				chunk = chunk[:0]
			}
		}
	})
	s, taps := gemm.Stencil[T]{Path: path, Reduction: gemm.ByTap, Cols: size, In: partials, Out: total, Weights: []T{1}}, make([]gemm.Tap, parts)
	for i := range taps {
		taps[i].Input = i * size
	}
	s.Apply(0, 1, taps)
	return err
}
