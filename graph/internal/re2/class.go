package re2

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// class is a set of characters.
type class struct {
	bytes  [4]uint64 // a bit for each byte that is a member by itself
	ranges []rune
	// RE2 doesn't check the encoding closely for a class that has all of non-ASCII, such as . or [^a].
	takesMalformed bool
}

func newClass(ranges []rune) class {
	if slices.Equal(ranges, []rune{anyByte, anyByte}) {
		return class{bytes: [4]uint64{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}}
	}
	c := class{ranges: ranges}
	for i := 0; i < len(ranges) && ranges[i] <= utf8.RuneSelf; i += 2 {
		for r := ranges[i]; r <= min(ranges[i+1], unicode.MaxASCII); r++ {
			c.bytes[r/64] |= 1 << (r % 64)
		}
		c.takesMalformed = ranges[i+1] == unicode.MaxRune
	}
	return c
}

func (c *class) hasByte(b byte) bool { return c.bytes[b/64]>>(b%64)&1 != 0 }

// sizeAt returns the size of the character at a position, or 0 if there is no member there.
func (c *class) sizeAt(text string, at int) int {
	switch {
	case at == len(text):
		return 0
	case c.hasByte(text[at]):
		return 1
	}
	return c.multibyteSize(text[at:])
}

func (c *class) markFirstBytes(first *[256]bool) {
	for b := range first {
		first[b] = first[b] || c.hasByte(byte(b))
	}
	for span := range slices.Chunk(c.ranges, 2) {
		for b := leadByte(max(span[0], utf8.RuneSelf)); span[1] >= utf8.RuneSelf && b <= leadByte(span[1]); b++ {
			first[b] = true
		}
	}
}

// leadByte returns the first byte of a character that takes several.
func leadByte(r rune) rune {
	switch {
	case r < 0x800:
		return 0xC0 | r>>6
	case r < 0x10000:
		return 0xE0 | r>>12
	}
	return 0xF0 | r>>18
}

// multibyteSize returns the size of the character of several bytes that text starts with, or 0 if that is no member.
func (c *class) multibyteSize(text string) int {
	r, size, wellFormed := decode(text)
	if c.takesMalformed {
		return size
	}
	// Within a range, r falls on its start or just before its end.
	if i, exact := slices.BinarySearch(c.ranges, r); wellFormed && (exact || i%2 == 1) {
		return size
	}
	return 0
}

// decode reads a lead byte and its continuation bytes, or returns size 0. A surrogate is
// well formed, but an overlong encoding and a value past the last code point are not.
func decode(text string) (r rune, size int, wellFormed bool) {
	var least rune
	switch lead := rune(text[0]); {
	case lead < 0xC2 || lead > 0xF4:
		return 0, 0, false
	case lead < 0xE0:
		r, size, least = lead&0x1F, 2, 0x80
	case lead < 0xF0:
		r, size, least = lead&0x0F, 3, 0x800
	default:
		r, size, least = lead&0x07, 4, 0x10000
	}
	for i := 1; i < size; i++ {
		if i == len(text) || utf8.RuneStart(text[i]) {
			return 0, 0, false
		}
		r = r<<6 | rune(text[i]&0x3F)
	}
	return r, size, least <= r && r <= unicode.MaxRune
}
