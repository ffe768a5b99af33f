package jpeg

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// output is an image that is being made from some components' planes.
type output struct {
	image   *tensor.Tensor
	inputs  []component
	convert converter
	done    int // rows
}

func (o *output) render(first, end int) {
	width := o.image.Shape()[1]
	pixels, line, padded := tensor.MustData[uint8](o.image), width*o.image.Shape()[2], width+maxSampling
	buffers := make([]uint8, len(o.inputs)*padded)
	var samples [maxComponents][]uint8
	for y := first; y < end; y++ {
		for i := range o.inputs {
			samples[i] = o.inputs[i].upsampled(y, buffers[i*padded:][:padded])[:width]
		}
		o.convert(pixels[y*line:][:line], samples)
	}
}

// finish renders the rest of so many rows, and makes any others black.
func (o *output) finish(c *op.Context, rows int) error {
	const band = 16 // rows that share their buffers
	line := o.image.Shape()[1:].Size()
	kernelutil.Clear(c, tensor.MustData[uint8](o.image)[rows*line:])
	return c.Parallel(ceilDiv(rows-o.done, band), band*line/4, func(first, end int) { o.render(o.done+first*band, min(o.done+end*band, rows)) })
}
