package jpeg

import (
	"cmp"
	"strings"

	"github.com/tensortroupe/troupe/messages/errs"
)

// The markers, by their names in T.81's table B.1.
const (
	tem   = 0x01
	sof0  = 0xc0 // baseline
	sof1  = 0xc1 // extended sequential
	sof2  = 0xc2 // progressive
	sof3  = 0xc3 // lossless
	dht   = 0xc4
	sof9  = 0xc9 // sequential, with arithmetic coding
	sof10 = 0xca // progressive, with arithmetic coding
	dac   = 0xcc
	rst0  = 0xd0
	eoi   = 0xd9
	sos   = 0xda
	dqt   = 0xdb
	dnl   = 0xdc
	dri   = 0xdd
	app0  = 0xe0
	app14 = 0xee
	com   = 0xfe
)

// The classes of an entropy coder's tables.
const classDC, classAC = 0, 1

// tables is what the segments before a scan have said.
type tables struct {
	quantizers      [4]*[64]uint16
	huffman         [2][4]*huffmanSpec // by class
	conditioning    [2][16]uint8       // of arithmetic coding, by class
	restartInterval int                // in MCUs, or 0
	jfif, adobe     bool               // whether the file has those segments
	adobeTransform  byte
}

// zigzag gives the place in a block of each coefficient of a scan. A damaged run can overshoot by up to 16.
var zigzag = [64 + 16]uint8{
	0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5, 12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6, 7, 14, 21, 28,
	35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
	63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63,
}

// nextScan reads segments up to the next scan's data. It returns nil at the end of the image.
func (d *decoder) nextScan() (s *scan, err error) {
	for s == nil {
		d.findMarker()
		marker := d.marker
		d.marker = 0
		switch {
		case marker == eoi:
			return nil, nil
		case marker == sos:
			s, err = d.readScanHeader(d.uint16() - 2)
		case marker != tem && marker&^7 != rst0:
			err = d.readSegment(marker)
		}
		if err := cmp.Or(d.err, err); err != nil { // The zeros after the end are not the segment's fault.
			return nil, err
		}
		d.commit()
	}
	return s, nil
}

func (d *decoder) readSegment(marker byte) error {
	var read func(length int) error
	switch {
	case marker == sof0, marker == sof1, marker == sof2, marker == sof9, marker == sof10:
		read = func(length int) error { return d.readFrameHeader(marker, length) }
	case marker == sof3:
		return errs.Invalid("lossless JPEG is not supported")
	case marker == dqt:
		read = d.readQuantizers
	case marker == dht:
		read = d.readHuffmanSpecs
	case marker == dac:
		read = d.readConditioning
	case marker == dri:
		read = d.readRestartInterval
	case marker == app0, marker == app14:
		read = func(length int) error { d.readColorHints(marker, length); return nil }
	case marker&^15 == app0, marker == com, marker == dnl:
		read = func(length int) error { d.skip(length); return nil }
	default:
		return errs.Invalid("the JPEG has the unexpected marker 0xff%02x", marker)
	}
	return read(d.uint16() - 2)
}

// checkUsedUp checks that a segment's contents have left nothing of its length.
func checkUsedUp(segment string, left int) error {
	if left != 0 {
		return errs.Invalid("the JPEG's %s segment has the wrong length", segment)
	}
	return nil
}

func (d *decoder) readRestartInterval(length int) error {
	if length == 2 {
		d.restartInterval = d.uint16()
	}
	return checkUsedUp("DRI", length-2)
}

func (d *decoder) readQuantizers(length int) error {
	for ; length > 0; length -= 65 {
		kind, table := d.byte(), new([64]uint16)
		if kind&15 > 3 {
			return errs.Invalid("the JPEG defines quantization table %d, but the last is 3", kind&15)
		}
		for _, at := range zigzag[:64] {
			if table[at] = uint16(d.byte()); kind > 15 {
				table[at] = table[at]<<8 | uint16(d.byte())
				length--
			}
		}
		d.quantizers[kind&15] = table
	}
	return checkUsedUp("DQT", length)
}

func (d *decoder) readHuffmanSpecs(length int) error {
	for length > 16 {
		kind, spec, total := d.byte(), new(huffmanSpec), 0
		for i := range spec.counts {
			spec.counts[i] = d.byte()
			total += int(spec.counts[i])
		}
		if length -= 17 + total; total > 256 || length < 0 {
			return errs.Invalid("the JPEG has a Huffman table of %d codes, which is too many", total)
		}
		spec.symbols = d.text(total)
		if kind&^0x13 != 0 {
			return errs.Invalid("the JPEG defines the unknown Huffman table 0x%02x", kind)
		}
		d.huffman[kind>>4][kind&3] = spec
	}
	return checkUsedUp("DHT", length)
}

func (d *decoder) readConditioning(length int) error {
	for ; length > 0; length -= 2 {
		kind, value := d.byte(), d.byte()
		if kind>>4 > classAC || kind>>4 == classDC && value&15 > value>>4 {
			return errs.Invalid("the JPEG has the invalid arithmetic conditioning 0x%02x for table 0x%02x", value, kind)
		}
		d.conditioning[kind>>4][kind&15] = value
	}
	return checkUsedUp("DAC", length)
}

// readColorHints reads a segment that may be JFIF's or Adobe's.
func (d *decoder) readColorHints(marker byte, length int) {
	switch head := d.text(min(max(length, 0), 14)); {
	case marker == app0 && len(head) == 14 && strings.HasPrefix(head, "JFIF\x00"):
		d.jfif = true
	case marker == app14 && len(head) >= 12 && strings.HasPrefix(head, "Adobe"):
		d.adobe, d.adobeTransform = true, head[11]
	}
	d.skip(length - 14)
}

func (s *source) text(n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = s.byte()
	}
	return string(text)
}
