package jpeg

import (
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	maxSide       = 65500 // libjpeg's limit
	maxComponents = 4
	maxSampling   = 4
)

// frame is an image's size and components.
type frame struct {
	progressive, arithmetic bool
	height, width           int
	components              []component
	maxH, maxV              int // the greatest sampling factors
	mcuRows, mcuCols        int
}

// component is one channel of a frame.
type component struct {
	id, quantizerID byte
	h, v            int // sampling factors: the blocks across and down an MCU
	rows, cols      int // of blocks, without those that only fill an MCU
	paddedCols      int // with those, and with any that fill a group

	quantizer   *[64]uint16 // as it was at the component's first scan
	multipliers block       // what idct dequantizes by
	blocks      []block     // all if the decoder is buffered, and otherwise those of a row of MCUs
	// progress is that after the latest scan, and earlier that before it.
	progress, earlier progress

	// The rest is set only if the output needs the component.
	blockSize int // the side of a block in the plane
	idct      idct
	routine   int // that does the same in vectors, unless the size is 1
	plane     []uint8
	stride    int
	upsampler
}

func (d *decoder) readFrameHeader(marker byte, length int) error {
	precision, height, width, count := d.byte(), d.uint16(), d.uint16(), int(d.byte())
	switch {
	case d.components != nil:
		return errs.Invalid("the JPEG has two frame headers")
	case precision != 8:
		return errs.Invalid("the JPEG's samples must have 8 bits, but have %d", precision)
	case min(height, width) == 0 || max(height, width) > maxSide:
		return errs.Invalid("the JPEG's sides must be from 1 to %d, but are %d and %d", maxSide, height, width)
	case count != 1 && count != 3 && count != 4:
		return errs.Invalid("the JPEG must have 1, 3 or 4 components, but has %d", count)
	}
	d.frame = frame{
		progressive: marker == sof2 || marker == sof10, arithmetic: marker >= sof9,
		height: height, width: width, components: make([]component, count),
	}
	for i := range d.components {
		id, factors, quantizerID := d.byte(), int(d.byte()), d.byte()
		h, v := factors>>4, factors&15
		if min(h, v) < 1 || max(h, v) > maxSampling {
			return errs.Invalid("the JPEG's sampling factors must be from 1 to %d, but are %d and %d", maxSampling, h, v)
		}
		d.components[i] = component{id: id, quantizerID: quantizerID, h: h, v: v, progress: noProgress()}
		d.maxH, d.maxV = max(d.maxH, h), max(d.maxV, v)
	}
	d.mcuRows, d.mcuCols = ceilDiv(height, 8*d.maxV), ceilDiv(width, 8*d.maxH)
	for i := range d.components {
		p := &d.components[i]
		p.rows, p.cols, p.paddedCols = ceilDiv(height*p.v, 8*d.maxV), ceilDiv(width*p.h, 8*d.maxH), ceilDiv(d.mcuCols*p.h, blockGroup)*blockGroup
	}
	return checkUsedUp("SOF", length-6-3*count)
}

// scale chooses how a component reaches the size of the output. As far as it can,
// a subsampled one is shrunk less by the inverse DCT rather than upsampled after.
func (d *decoder) scale(p *component) error {
	size := 8 / d.Ratio
	mcuWidth, mcuHeight := d.maxH*size, d.maxV*size
	for size < 8 && mcuWidth%(2*p.h*size) == 0 && mcuHeight%(2*p.v*size) == 0 {
		size *= 2
	}
	if mcuWidth%(p.h*size) != 0 || mcuHeight%(p.v*size) != 0 {
		return errs.Invalid("the JPEG's sampling factors %d and %d don't divide its greatest, %d and %d", p.h, p.v, d.maxH, d.maxV)
	}
	p.blockSize = size
	p.idct, p.routine = chooseIDCT(size, d.AccurateDCT)
	p.upsampler = upsampler{
		height: ceilDiv(d.height*p.v*size, 8*d.maxV), width: ceilDiv(d.width*p.h*size, 8*d.maxH),
		down: mcuHeight / (p.v * size), across: mcuWidth / (p.h * size),
	}
	if d.FancyUpscaling && d.Ratio < 8 {
		p.chooseBlending()
	}
	return nil
}

// latchQuantizer fixes a component's table at its first scan, since a later segment may reuse the number.
func (d *decoder) latchQuantizer(p *component) error {
	if p.quantizer != nil {
		return nil
	}
	if int(p.quantizerID) >= len(d.quantizers) || d.quantizers[p.quantizerID] == nil {
		return errs.Invalid("the JPEG lacks quantization table %d", p.quantizerID)
	}
	p.quantizer = d.quantizers[p.quantizerID]
	p.multipliers = multipliers(p.quantizer, p.blockSize == 8 && !d.AccurateDCT)
	return nil
}

func (p *component) block(row, col int) *block { return &p.blocks[row*p.paddedCols+col] }

func (p *component) blockRow(row int) []block { return p.blocks[row*p.paddedCols:][:p.paddedCols] }

// transform writes the samples of a row of blocks to the plane.
func (p *component) transform(blocks []block, row int) {
	out := p.plane[row*p.blockSize*p.stride:][:p.blockSize*p.stride]
	if path != simd.Go && p.blockSize > 1 {
		runBlocks(path, p.routine, &blockArgs{out: &out[0], blocks: &blocks[0], multipliers: &p.multipliers, count: len(blocks), stride: p.stride})
		return
	}
	for col := range blocks[:p.cols] {
		p.idct(out[col*p.blockSize:], p.stride, &blocks[col], &p.multipliers)
	}
}
