// Package png decodes PNG files to the pixels that TensorFlow gives, and encodes them.
//
// Package image/png won't do for either. It refuses flaws that TensorFlow passes over, hides the
// gamma that a conversion to gray depends on, and chooses the channels of a file by its pixels.
package png

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/codec/inflate"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Magic is how a PNG file begins.
const Magic = "\x89PNG\r\n\x1a\n"

// Shape returns the height, width and samples of a pixel that a file's header gives.
func Shape(contents string) (tensor.Shape, error) {
	h, _, err := readHeader(contents)
	return tensor.Shape{h.height, h.width, h.samples()}, err
}

// Decode returns a temporary tensor of shape [height, width, channels]. If channels is 0, it is the file's own.
func Decode[T uint8 | uint16](c *op.Context, contents string, channels int) (*tensor.Tensor, error) {
	f, err := readFile(c, contents)
	if err != nil {
		return nil, err
	}
	channels = cmp.Or(channels, f.channels())
	image := c.Temp(tensor.DTypeOf[T](), tensor.Shape{f.height, f.width, channels})
	pixels, convert := tensor.MustData[T](image), newConverter[T](f, channels)
	err = f.eachRow(c, func(row []byte, y int, p pass) {
		convert(pixels[(y*f.width+p.left)*channels:(y+1)*f.width*channels], p.across*channels, row)
	})
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errs.Invalid("the PNG's compressed pixels are truncated")
	case errors.Is(err, op.ErrAborted):
		return nil, err
	case err != nil:
		return nil, errs.Invalid("the PNG's compressed pixels are damaged: %w", err)
	}
	return image, nil
}

// pass is a grid of pixels that are stored together.
type pass struct{ top, left, down, across int }

func (h header) passes() []pass {
	if h.interlaced {
		return []pass{{0, 0, 8, 8}, {0, 4, 8, 8}, {4, 0, 8, 4}, {0, 2, 4, 4}, {2, 0, 4, 2}, {0, 1, 2, 2}, {1, 0, 2, 1}}
	}
	return []pass{{0, 0, 1, 1}}
}

// bandBytes is about how much is decompressed at once.
const bandBytes = 32 << 10

// eachRow decompresses and unfilters the rows of each pass. It ignores any data after them.
// While one thread decompresses a band of rows, another may unfilter and visit the band before.
func (f *file) eachRow(c *op.Context, visit func(row []byte, y int, p pass)) error {
	stream := inflate.NewReader(c, f.data)
	bits := f.depth * f.samples()
	size := func(width int) int { return 1 + (width*bits+7)/8 } // A row begins with its filter.
	longest := size(f.width)
	bandRows := min(max(bandBytes/longest, 1), f.height)
	buffers := op.Scratch[byte](c, (2*bandRows+1)*longest)
	for _, p := range f.passes() {
		if p.left >= f.width {
			continue
		}
		n, y := size((f.width-p.left+p.across-1)/p.across), p.top
		saved, next, band := buffers[:n], buffers[n:n], buffers[(1+bandRows)*n:][:0]
		clear(saved)
		var failures [2]error
		stages := func(_, stage int) {
			if stage == 0 {
				_, failures[0] = io.ReadFull(stream, next)
				return
			}
			above := saved
			for row := range slices.Chunk(band, n) {
				if failures[1] = unfilter(row[0], row[1:], above[1:], (bits+7)/8); failures[1] != nil {
					return
				}
				visit(row[1:], y, p)
				y, above = y+p.down, row
			}
			copy(saved, above)
		}
		for unread := (f.height - p.top + p.down - 1) / p.down; unread > 0 || len(band) > 0; band, next = next, band {
			next, unread = next[:min(unread, bandRows)*n], max(unread-bandRows, 0)
			if c.Poll(); len(band) == 0 || len(next) == 0 {
				stages(0, 0)
				stages(0, 1)
			} else if err := c.Each(2, stages); err != nil {
				return err
			}
			if err := cmp.Or(failures[1], failures[0]); err != nil {
				return err
			}
		}
	}
	if _, err := stream.Read(buffers[:1]); !errors.Is(err, io.EOF) { // This checks the sum, if the stream ends here.
		return err
	}
	return nil
}
