package conv

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

//go:generate go run ./generate

// tiesArgs is the arguments of a routine that takes the gradient of some windows, each of which is a row of channels.
type tiesArgs struct {
	output, input    unsafe.Pointer
	pooled, gradient unsafe.Pointer // from the first window
	taps             []int64        // the bytes before each of the first window's pixels
	step             int            // the bytes from a window's pixel to the next window's

	windows, tapCount, channels int
}

// maxPool3DGrad, like TensorFlow's, gives a window's whole gradient to every element that is near its orig_output.
func maxPool3DGrad[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	const maxUnpolledReads = 1 << 20
	path, err := simd.Chosen()
	if err != nil {
		return nil, err
	}
	size, routine := tensor.DTypeOf[T]().Size(), tiesFloat32
	if size == 8 {
		routine = tiesFloat64
	}
	return maxPoolGradWith(n, func(c *op.Context, g *geometry, output, input, gradient []T) error {
		pooled, pixelSize := tensor.MustData[T](c.Inputs[1]), g.channels*size
		maxStretch := maxUnpolledReads/max(min(g.taps(), len(input))*g.channels, 1) + 1
		return spreadByImages(c, g, output, func(first, end int) {
			a := tiesArgs{output: unsafe.Pointer(&output[0]), input: unsafe.Pointer(&input[0]), step: g.axes[cols].stride * pixelSize, channels: g.channels}
			taps := make([]tap, 0, usualTaps)
			for w := g.windowAt(first); w.output < end && !c.Aborted.Load(); w.skip(a.windows) {
				taps, a.taps = w.appendRuns(taps[:0], 1), a.taps[:0]
				for _, t := range taps {
					a.taps = append(a.taps, int64(t.pixel*pixelSize))
				}
				a.pooled, a.gradient = unsafe.Pointer(&pooled[w.output*g.channels]), unsafe.Pointer(&gradient[w.output*g.channels])
				a.windows, a.tapCount = min(w.stretch(), maxStretch), len(taps)
				runTies(path, routine, &a)
			}
		})
	})
}
