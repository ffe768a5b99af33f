package gif

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	extensionBlock = '!'
	imageBlock     = ','
	graphicControl = 0xf9 // the extension that makes a color transparent
)

// frame is one image of a file, still compressed.
type frame struct {
	number                   int
	left, top, width, height int
	interlaced               bool
	palette                  string // red, green and blue for each color
	transparent              int    // a color, or -1
	literalBits              int
	data                     reader // at the first of its sub-blocks
}

// reader takes fields from the front of a file. After the end it gives zeros.
type reader struct {
	rest      string
	truncated bool
}

func (r *reader) take(n int) (field string) {
	if n > len(r.rest) {
		r.rest, r.truncated = "", true
		return ""
	}
	field, r.rest = r.rest[:n], r.rest[n:]
	return field
}

func (r *reader) byte() int {
	if field := r.take(1); field != "" {
		return int(field[0])
	}
	return 0
}

func (r *reader) uint16() int { return r.byte() | r.byte()<<8 }

// subBlock returns the next part of a block's data, or "" after the last.
func (r *reader) subBlock() string { return r.take(r.byte()) }

func (r *reader) skipSubBlocks(c *op.Context) {
	for r.subBlock() != "" {
		c.Poll()
	}
}

// palette reads the palette that a descriptor's flags announce, or returns the default.
func (r *reader) palette(flags int, otherwise string) string {
	if flags&0x80 == 0 {
		return otherwise
	}
	return r.take(3 * 2 << (flags & 7))
}

// endFile ends a file before a frame, for a cause that is an error only if that leaves no frame.
func (f *frame) endFile(cause error) error {
	if f.number > 0 {
		return nil
	}
	return cause
}

// eachFrame calls visit on each frame while it returns true.
func eachFrame(c *op.Context, contents string, visit func(*frame) (more bool, err error)) error {
	r := &reader{rest: contents}
	r.take(10) // the version and the screen's size
	flags := r.byte()
	r.take(2) // the background color and the aspect ratio
	palette := r.palette(flags, "")
	f, control := frame{}, ""
	for {
		c.Poll()
		switch r.byte() {
		case extensionBlock:
			label, head := r.byte(), r.subBlock()
			if label == graphicControl && control == "" {
				control = head
			}
			if head != "" {
				r.skipSubBlocks(c)
			}
		case imageBlock:
			f.readDescriptor(r, palette, control)
			switch r.skipSubBlocks(c); {
			case r.truncated:
				return f.endFile(errs.Invalid("the GIF is truncated within its first frame"))
			case f.width == 0 || f.height == 0 || f.literalBits > 8:
				return f.endFile(errs.Invalid("the GIF's first frame can't have %d by %d pixels of %d bits", f.height, f.width, f.literalBits))
			}
			if more, err := visit(&f); !more || err != nil {
				return err
			}
			f.number, control = f.number+1, ""
		default: // the trailer, the end of the data, or junk
			return f.endFile(errs.Invalid("the GIF has no frame"))
		}
	}
}

func (f *frame) readDescriptor(r *reader, palette, control string) {
	f.left, f.top, f.width, f.height = r.uint16(), r.uint16(), r.uint16(), r.uint16()
	flags := r.byte()
	f.interlaced, f.palette, f.literalBits = flags&0x40 != 0, r.palette(flags, palette), r.byte()
	f.data, f.transparent = *r, -1
	if len(control) == 4 && control[0]&1 == 1 {
		f.transparent = int(control[3])
	}
}
