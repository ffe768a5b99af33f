package image

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// resampling is a separable filter: the taps of each new row, and of each new column.
type resampling struct {
	from, to   batch
	rows, cols [][]tap
}

func (f filter) resampling(c *op.Context, r *resizing) resampling {
	return resampling{r.from, r.to, r.rows.taps(c, f), r.cols.taps(c, f)}
}

// filtered returns the factory of a resize that makes each new pixel the weighted sum of its taps.
func filtered(f filter) kernelutil.Factory {
	return ofBytesOrFloats(resize(applyFilter[uint8](f)), resize(applyFilter[float32](f)))
}

func applyFilter[T kernelutil.Real](f filter) resizer {
	return func(c *op.Context, r *resizing, out *tensor.Tensor) error {
		return resample(c, f.resampling(c, r), tensor.MustData[float32](out), tensor.MustData[T](c.Inputs[0]))
	}
}

// gradient returns the resampling that has the same taps in reverse.
func (r resampling) gradient(c *op.Context) resampling {
	return resampling{r.to, r.from, reversed(c, r.rows, r.from.height), reversed(c, r.cols, r.from.width)}
}

// reversed returns, for each of so many old pixels, its shares in the new ones.
func reversed(c *op.Context, taps [][]tap, length int) [][]tap {
	counts := op.Scratch[int](c, length)
	for _, own := range taps {
		c.Poll()
		for _, t := range own {
			counts[t.pixel]++
		}
	}
	shares := tapTable(c, length, countTaps(taps), func(free []tap, pixel int) []tap { return free[:counts[pixel]] })
	for i, own := range slices.Backward(taps) {
		c.Poll()
		for _, t := range own {
			counts[t.pixel]--
			shares[t.pixel][counts[t.pixel]] = tap{int32(i), t.weight}
		}
	}
	return shares
}

func countTaps(table [][]tap) (total int) {
	for _, taps := range table {
		total += len(taps)
	}
	return total
}

// resample fills an output. Its pass along the rows is the slower, and so is made where there are fewer.
func resample[To, From kernelutil.Real](c *op.Context, r resampling, output []To, input []From) error {
	if len(output) == 0 {
		return nil
	}
	from, to, n := r.from, r.to, r.to.channels
	elementCost, pixelCost := 1+countTaps(r.rows)/to.height/8, (1+countTaps(r.cols)/to.width)*(1+n/8)
	if to.height <= from.height {
		buffers := newBuffers[To](c, from.line()+slack)
		return share(c, to.count*to.height, elementCost*from.line()/2+pixelCost*to.width, func(worker, i int) {
			line := buffers.of(worker)
			sumRows(c, line[:from.line()], input[i/to.height*from.height*from.line():], from.height, r.rows[i%to.height:][:1])
			sumPixels(c, output[i*to.line():], pixels(line, from), r.cols, pixelCost)
		})
	}
	between := kernelutil.TempSlice[To](c, from.count*from.height*to.line())
	if err := share(c, from.count*from.height, pixelCost*to.width, func(_, i int) {
		sumPixels(c, between[i*to.line():], pixels(input[i*from.line():], from), r.cols, pixelCost)
	}); err != nil {
		return err
	}
	return share(c, to.count*to.height, elementCost*to.line()/2, func(_, i int) {
		sumRows(c, output[i*to.line():][:to.line()], between[i/to.height*from.height*to.line():], from.height, r.rows[i%to.height:][:1])
	})
}

// sumRows makes a row from those of an image, by a table of one entry. It polls, since a row may be very long.
func sumRows[To, From kernelutil.Real](c *op.Context, row []To, image []From, height int, table [][]tap) {
	chunk := 64 * max(op.ChunkCost/8/(1+len(table[0])), 1)
	for first := 0; first < len(row); first += chunk {
		c.Poll()
		part := row[first:min(first+chunk, len(row))]
		sumTaps(part, items[From]{image[first:], height, len(part), len(row)}, table)
	}
}

// sumPixels is [sumTaps] for the start of out alone, with polls. Cost is that of a pixel.
func sumPixels[To, From kernelutil.Real](c *op.Context, out []To, in items[From], table [][]tap, cost int) {
	for first, end := range c.Chunks(len(table), cost) {
		sumTaps(out[first*in.size:end*in.size], in, table[first:end])
	}
}
