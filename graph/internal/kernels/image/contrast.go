package image

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// An image is taken as runs of whole pixels, so that vectors need not know of channels. A thread takes a band of runs.
const runLength, bandRuns = 768, 128

// adjustContrast scales each pixel's distance from its image's mean, channel by channel.
func adjustContrast(c *op.Context) error {
	images, shape := c.Inputs[0], c.Inputs[0].Shape()
	if len(shape) < 3 {
		return errs.Invalid("images must have a height, a width and channels, but have shape %v", shape)
	}
	factor, err := kernelutil.Scalar[float32](c.Inputs[1], "contrast_factor")
	if err != nil {
		return err
	}
	input, output := tensor.MustData[float32](images), tensor.MustData[float32](c.OverwriteInput(0, tensor.Float32, shape, images))
	if len(input) == 0 {
		return nil
	}
	size, channels := shape[len(shape)-3:].Size(), shape[len(shape)-1]
	run := min(max(runLength/channels, 1)*channels, size)
	count, bands, cost := len(input)/size, ceilDiv(size, bandRuns*run), min(bandRuns*run, size)/4
	band := func(data []float32, i int) []float32 {
		first := i % bands * bandRuns * run
		return data[i/bands*size:][first:min(first+bandRuns*run, size)]
	}
	totals, columns := kernelutil.TempSlice[float64](c, count*bands*channels), newBuffers[float64](c, run)
	if err := share(c, count*bands, cost, func(worker, i int) {
		copy(totals[i*channels:], sumChannels(columns.of(worker), band(input, i), channels))
	}); err != nil {
		return err
	}
	for image := range count {
		c.Poll()
		foldChannels(totals[image*bands*channels:][:bands*channels], channels)
	}
	buffers := newBuffers[float32](c, run)
	return share(c, count*bands, cost, func(worker, i int) {
		means := buffers.of(worker)
		for k, total := range totals[i/bands*bands*channels:][:channels] {
			means[k] = float32(total / float64(size/channels))
		}
		for done := channels; done < run; done *= 2 {
			copy(means[done:], means[:done])
		}
		stretch(c, band(output, i), band(input, i), means, factor)
	})
}

var sumFloat32s = vector.FindReduction("Sum", tensor.Float32)

// sumChannels returns the sum of some pixels. Columns has room for the sums of a run's elements.
func sumChannels(columns []float64, pixels []float32, channels int) []float64 {
	columns = columns[:min(len(columns), len(pixels))]
	run, runs := len(columns), len(pixels)/len(columns)
	sumFloat32s.Columns(vector.Matrix(columns, 0, 1, run), vector.Matrix(pixels, run, runs, run), runs, run, false)
	for i, value := range pixels[runs*run:] {
		columns[i] += float64(value)
	}
	return foldChannels(columns, channels)
}

// foldChannels adds some pixels into the first, and returns that.
func foldChannels(pixels []float64, channels int) []float64 {
	for i := len(pixels) - 1; i >= channels; i-- {
		pixels[i-channels] += pixels[i]
	}
	return pixels[:channels]
}

var subtract, multiply, add = vector.Find("Sub", tensor.Float32), vector.Find("Mul", tensor.Float32), vector.Find("Add", tensor.Float32)

// stretch scales the distances of some runs from a run of means.
func stretch(c *op.Context, out, in, means []float32, factor float32) {
	factors := []float32{factor}
	for first := 0; first < len(in); first += len(means) {
		c.Poll()
		run := out[first:min(first+len(means), len(in))]
		vector.Binary(subtract, run, in[first:][:len(run)], means)
		vector.Binary(multiply, run, run, factors)
		vector.Binary(add, run, run, means)
	}
}
