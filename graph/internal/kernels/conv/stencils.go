package conv

import (
	"sync"

	"math"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
)

// stencilSpeed is about how many elements a stencil reads in a nanosecond.
func stencilSpeed(path simd.Path) int {
	if path < simd.AVX2 {
		return 1
	}
	return 12
}

// stretch returns how many windows, from this one along its row, have the same taps on the image.
func (w *window) stretch() int {
	x := &w.axes[cols]
	if w.spans[cols].count < x.taps {
		return 1
	}
	lastWhole := (x.in - 1 + x.before - (x.taps-1)*x.dilation) / x.stride
	return min(lastWhole+1, x.out) - w.at[cols]
}

// skip moves on by some windows, all but the last of which are in this row.
func (w *window) skip(count int) {
	w.output += count - 1
	w.at[cols] += count - 1
	w.next()
}

// inEqualParts is [op.Context.Parallel] for a loop whose result doesn't depend on its ranges.
// It can therefore give each thread as much, which matters when there are only a few.
func inEqualParts(c *op.Context, n, cost int, body func(first, end int)) error {
	const minShared = op.ChunkCost / 4 // Between a model's layers, the pool's threads are still spinning.
	if n <= minShared/max(cost, 1) {
		body(0, n)
		return nil
	}
	threads := c.Threads.Threads()
	parts := ceilDiv(ceilDiv(n, max(op.ChunkCost/max(cost, 1), 1)), threads) * threads
	size := ceilDiv(n, parts)
	return c.Each(ceilDiv(n, size), func(_, i int) { body(i*size, min(i*size+size, n)) })
}

// slide applies a stencil, whose rows are pixels, to every window. Weights for each tap are so far apart.
func slide(c *op.Context, g *geometry, s gemm.Stencil, weightStride int) error {
	s.Cols, s.InStride, s.OutStride = g.channels, g.axes[cols].stride*g.channels, g.channels
	cost := min(g.taps(), len(s.In))*g.channels/stencilSpeed(s.Path) + 1
	if g.taps() <= usualTaps {
		return inEqualParts(c, g.outputs(), cost, func(first, end int) {
			slideOver(g, s, weightStride, first, end, make([]tap, 0, usualTaps), make([]gemm.Tap, 0, usualTaps))
		})
	}
	type lists struct {
		taps    []tap
		offsets []gemm.Tap
	}
	spare := &sync.Pool{New: func() any { return new(lists) }} // Growing them again for each part would make much garbage.
	return inEqualParts(c, g.outputs(), cost, func(first, end int) {
		l := spare.Get().(*lists)
		l.taps, l.offsets = slideOver(g, s, weightStride, first, end, l.taps, l.offsets)
		spare.Put(l)
	})
}

// slideOver does a range of the windows, and returns its two lists as they have grown.
func slideOver(g *geometry, s gemm.Stencil, weightStride, first, end int, taps []tap, offsets []gemm.Tap) ([]tap, []gemm.Tap) {
	for w := g.windowAt(first); w.output < end; {
		count := min(w.stretch(), end-w.output)
		taps = w.appendRuns(taps[:0], 1)
		offsets = appendOffsets(offsets[:0], taps, g.channels, weightStride)
		s.Apply(w.output*g.channels, count, offsets)
		w.skip(count)
	}
	s.Epilogue.Finish(gemm.Block{Row: first, Rows: end - first, Cols: g.channels})
	return taps, offsets
}

func appendOffsets(offsets []gemm.Tap, taps []tap, channels, weightStride int) []gemm.Tap {
	for _, t := range taps {
		offsets = append(offsets, gemm.Tap{Input: t.pixel * channels, Weight: t.index * weightStride})
	}
	return offsets
}

// maxPoolFloats is [maxPool] in vectors.
func maxPoolFloats(n *op.Node) (op.Kernel, error) {
	path, err := simd.Chosen()
	if err != nil {
		return nil, err
	}
	lowest, infinite := []float32{-math.MaxFloat32}, []float32{float32(math.Inf(-1))}
	return poolWith(n, true, func(c *op.Context, g geometry, output, input []float32) error {
		s := gemm.Stencil{Path: path, Reduction: gemm.Largest, In: input, Out: output, Weights: lowest}
		if len(g.spatial()) < spatialAxes {
			return slide(c, &g, s, 0)
		}
		// TensorFlow's MaxPool3D keeps -Inf, but pads with the lowest finite number.
		s.Weights = infinite
		if err := slide(c, &g, s, 0); err != nil {
			return err
		}
		raisePadded(c, &g, output, lowest[0])
		return nil
	})
}

// raisePadded raises to a floor the output of each window that covers any padding.
func raisePadded(c *op.Context, g *geometry, output []float32, floor float32) {
	for w := g.windowAt(0); w.output < g.outputs(); w.skip(w.stretch()) {
		if c.Poll(); w.covered() == g.taps() {
			continue
		}
		pixels := output[w.output*g.channels:][:w.stretch()*g.channels]
		for i, value := range pixels {
			if value < floor {
				pixels[i] = floor
			}
		}
	}
}

// routeFloats is [spread] of [route] in vectors, a stretch of windows at a time.
func routeFloats(c *op.Context, path simd.Path, g *geometry, output, input, gradient []float32) error {
	const maxUnpolledReads = 1 << 20 // elements that may be read between two checks for an abort
	maxStretch := maxUnpolledReads/max(min(g.taps(), len(input))*g.channels, 1) + 1
	return spreadByImages(c, g, output, func(first, end int) {
		s := gemm.Stencil{Path: path, Cols: g.channels, In: input, InStride: g.axes[cols].stride * g.channels, Out: output}
		taps, offsets := make([]tap, 0, usualTaps), make([]gemm.Tap, 0, usualTaps)
		for w := g.windowAt(first); w.output < end && !c.Aborted.Load(); {
			taps = w.appendRuns(taps[:0], 1)
			count := min(w.stretch(), maxStretch)
			s.Route(gradient[w.output*g.channels:][:count*g.channels], appendOffsets(offsets, taps, g.channels, 0))
			w.skip(count)
		}
	})
}
