package nn

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// channelLayout sees a tensor as rows in which each channel has a run of
// consecutive elements. With channels last, a run is one element.
type channelLayout struct{ channels, run int }

// spans calls body on the parts of the elements from first to end-1. With channels
// last a part is within a row, and starts at the given channel. Otherwise it is
// within one run of that channel.
func (l channelLayout) spans(first, end int, body func(channel, first, end int)) {
	if l.run == 1 {
		for channel := first % l.channels; first < end; channel = 0 {
			stop := min(first+l.channels-channel, end)
			body(channel, first, stop)
			first = stop
		}
		return
	}
	channel, stop := first/l.run%l.channels, first-first%l.run+l.run
	for ; first < end; first, stop = stop, stop+l.run {
		body(channel, first, min(stop, end))
		if channel++; channel == l.channels {
			channel = 0
		}
	}
}

// moments sets each channel's mean and biased variance. It reads x once: in float64,
// and measured from the channel's first element, the squares lose nothing that a
// float32 would show.
func (l channelLayout) moments(c *op.Context, mean, variance, x []float32) error {
	origins := kernelutil.TempSlice[float64](c, l.channels)
	for channel := range origins {
		if origins[channel] = float64(x[channel*l.run]); math.IsInf(origins[channel], 0) {
			origins[channel] = 0
		}
	}
	sums, squares, err := l.comoments(c, centered{x, origins}, centered{x, origins})
	if err != nil {
		return err
	}
	count := float64(len(x) / l.channels)
	for channel, origin := range origins {
		shift := sums[channel] / count
		mean[channel], variance[channel] = float32(origin+shift), float32(max(squares[channel]/count-shift*shift, 0))
	}
	return nil
}

// centered is a tensor's elements, each measured from its channel's origin.
type centered struct {
	values  []float32
	origins []float64
}

// comoments returns each channel's sum of a, and its sum of a × b.
func (l channelLayout) comoments(c *op.Context, a, b centered) (sums, products []float64, err error) {
	// The blocks depend on the shape alone, and are tall enough that their sums take little room.
	size, block, width := len(a.values), max(op.ChunkCost, 32*l.channels), 2*l.channels
	blocks := (size + block - 1) / block
	partials := kernelutil.TempSlice[float64](c, blocks*width)
	clear(partials)
	if blocks == 1 {
		l.addProducts(partials, a, b, 0, size)
	} else {
		err = c.Each(blocks, func(_, i int) { l.addProducts(partials[i*width:], a, b, i*block, min(i*block+block, size)) })
	}
	for later := partials[width:]; len(later) > 0; later = later[width:] {
		for i, partial := range later[:width] {
			partials[i] += partial
		}
	}
	return partials[:l.channels], partials[l.channels:width], err
}

// addProducts adds to each channel's sum of a, and to the sums of a × b, which follow.
func (l channelLayout) addProducts(totals []float64, a, b centered, first, end int) {
	l.spans(first, end, func(channel, first, end int) {
		x, sums, products := a.values[first:end], totals[channel:], totals[l.channels+channel:]
		y, xOrigins, yOrigins := b.values[first:][:len(x)], a.origins[channel:], b.origins[channel:]
		if l.run == 1 {
			sums, products, xOrigins, yOrigins = sums[:len(x)], products[:len(x)], xOrigins[:len(x)], yOrigins[:len(x)]
			for i, value := range x {
				distance := float64(value) - xOrigins[i]
				sums[i] += distance
				products[i] += distance * (float64(y[i]) - yOrigins[i])
			}
			return
		}
		sum, product, xOrigin, yOrigin := sums[0], products[0], xOrigins[0], yOrigins[0]
		for i, value := range x {
			distance := float64(value) - xOrigin
			sum, product = sum+distance, product+distance*(float64(y[i])-yOrigin)
		}
		sums[0], products[0] = sum, product
	})
}

// affine sets y to (x - mean) × gain + offset, each of which has an entry for each channel.
func (l channelLayout) affine(y, x, mean, gain, offset []float32, first, end int) {
	l.spans(first, end, func(channel, first, end int) {
		from := x[first:end]
		to := y[first:][:len(from)]
		if l.run == 1 {
			mean, gain, offset := mean[channel:][:len(from)], gain[channel:][:len(from)], offset[channel:][:len(from)]
			for i, value := range from {
				to[i] = (value-mean[i])*gain[i] + offset[i]
			}
			return
		}
		m, g, o := mean[channel], gain[channel], offset[channel]
		for i, value := range from {
			to[i] = (value-m)*g + o
		}
	})
}

// addScaled adds x × gain to y. Gain has an entry for each channel.
func (l channelLayout) addScaled(y, x, gain []float32, first, end int) {
	l.spans(first, end, func(channel, first, end int) {
		from := x[first:end]
		to := y[first:][:len(from)]
		if l.run == 1 {
			for i, g := range gain[channel:][:len(from)] {
				to[i] += from[i] * g
			}
			return
		}
		g := gain[channel]
		for i, value := range from {
			to[i] += value * g
		}
	})
}
