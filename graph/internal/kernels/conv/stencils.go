package conv

import (
	"sync"

	"math"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// stencilSpeed is about how many elements a stencil reads in a nanosecond.
func stencilSpeed(path simd.Path) int {
	if path == simd.Go {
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

// slider applies a stencil, whose rows are pixels, to windows.
type slider[T gemm.Element] struct {
	geometry
	stencil      gemm.Stencil[T]
	weightStride int // from a tap's to the next's
	averages     bool
	// With few channels, so many neighbouring pixels are taken as one, to fill the vectors. Then the epilogue comes last.
	joined   int
	epilogue *gemm.Epilogue
}

// slide applies a stencil to every window. A [gemm.ByTap] one has one weight for all, or none to give averages.
func slide[T gemm.Element](c *op.Context, g geometry, stencil gemm.Stencil[T]) error {
	s, err := newSlider(c, g, stencil)
	if err != nil {
		return err
	}
	cost := min(g.taps(), len(stencil.In))*g.channels/stencilSpeed(s.stencil.Path) + 1
	if g.taps() <= usualTaps {
		return inEqualParts(c, g.outputs(), cost, func(first, end int) {
			s.over(first, end, make([]tap, 0, usualTaps), make([]gemm.Tap, 0, usualTaps))
		})
	}
	type lists struct {
		taps    []tap
		offsets []gemm.Tap
	}
	spare := &sync.Pool{New: func() any { return new(lists) }} // Growing them again for each part would make much garbage.
	return inEqualParts(c, g.outputs(), cost, func(first, end int) {
		l := spare.Get().(*lists)
		l.taps, l.offsets = s.over(first, end, l.taps, l.offsets)
		spare.Put(l)
	})
}

func newSlider[T gemm.Element](c *op.Context, g geometry, stencil gemm.Stencil[T]) (_ *slider[T], err error) {
	const lanes, fewChannels = 32, 24
	s := &slider[T]{geometry: g, stencil: stencil, joined: 1}
	if x := g.axes[cols]; g.channels <= fewChannels && x.stride == 1 && x.out >= lanes {
		s.joined, s.epilogue, s.stencil.Epilogue = lanes/gcd(g.channels, lanes), stencil.Epilogue, nil
	}
	switch {
	case stencil.Weights == nil:
		s.averages, s.stencil.Weights = true, []T{1}
	case stencil.Reduction == gemm.ByColumn:
		if s.weightStride = s.joined * g.channels; s.joined > 1 {
			s.stencil.Weights = temp[T](c, g.taps(), s.weightStride)
			for tap := range g.taps() {
				c.Poll()
				vector.CopyRows(s.stencil.Weights[tap*s.weightStride:], g.channels, stencil.Weights[tap*g.channels:], 0, s.joined, g.channels)
			}
		}
	}
	s.stencil.Path, err = simd.Chosen()
	return s, err
}

// over does a range of the windows, and returns its two lists as they have grown.
func (s *slider[T]) over(first, end int, taps []tap, offsets []gemm.Tap) ([]tap, []gemm.Tap) {
	stencil := s.stencil
	for w := s.windowAt(first); w.output < end; {
		count := min(w.stretch(), end-w.output)
		joined := min(s.joined, count)
		count -= count % joined
		taps = w.appendRuns(taps[:0], 1)
		offsets = appendOffsets(offsets[:0], taps, s.channels, s.weightStride)
		stencil.Cols = joined * s.channels
		stencil.InStride, stencil.OutStride = s.axes[cols].stride*stencil.Cols, stencil.Cols
		if stencil.Apply(w.output*s.channels, count/joined, offsets); s.averages {
			sums := stencil.Out[w.output*s.channels:][:count*s.channels]
			divide(sums, sums, len(taps))
		}
		w.skip(count)
	}
	stencil.Epilogue.Finish(gemm.Block{Row: first, Rows: end - first, Cols: s.channels})
	gemm.FinishRows(s.epilogue, stencil.Out, s.channels, first, end)
	return taps, offsets
}

func divide[T gemm.Element](to, from []T, by int) {
	vector.Binary(vector.Find("Div", tensor.DTypeOf[T]()), to, from, []T{T(by)})
}

func appendOffsets(offsets []gemm.Tap, taps []tap, channels, weightStride int) []gemm.Tap {
	for _, t := range taps {
		offsets = append(offsets, gemm.Tap{Input: t.pixel * channels, Weight: t.index * weightStride})
	}
	return offsets
}

// maxPoolFloats, like TensorFlow's, passes over NaN and gives nothing below the lowest finite number.
func maxPoolFloats[T kernelutil.Float](lowest T) kernelutil.Factory {
	finite, infinite := []T{lowest}, []T{T(math.Inf(-1))}
	return func(n *op.Node) (op.Kernel, error) {
		return poolWith(n, true, func(c *op.Context, g geometry, output, input []T) error {
			s := gemm.Stencil[T]{Reduction: gemm.Largest, In: input, Out: output, Weights: finite}
			if len(g.spatial()) < spatialAxes {
				return slide(c, g, s)
			}
			// TensorFlow's MaxPool3D keeps -Inf, but pads with the lowest finite number.
			s.Weights = infinite
			if err := slide(c, g, s); err != nil {
				return err
			}
			raisePadded(c, &g, output, lowest)
			return nil
		})
	}
}

// raisePadded raises to a floor the output of each window that covers any padding.
func raisePadded[T kernelutil.Float](c *op.Context, g *geometry, output []T, floor T) {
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
		s := gemm.Stencil[float32]{Path: path, Cols: g.channels, In: input, InStride: g.axes[cols].stride * g.channels, Out: output}
		taps, offsets := make([]tap, 0, usualTaps), make([]gemm.Tap, 0, usualTaps)
		for w := g.windowAt(first); w.output < end && !c.Aborted.Load(); {
			taps = w.appendRuns(taps[:0], 1)
			count := min(w.stretch(), maxStretch)
			gemm.Route(&s, gradient[w.output*g.channels:][:count*g.channels], appendOffsets(offsets, taps, g.channels, 0))
			w.skip(count)
		}
	})
}
