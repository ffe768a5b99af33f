package conv

import (
	"iter"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// axis is a window's path along one spatial axis. A tap is a place in the window.
type axis struct {
	in, out          int // the lengths of the input and the output
	taps             int
	stride, dilation int
	before           int // padding
}

// unitAxis stands for an axis that an op lacks.
var unitAxis = axis{in: 1, out: 1, taps: 1, stride: 1, dilation: 1}

// span is the taps of a window that fall on the image, and not on padding, along one axis.
type span struct {
	first, count int
	in           int // where the first one falls
}

func (a *axis) span(out int) span {
	origin, first, end := out*a.stride-a.before, 0, a.taps
	if origin < 0 {
		first = ceilDiv(-origin, a.dilation)
	}
	if origin+(a.taps-1)*a.dilation >= a.in {
		end = ceilDiv(a.in-origin, a.dilation)
	}
	return span{first: first, count: max(end-first, 0), in: origin + first*a.dilation}
}

// The spatial axes. An op on flat images has a unitAxis for the first.
const (
	planes = iota
	rows
	cols
	spatialAxes
)

// geometry is all the places of a window on a batch of images whose channels are
// last. Pixels, in the input or the output, are numbered through the whole batch.
type geometry struct {
	rank             int
	images, channels int
	axes             [spatialAxes]axis
}

// spatial returns the axes that the op has.
func (g *geometry) spatial() []axis { return g.axes[spatialAxes+2-g.rank:] }

func (g *geometry) taps() int { return g.axes[planes].taps * g.axes[rows].taps * g.axes[cols].taps }

func (g *geometry) outputsPerImage() int {
	return g.axes[planes].out * g.axes[rows].out * g.axes[cols].out
}

func (g *geometry) outputs() int { return g.images * g.outputsPerImage() }

// appendShape appends the shape of an output with so many channels.
func (g *geometry) appendShape(shape tensor.Shape, channels int) tensor.Shape {
	shape = append(shape, g.images)
	for _, a := range g.spatial() {
		shape = append(shape, a.out)
	}
	return append(shape, channels)
}

// pointwise reports whether each output pixel sees just the input pixel of the same number.
func (g *geometry) pointwise() bool {
	for _, a := range g.axes {
		if a.taps != 1 || a.stride != 1 || a.in != a.out || a.before != 0 {
			return false
		}
	}
	return true
}

// window is the window of one output pixel. Moving it to the next takes no division.
type window struct {
	*geometry
	output int
	image  int
	at     [spatialAxes]int
	spans  [spatialAxes]span
}

func (g *geometry) windowAt(output int) window {
	w := window{geometry: g, output: output, image: output}
	for i := cols; i >= planes; i-- {
		w.image, w.at[i] = w.image/g.axes[i].out, w.image%g.axes[i].out
		w.spans[i] = g.axes[i].span(w.at[i])
	}
	return w
}

func (w *window) next() {
	w.output++
	for i := cols; i >= planes; i-- {
		if w.at[i]++; w.at[i] == w.axes[i].out {
			w.at[i] = 0
		}
		if w.spans[i] = w.axes[i].span(w.at[i]); w.at[i] > 0 {
			return
		}
	}
	w.image++
}

// covered returns how many taps fall on the image.
func (w *window) covered() int {
	return w.spans[planes].count * w.spans[rows].count * w.spans[cols].count
}

// tap is a place in a window, numbered as in a filter, and the input pixel that it falls on.
type tap struct{ index, pixel int }

// usualTaps is room, on the stack, for the taps of all but the largest windows.
const usualTaps = 49

// reserveTaps checks that the budget has room for each thread's lists of a window's taps.
func (g *geometry) reserveTaps(c *op.Context) {
	const tapBytes = 64 // in two lists, which grow by copying
	taps := 1
	for _, a := range g.axes {
		taps *= min(a.taps, a.in)
	}
	if taps > usualTaps {
		c.Reserve(taps*min(c.Threads.Threads(), g.outputs()), tapBytes)
	}
}

// appendRuns appends the taps that fall on the image, in order, but only the first of every so many in a row.
func (w *window) appendRuns(taps []tap, length int) []tap {
	z, y, x := &w.axes[planes], &w.axes[rows], &w.axes[cols]
	for i := range w.spans[planes].count {
		planeIndex, planeIn := w.spans[planes].first+i, w.image*z.in+w.spans[planes].in+i*z.dilation
		for j := range w.spans[rows].count {
			index := (planeIndex*y.taps+w.spans[rows].first+j)*x.taps + w.spans[cols].first
			pixel := (planeIn*y.in+w.spans[rows].in+j*y.dilation)*x.in + w.spans[cols].in
			for k := 0; k < w.spans[cols].count; k += length {
				taps = append(taps, tap{index + k, pixel + k*x.dilation})
			}
		}
	}
	return taps
}

// windows yields output pixels first to end-1, each with the taps that fall on the image. It reuses the slice.
func (g *geometry) windows(first, end int) iter.Seq2[int, []tap] {
	return func(yield func(int, []tap) bool) {
		taps := make([]tap, 0, usualTaps)
		for w := g.windowAt(first); w.output < end; w.next() {
			if taps = w.appendRuns(taps[:0], 1); !yield(w.output, taps) {
				return
			}
		}
	}
}
