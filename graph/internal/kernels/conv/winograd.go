package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
)

// Winograd's F(2×2, 3×3) makes a tile of 2 by 2 output pixels with 16 multiplications for each pair
// of channels, not 36. The filter and each tile's 4 by 4 input pixels go to a basis of 16 points,
// in which the convolution is one matrix product for each point, and the products come back.
const (
	tileSide  = 2
	pointSide = 4
	points    = pointSide * pointSide

	// With fewer channels or tiles, changing the basis costs more than it saves.
	minChannels = 32
	minTiles    = 32

	// A batch of tiles has about this many elements in the new basis, so that they stay in the L2 cache,
	// but enough tiles to pay for fetching the filter.
	batchElements = 128 << 10
	batchTiles    = 48

	// A batch that takes more nanoseconds is shared by the threads, which then look for an abort within it.
	maxUnpolled = 20e6

	// rowGap is left between rows, so that they don't all start in one set of the cache.
	rowGap = 16
)

// basis is a linear map between squares of pixels or points.
type basis struct {
	terms   [][]term // for each place in the result
	weights []float32
}

type term struct{ row, col, weight int }

// newBasis returns the map that applies a matrix along both axes.
func newBasis(matrix ...[]float32) (b basis) {
	for _, down := range matrix {
		for _, across := range matrix {
			var terms []term
			for row, y := range down {
				for col, x := range across {
					if x*y != 0 {
						terms, b.weights = append(terms, term{row, col, len(b.weights)}), append(b.weights, x*y)
					}
				}
			}
			b.terms = append(b.terms, terms)
		}
	}
	return b
}

var (
	filterBasis = newBasis([]float32{1, 0, 0}, []float32{0.5, 0.5, 0.5}, []float32{0.5, -0.5, 0.5}, []float32{0, 0, 1})
	outputBasis = newBasis([]float32{1, 1, 1, 0}, []float32{0, 1, -1, -1})
)

const maxTerms = 9

// appendTaps appends the taps for one place in the result, given where the square starts and how it is laid out.
func (b *basis) appendTaps(taps []gemm.Tap, place, start, rowStride, colStride int) []gemm.Tap {
	for _, t := range b.terms[place] {
		taps = append(taps, gemm.Tap{Input: start + t.row*rowStride + t.col*colStride, Weight: t.weight})
	}
	return taps
}

// tiling returns the windows that are the inputs of v's tiles, and whether to compute v by tiles.
func (v *convolution) tiling() (tiles geometry, worthwhile bool) {
	if v.depth != v.channels || min(v.depth, v.filters) < minChannels || v.axes[planes] != unitAxis {
		return tiles, false
	}
	tiles = v.geometry
	for i := rows; i <= cols; i++ {
		a := &tiles.axes[i]
		if a.taps != 3 || a.stride != 1 || a.dilation != 1 {
			return tiles, false
		}
		a.out, a.taps, a.stride = ceilDiv(a.out, tileSide), pointSide, tileSide
	}
	// Tiles that overhang small images waste some of the gain.
	return tiles, tiles.outputs() >= minTiles && tiles.outputs() <= v.outputs()*3/8
}

// winograd is one convolution by tiles. A line is a row of tiles, numbered through all the images.
type winograd struct {
	convolution
	tiles         geometry
	path          simd.Path
	input, output []float32
	filter        []float32 // for each point, a prepared matrix
	epilogue      *gemm.Epilogue
	hasOutlier    []bool // by line
}

func convolveByTiles(c *op.Context, v *convolution, tiles geometry, p patchProduct[float32]) error {
	filter, err := transformedFilter(c, v, p)
	if err != nil {
		return err
	}
	if filter == nil {
		return p.multiplyPixels(c, v, 0, v.outputs())
	}
	w := &winograd{
		convolution: *v, tiles: tiles, path: p.path, input: p.input, output: p.result, filter: filter, epilogue: p.epilogue,
		hasOutlier: temp[bool](c, tiles.images*tiles.axes[rows].out),
	}
	if err := w.allBatches(c); err != nil {
		return err
	}
	return p.multiplyLines(c, v, w.hasOutlier)
}

func (w *winograd) allBatches(c *op.Context) error {
	lines, across, threads := len(w.hasOutlier), w.tiles.axes[cols].out, c.Threads.Threads()
	perTile := points * (w.depth + w.filters + 2*rowGap) // One more tile is room for the gaps between planes.
	batches := ceilDiv(lines, ceilDiv(max(batchElements/perTile, batchTiles), across))
	if threads > 1 && batches < 2*threads { // The threads share each stage instead.
		return w.batch(c, 0, lines, temp[float32](c, lines*across+1, perTile))
	}
	batches = min(ceilDiv(batches, threads)*threads, lines)
	batchSize := ceilDiv(lines, batches) * across
	each := (batchSize + 1) * perTile
	if gemm.Cost(tensor.Float32, float64(batchSize*points)*float64(w.depth*w.filters)) > maxUnpolled {
		scratch := temp[float32](c, each)
		for i := range batches {
			if err := w.batch(c, i*lines/batches, (i+1)*lines/batches, scratch); err != nil {
				return err
			}
		}
		return nil
	}
	scratch, alone := temp[float32](c, threads, each), &op.Context{Env: &op.Env{Threads: parallel.NewPool(1)}}
	return c.Each(batches, func(worker, i int) {
		// Nothing aborts this context, and a prepared product allocates nothing, so it can't fail.
		_ = w.batch(alone, i*lines/batches, (i+1)*lines/batches, scratch[worker*each:])
	})
}

// transformedFilter returns a prepared matrix for each point, or nil if the filter has an outlier.
func transformedFilter(c *op.Context, v *convolution, p patchProduct[float32]) ([]float32, error) {
	const header = rowGap // Its first element is 1 if the matrices follow, so that the cache keeps that answer too.
	build := func(to []float32) error {
		if to[0] = 0; !hasComparableTaps(p.path, p.right, v.depth*v.filters) {
			return nil
		}
		to[0] = 1
		return transformFilter(c, p.path, to[header:], p.right, v.depth, v.filters)
	}
	size := header + points*gemm.PreparedSize(p.path, v.depth, v.filters)
	form := p.cache.Get(c, p.weights, gemm.Layout{v.depth, v.filters, points, -1}, size, build)
	if form == nil {
		form = temp[float32](c, size)
		if err := build(form); err != nil {
			return nil, err
		}
	}
	if form[0] == 0 {
		return nil, nil
	}
	return form[header:], nil
}

func transformFilter(c *op.Context, path simd.Path, to, filter []float32, depth, filters int) error {
	size := depth * filters
	scratch := temp[float32](c, c.Threads.Threads(), size)
	return c.Each(points, func(worker, point int) {
		s := gemm.Stencil[float32]{Path: path, Reduction: gemm.ByTap, Cols: size, In: filter, Out: scratch[worker*size:], Weights: filterBasis.weights}
		s.Apply(0, 1, filterBasis.appendTaps(make([]gemm.Tap, 0, maxTerms), point, 0, 3*size, size))
		gemm.Prepare(c, path, to[point*len(to)/points:], gemm.Matrix[float32]{Data: s.Out, Stride: filters}, depth, filters)
	})
}

// oddLines rounds a plane's size up to an odd number of cache lines, so that each plane starts in another set.
func oddLines(size int) int { return (ceilDiv(size, rowGap) | 1) * rowGap }

// batch computes lines first to end-1.
func (w *winograd) batch(c *op.Context, first, end int, scratch []float32) error {
	across := w.tiles.axes[cols].out
	p := gemm.Product[float32]{M: (end - first) * across, N: w.filters, K: w.depth, CStride: w.filters + rowGap, Prepared: w.filter}
	p.A = gemm.Matrix[float32]{Data: scratch, Stride: w.depth + rowGap}
	inputPlane, productPlane := oddLines(p.M*p.A.Stride), oddLines(p.M*p.CStride)
	inputs, products := scratch, scratch[points*inputPlane:]
	p.C, p.CGap = products, productPlane-p.M*p.CStride
	cost := 4 * points * across / stencilSpeed(w.path)
	err := inEqualParts(c, end-first, cost*w.depth, func(from, to int) {
		finder := outlierFinder{path: w.path, tiles: &w.tiles, images: w.input}
		for line := from; line < to; line++ {
			w.hasOutlier[first+line] = finder.hasOutlier(first + line)
			transformLine(w.path, &w.tiles, w.input, first+line, inputs[line*across*(w.depth+rowGap):], inputPlane)
		}
	})
	if err != nil {
		return err
	}
	err = gemm.MultiplyBatch(c, w.path, p, points, func(point int) (a, b int) { return point * inputPlane, point * len(w.filter) / points })
	if err != nil {
		return err
	}
	return inEqualParts(c, end-first, cost*w.filters, func(from, to int) {
		for line := from; line < to; line++ {
			w.transformOutput(first+line, products[line*across*(w.filters+rowGap):], productPlane)
		}
	})
}

// transformLine writes a row for each of a line's tiles, in a matrix for each point. Those are a plane apart.
// The tiles are windows on the images.
func transformLine(path simd.Path, tiles *geometry, images []float32, line int, to []float32, plane int) {
	x, channels := &tiles.axes[cols], tiles.channels
	t := gemm.WinogradTransform{
		Path: path, Gradient: x.taps == tileSide, Cols: channels,
		In: images, InSquare: tileSide * channels, InRow: x.in * channels, Out: to, OutSquare: channels + rowGap, OutPoint: plane,
	}
	for at := tiles.windowAt(line * x.out); at.output < (line+1)*x.out; {
		count, down, across := at.stretch(), at.spans[rows], at.spans[cols]
		corner := (at.image*tiles.axes[rows].in+down.in-down.first)*t.InRow + (across.in-across.first)*channels
		t.Apply(at.at[cols]*t.OutSquare, corner, count, gemm.Block{Row: down.first, Rows: down.count, Col: across.first, Cols: across.count})
		at.skip(count)
	}
}

// transformOutput writes a line's output pixels, from products that are laid out as transformLine's rows are.
func (w *winograd) transformOutput(line int, from []float32, plane int) {
	s := gemm.Stencil[float32]{
		Path: w.path, Reduction: gemm.ByTap, Cols: w.filters, Weights: outputBasis.weights, Epilogue: w.epilogue,
		In: from, InStride: w.filters + rowGap, Out: w.output, OutStride: tileSide * w.filters,
	}
	height, width, down := w.axes[rows].out, w.axes[cols].out, w.tiles.axes[rows].out
	taps := make([]gemm.Tap, 0, maxTerms)
	for place := range outputBasis.terms {
		if row, col := line%down*tileSide+place/tileSide, place%tileSide; row < height && col < width {
			pixel := (line/down*height+row)*width + col
			s.Apply(pixel*w.filters, ceilDiv(width-col, tileSide), outputBasis.appendTaps(taps, place, 0, pointSide*plane, plane))
		}
	}
	top := line % down * tileSide
	w.epilogue.Finish(gemm.Block{Row: (line/down*height + top) * width, Rows: min(tileSide, height-top) * width, Cols: w.filters})
}
