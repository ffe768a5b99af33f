// Package jpeg decodes JPEG files (ITU-T T.81) to the pixels that TensorFlow gives on x86-64.
//
// The standard leaves rounding and the treatment of damage to each decoder, so in both this one follows
// libjpeg-turbo. A file goes through four stages: entropy decoding to blocks of coefficients, an inverse DCT
// of each block into its component's plane, and then, a row at a time, upsampling and color conversion.
package jpeg

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Magic is how a JPEG file begins.
const Magic = "\xff\xd8\xff"

// maxSamples is TensorFlow's limit on height × width × components.
const maxSamples = 1<<29 - 1

// Options are the attributes of DecodeJpeg.
type Options struct {
	Channels           int     // 1 or 3, or 0 for the file's own
	Ratio              int     // 1, 2, 4 or 8, by which to shrink the image
	AccurateDCT        bool    // use the slower inverse DCT
	FancyUpscaling     bool    // interpolate a subsampled component, rather than repeat it
	RecoverTruncated   bool    // decode past the end of the data
	AcceptableFraction float32 // the least share of the rows that the data must hold; the others are black
}

// block is the coefficients of 8×8 samples, row by row.
type block [64]int16

// decoder is the state of one file.
type decoder struct {
	Options
	source
	frame
	tables

	scans int // how many have begun
	// buffered says that a block may take several scans, so all coefficients are kept until the last.
	buffered bool
	// mcuRow is the row of the frame's minimum coded units (MCUs) that is being read.
	// lastGoodRow is the last one that the latest scan had data for.
	mcuRow, lastGoodRow int
}

// open reads a file up to the data of its first scan.
func open(c *op.Context, contents string, options Options) (*decoder, *scan, error) {
	if !strings.HasPrefix(contents, Magic[:2]) {
		return nil, nil, errs.Invalid("the contents, of %d bytes, are not a JPEG image", len(contents))
	}
	d := &decoder{Options: options, source: source{c: c, data: contents, pos: 2, mark: 2, end: 2, recovers: options.RecoverTruncated}}
	d.conditioning = defaultConditioning()
	first, err := d.nextScan()
	if err == nil && first == nil {
		err = errs.Invalid("the JPEG has no scan")
	}
	return d, first, err
}

// Shape returns the height, width and components that a file's header gives.
func Shape(c *op.Context, contents string) (tensor.Shape, error) {
	d, _, err := open(c, contents, Options{})
	if err != nil {
		return nil, err
	}
	return tensor.Shape{d.height, d.width, len(d.components)}, nil
}

// Decode returns a temporary uint8 tensor of shape [height, width, channels].
func Decode(c *op.Context, contents string, options Options) (*tensor.Tensor, error) {
	d, first, err := open(c, contents, options)
	if err != nil {
		return nil, err
	}
	d.buffered = d.progressive || len(first.parts) < len(d.components)
	d.Channels = cmp.Or(d.Channels, min(len(d.components), 3))
	convert, inputs, err := d.chooseConverter()
	if err != nil {
		return nil, err
	}
	height, width := ceilDiv(d.height, d.Ratio), ceilDiv(d.width, d.Ratio)
	if height*width*len(d.components) > maxSamples {
		return nil, errs.Invalid("a JPEG of %d by %d by %d is over the limit of %d samples", height, width, len(d.components), maxSamples)
	}
	if err := d.allocate(d.components[:inputs]); err != nil {
		return nil, err
	}
	d.findEnd()
	out, rows := &output{image: c.Temp(tensor.Uint8, tensor.Shape{height, width, d.Channels}), inputs: d.components[:inputs], convert: convert}, height
	if d.buffered {
		err = d.readAllScans(first)
	} else {
		rows, err = d.readOnlyScan(first, out)
	}
	if err != nil {
		return nil, err
	}
	return out.image, out.finish(c, rows)
}

// allocate prepares the components that the output needs, and the coefficients of all.
func (d *decoder) allocate(needed []component) error {
	for i := range needed {
		p := &needed[i]
		if err := d.scale(p); err != nil {
			return err
		}
		p.stride = p.paddedCols*p.blockSize + rowSlack
		p.plane = tensor.MustData[uint8](d.c.Temp(tensor.Uint8, tensor.Shape{d.mcuRows * p.v * p.blockSize, p.stride}))
	}
	rows := 1
	if d.buffered {
		rows = d.mcuRows
	}
	for i := range d.components {
		p := &d.components[i]
		p.blocks = op.Scratch[block](d.c, rows*p.v*p.paddedCols)
	}
	return nil
}

// readOnlyScan fills the planes from a file of one scan, and returns how many of the image's rows they hold.
func (d *decoder) readOnlyScan(s *scan, out *output) (rows int, err error) {
	height := out.image.Shape()[0]
	if err := d.readAndRender(s, out); errors.Is(err, errInterrupted) {
		rows = d.completeRows()
		if float32(rows)/float32(height) < min(d.AcceptableFraction, 1) {
			return 0, errs.Invalid("the JPEG is truncated after %d of its %d rows", rows, height)
		}
		return rows, nil
	} else if err != nil {
		return 0, err
	}
	switch next, err := d.nextScan(); {
	case err != nil && !errors.Is(err, errInterrupted):
		return 0, err
	case next != nil:
		return 0, errs.Invalid("the JPEG has another scan after one that held the whole image")
	}
	return height, nil
}

// completeRows returns how many of the image's rows depend only on the MCUs above the current row.
func (d *decoder) completeRows() int {
	rows := d.mcuRow * d.maxV * 8 / d.Ratio
	for i := range d.components {
		if d.components[i].blendRows {
			return max(rows-d.maxV, 0)
		}
	}
	return rows
}

// readAllScans fills the planes from a file of several scans.
func (d *decoder) readAllScans(first *scan) error {
	if err := d.readScans(first); err != nil {
		return err
	}
	smooth := d.needsSmoothing()
	for i := range d.components {
		if p := &d.components[i]; p.plane != nil {
			if err := d.transformAll(p, smooth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) transformAll(p *component, smooth bool) error {
	if !smooth {
		return d.c.Parallel(p.rows, 20*p.cols, func(first, end int) {
			for row := first; row < end; row++ {
				p.transform(p.blockRow(row), row)
			}
		})
	}
	return d.c.Parallel(p.rows, 200*p.cols, func(first, end int) {
		smoothed := op.Scratch[block](d.c, p.paddedCols) // A block's neighbors need its DC value as it was.
		for row := first; row < end; row++ {
			copy(smoothed, p.blockRow(row))
			for col := range p.cols {
				d.smooth(&smoothed[col], p, row, col)
			}
			p.transform(smoothed, row)
		}
	})
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
