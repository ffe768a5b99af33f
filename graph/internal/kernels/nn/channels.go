package nn

import (
	"math"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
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
	// The blocks depend on the shape alone, and are tall enough that their sums take little room.
	block := max(op.ChunkCost, 32*l.channels)
	blocks := (len(x) + block - 1) / block
	scratch := tensor.MustData[float64](c.Temp(tensor.Float64, tensor.Shape{1 + 2*blocks, l.channels}))
	clear(scratch)
	origins, partials := scratch[:l.channels], scratch[l.channels:]
	for channel := range origins {
		if first := float64(x[channel*l.run]); !math.IsInf(first, 0) {
			origins[channel] = first
		}
	}
	if blocks == 1 {
		l.addPowers(partials, origins, x, 0, len(x))
	} else if err := c.Each(blocks, func(_, i int) {
		l.addPowers(partials[2*i*l.channels:], origins, x, i*block, min(i*block+block, len(x)))
	}); err != nil {
		return err
	}
	count := float64(len(x) / l.channels)
	for channel, origin := range origins {
		var sum, squares float64
		for i := channel; i < len(partials); i += 2 * l.channels {
			sum, squares = sum+partials[i], squares+partials[i+l.channels]
		}
		shift := sum / count
		mean[channel], variance[channel] = float32(origin+shift), float32(max(squares/count-shift*shift, 0))
	}
	return nil
}

// addPowers adds to each channel's sum of distances from its origin, and to the sums of their squares, which follow.
func (l channelLayout) addPowers(totals, origins []float64, x []float32, first, end int) {
	l.spans(first, end, func(channel, first, end int) {
		part, sums, squares, origins := x[first:end], totals[channel:], totals[l.channels+channel:], origins[channel:]
		if l.run == 1 {
			sums, squares, origins = sums[:len(part)], squares[:len(part)], origins[:len(part)]
			for i, value := range part {
				distance := float64(value) - origins[i]
				sums[i] += distance
				squares[i] += distance * distance
			}
			return
		}
		sum, square, origin := sums[0], squares[0], origins[0]
		for _, value := range part {
			distance := float64(value) - origin
			sum, square = sum+distance, square+distance*distance
		}
		sums[0], squares[0] = sum, square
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
