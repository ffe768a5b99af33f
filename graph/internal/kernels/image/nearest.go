package image

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func nearest(c *op.Context, r *resizing, out *tensor.Tensor) error {
	rows, cols := table(c, r.to.height, r.rows.pick), table(c, r.to.width, r.cols.pick)
	return copyNearest(c, out, r.to, c.Inputs[0], r.from, func(i int) grid { return grid{image: i, rows: rows, cols: cols} })
}

// copyNearest fills the grid of each new image from the low ends of its blends. It copies bytes, and so serves every plain type.
func copyNearest(c *op.Context, out *tensor.Tensor, to batch, in *tensor.Tensor, from batch, gridOf func(image int) grid) error {
	size := from.channels * out.DType().Size()
	from.channels, to.channels = size, size
	input, output := in.Bytes(), out.Bytes()
	return to.eachRun(c, 1+size/16, func(image, row, first, end int) {
		g := gridOf(image)
		if end = min(end, len(g.cols)); row < len(g.rows) && first < end {
			run := lineOf(output, to, image, g.top+row)[(g.left+first)*size:]
			pickPixels(run, lineOf(input, from, g.image, int(g.rows[row].low)), g.cols[first:end], size)
		}
	})
}

// pickPixels copies pixels of so many bytes.
func pickPixels(out, row []byte, cols []blend, size int) {
	switch {
	case size > 32:
		for x, col := range cols {
			copy(out[x*size:], row[int(col.low)*size:][:size])
		}
	case size >= 16:
		pickEnds[[16]byte](out, row, cols, size)
	case size >= 8:
		pickEnds[[8]byte](out, row, cols, size)
	case size >= 4:
		pickEnds[[4]byte](out, row, cols, size)
	case size >= 2:
		pickEnds[[2]byte](out, row, cols, size)
	default:
		pickEnds[byte](out, row, cols, size)
	}
}

// pickEnds copies each pixel as two words that may overlap, which costs less than a call.
func pickEnds[Word any](out, row []byte, cols []blend, size int) {
	var word Word
	last := size - int(unsafe.Sizeof(word))
	for x, col := range cols {
		to, from := unsafe.Pointer(&out[x*size]), unsafe.Pointer(&row[int(col.low)*size])
		head, tail := *(*Word)(from), *(*Word)(unsafe.Add(from, last))
		*(*Word)(to), *(*Word)(unsafe.Add(to, last)) = head, tail
	}
}

// nearestGradient adds up the pixels that came from each old one. It takes them in TensorFlow's order, row by row, so not in two passes.
func nearestGradient[T kernelutil.Real](c *op.Context, back *resizing, out *tensor.Tensor) error {
	r, err := back.rows.resizing(back.to, back.from, nil)
	if err != nil {
		return err
	}
	if err := checkIndexable(r.to.height * r.to.width); err != nil {
		return err
	}
	g, input, output := filter(nearestTaps).resampling(c, r).gradient(c), tensor.MustData[T](c.Inputs[0]), tensor.MustData[T](out)
	tables := map[int][][]tap{} // by the number of rows, which are adjacent
	for _, rows := range g.rows {
		if c.Poll(); tables[len(rows)] != nil {
			continue
		}
		tables[len(rows)] = tapTable(c, g.to.width, len(rows)*g.from.width, func(taps []tap, x int) []tap {
			for y := range rows {
				c.Poll()
				for _, t := range g.cols[x] {
					taps = append(taps, tap{int32(y*g.from.width) + t.pixel, 1})
				}
			}
			return taps
		})
	}
	n := g.to.channels
	cost := (1 + len(input)/len(output)) * (1 + n/8)
	return share(c, g.to.count*g.to.height, cost*g.to.width, func(_, i int) {
		line, rows := output[i*g.to.line():][:g.to.line()], g.rows[i%g.to.height]
		if len(rows) == 0 {
			kernelutil.Clear(c, line)
			return
		}
		band := input[(i/g.to.height*g.from.height+int(rows[0].pixel))*g.from.line():]
		sumPixels(c, line, items[T]{band, len(rows) * g.from.width, n, n}, tables[len(rows)], cost)
	})
}
