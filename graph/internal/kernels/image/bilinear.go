package image

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// grid is where a rectangle of a new image's pixels lies on an old image.
type grid struct {
	image      int
	top, left  int // of the rectangle
	rows, cols []blend
}

func bilinear[T kernelutil.Real](c *op.Context, r *resizing, out *tensor.Tensor) error {
	rows, cols := table(c, r.to.height, r.rows.linear), table(c, r.to.width, r.cols.linear)
	return interpolate(c, tensor.MustData[float32](out), r.to, tensor.MustData[T](c.Inputs[0]), r.from, func(i int) grid {
		return grid{image: i, rows: rows, cols: cols}
	})
}

// interpolate fills the grid of each new image. As TensorFlow does, it blends along two old rows, and then between them.
// It works on tiles whose two rows stay in the cache, where the next new row may find them.
func interpolate[T kernelutil.Real](c *op.Context, output []float32, to batch, input []T, from batch, gridOf func(image int) grid) error {
	const tileLine, minHeight = 3 << 10, 16
	n := to.channels
	width := min(max(tileLine/n, 1), to.width)
	height := min(max(op.ChunkCost/(width*(n+4)), minHeight), to.height)
	down, across := ceilDiv(to.height, height), ceilDiv(to.width, width)
	buffers := newBuffers[float32](c, 2*(width*n+slack))
	return share(c, to.count*down*across, height*width*(n+4)/2, func(worker, tile int) {
		image, top, left := tile/across/down, tile/across%down*height, tile%across*width
		g := gridOf(image)
		if top >= len(g.rows) || left >= len(g.cols) {
			return
		}
		cols := g.cols[left:min(left+width, len(g.cols))]
		lines, held := items[float32]{buffers.of(worker), 2, len(cols) * n, width*n + slack}, [2]int32{-1, -1}
		hold := func(row, other int32) (slot int32) {
			if held[1] == row || held[0] != row && held[0] == other {
				slot = 1
			}
			if held[slot] != row {
				held[slot] = row
				lerp(lines.data[int(slot)*lines.stride:][:lines.stride], pixels(input[(g.image*from.height+int(row))*from.line():], from), cols)
			}
			return slot
		}
		for i, y := range g.rows[top:min(top+height, len(g.rows))] {
			out := lineOf(output, to, image, g.top+top+i)[(g.left+left)*n:][:lines.size]
			lerp(out, lines, []blend{{hold(y.low, y.high), hold(y.high, y.low), y.fraction}})
		}
	})
}
