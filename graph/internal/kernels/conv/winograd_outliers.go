package conv

import (
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// Winograd's bases add a tile's pixels to each other, and the filter's taps too, before they multiply.
// An infinity then becomes NaN, and an outlier rounds its neighbours away even where its own weight is 0.
// So a line of tiles with an outlier is computed from patches, and so is all of a filter with one.
const (
	maxRatio      = 1 << 9  // between the pixels of a tile
	maxSmallRatio = 1 << 16 // if none is above maxRatio. Gradients are often so uneven, and their errors are tiny
	maxPixel      = 1 << 18
	maxWeight     = 1 << 9
)

// areComparable reports whether pixels or taps of these magnitudes can be mixed. NaN can't.
func areComparable(m gemm.Magnitudes) bool {
	return m.Greatest <= min(max(maxRatio*m.Least, maxRatio), maxSmallRatio*m.Least, maxPixel)
}

func hasComparableTaps(path simd.Path, filter []float32, tapSize int) bool {
	m := gemm.MagnitudesOf(path, filter, tapSize)
	return m.Greatest <= min(maxRatio*m.Least, maxWeight)
}

// outlierFinder checks lines of tiles, which are windows on the images. It serves one thread.
type outlierFinder struct {
	path   simd.Path
	tiles  *geometry
	images []float32

	// The last rows that it measured, which are the first of the next line.
	first, end int
	measured   gemm.Magnitudes
}

// hasOutlier looks at single tiles only if the line as a whole has too wide a range.
func (f *outlierFinder) hasOutlier(line int) bool {
	y, x := &f.tiles.axes[rows], &f.tiles.axes[cols]
	down := y.span(line % y.out)
	first := line/y.out*y.in + down.in
	middle, end := first+min(max(tileSide-down.first, 0), down.count), first+down.count
	if areComparable(f.measureRows(first, middle).Join(f.measureRows(middle, end))) {
		return false
	}
	for tile := range x.out {
		across, m := x.span(tile), gemm.NoMagnitudes()
		for row := first; row < end && across.count > 0; row++ {
			m = m.Join(f.measure(row*x.in+across.in, across.count))
		}
		if !areComparable(m) {
			return true
		}
	}
	return false
}

// measureRows takes rows that are numbered through all the images.
func (f *outlierFinder) measureRows(first, end int) gemm.Magnitudes {
	if first == end {
		return gemm.NoMagnitudes()
	}
	if width := f.tiles.axes[cols].in; first != f.first || end != f.end {
		f.first, f.end, f.measured = first, end, f.measure(first*width, (end-first)*width)
	}
	return f.measured
}

func (f *outlierFinder) measure(pixel, count int) gemm.Magnitudes {
	channels := f.tiles.channels
	return gemm.MagnitudesOf(f.path, f.images[pixel*channels:][:count*channels], channels)
}

// multiplyLines computes the marked lines of tiles from patches.
func (m patchProduct[T]) multiplyLines(c *op.Context, v *convolution, marked []bool) error {
	height, width := v.axes[rows].out, v.axes[cols].out
	down := ceilDiv(height, tileSide)
	firstPixel := func(line int) int { return (line/down*height + line%down*tileSide) * width }
	m.cache = nil // It has the filter in the other form.
	for line := 0; line < len(marked); line++ {
		first := line
		for line < len(marked) && marked[line] {
			line++
		}
		if first == line {
			continue
		}
		if err := m.multiplyPixels(c, v, firstPixel(first), firstPixel(line)); err != nil {
			return err
		}
	}
	return nil
}
