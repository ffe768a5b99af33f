// Package gif decodes GIF files to the pixels that TensorFlow gives.
//
// TensorFlow differs from a browser, and from package image/gif. Its image is as large as the largest frame,
// whatever the screen's size. Each frame is drawn over the one before, whatever its disposal method, and the first over black.
// A file ends before the first frame that is incomplete.
package gif

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Magic is how a GIF file begins.
const Magic = "GIF8"

// Shape returns the frames, height, width and channels that a file declares.
func Shape(c *op.Context, contents string) (tensor.Shape, error) {
	declared, err := declaredExtent(c, contents)
	return declared.shape(), err
}

// extent is the size of some frames.
type extent struct {
	frames, height, width int
	largest               int // the last frame that enlarged the image
}

func (e *extent) add(f *frame) {
	if e.frames++; f.height > e.height || f.width > e.width {
		e.height, e.width, e.largest = max(e.height, f.height), max(e.width, f.width), f.number
	}
}

func (e *extent) shape() tensor.Shape { return tensor.Shape{e.frames, e.height, e.width, 3} }

func declaredExtent(c *op.Context, contents string) (e extent, err error) {
	err = eachFrame(c, contents, func(f *frame) (bool, error) {
		e.add(f)
		return true, nil
	})
	return e, err
}

// measure returns the shape of a file's first frames, at most limit. The file ends before a frame
// that lacks pixels, so this counts those of each frame that could change the shape.
func (d *dictionary) measure(c *op.Context, contents string, limit int) (tensor.Shape, error) {
	declared, err := declaredExtent(c, contents)
	if err != nil {
		return nil, err
	}
	var whole extent
	err = eachFrame(c, contents, func(f *frame) (bool, error) {
		pixels, err := d.decompress(c, nil, f)
		if err != nil {
			return false, err
		}
		if pixels < f.height*f.width {
			return false, f.endFile(errs.Invalid("the GIF's first frame ends after %d of its %d pixels", pixels, f.height*f.width))
		}
		whole.add(f)
		return f.number < max(limit-1, declared.largest), nil
	})
	whole.frames = min(whole.frames, limit)
	return whole.shape(), err
}

// Decode returns a file's first frames, at most limit, as a temporary uint8 tensor of shape [frames, height, width, 3].
func Decode(c *op.Context, contents string, limit int) (*tensor.Tensor, error) {
	lzw := new(dictionary)
	shape, err := lzw.measure(c, contents, limit)
	if err != nil {
		return nil, err
	}
	image := c.Temp(tensor.Uint8, shape)
	indices := tensor.MustData[uint8](c.Temp(tensor.Uint8, shape[1:3]))
	pixels, size := tensor.MustData[uint8](image), 3*len(indices)
	var previous []uint8
	return image, eachFrame(c, contents, func(f *frame) (bool, error) {
		if _, err := lzw.decompress(c, indices[:f.height*f.width], f); err != nil {
			return false, err
		}
		canvas := pixels[f.number*size:][:size]
		if err := beginCanvas(c, canvas, previous); err != nil {
			return false, err
		}
		previous = canvas
		return f.number+1 < shape[0], f.draw(c, canvas, shape[1], shape[2], indices)
	})
}

// beginCanvas copies the previous frame, or makes the first black.
func beginCanvas(c *op.Context, canvas, previous []uint8) error {
	const run = 16 // bytes in a nanosecond
	return c.Parallel((len(canvas)+run-1)/run, 1, func(first, end int) {
		if part := canvas[first*run : min(end*run, len(canvas))]; previous == nil {
			clear(part)
		} else {
			copy(part, previous[first*run:])
		}
	})
}

// rowOrder returns the first row and the step of each pass over a frame.
func (f *frame) rowOrder() [][2]int {
	if f.interlaced {
		return [][2]int{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
	}
	return [][2]int{{0, 1}}
}

// draw paints the part of a frame that lies on a canvas.
func (f *frame) draw(c *op.Context, canvas []uint8, height, width int, indices []uint8) error {
	if f.palette == "" {
		return errs.Invalid("the GIF's frame %d has no palette", f.number)
	}
	visible := min(f.width, width-f.left)
	for _, pass := range f.rowOrder() {
		for y := pass[0]; y < f.height; y, indices = y+pass[1], indices[f.width:] {
			c.Poll()
			if f.top+y >= height || visible <= 0 {
				continue
			}
			row := canvas[3*((f.top+y)*width+f.left):]
			for x, index := range indices[:visible] {
				switch at := 3 * int(index); {
				case int(index) == f.transparent:
				case at >= len(f.palette):
					return errs.Invalid("the GIF's frame %d has color %d, but a palette of %d", f.number, index, len(f.palette)/3)
				default:
					row[3*x], row[3*x+1], row[3*x+2] = f.palette[at], f.palette[at+1], f.palette[at+2]
				}
			}
		}
	}
	return nil
}
