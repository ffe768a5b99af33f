package text

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	casePiece     = 1 << 12 // the bytes that change case between polls
	maxCaseGrowth = 3       // ΐ has two bytes, and its capital six
)

// changeCase changes the 26 letters from first or, if the encoding is UTF-8, all that Unicode can.
func changeCase(first byte, caser func(language.Tag, ...cases.Option) cases.Caser) kit.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		switch encoding := n.Str("encoding"); encoding {
		case "":
			return each(1, func(b *builder, text string) string { return flipLetters(b, text, first) }), nil
		case "utf-8":
			return each(2*scanCost, func(b *builder, text string) string { return recase(b, text, caser(language.Und)) }), nil
		default:
			return nil, errs.Invalid(`encoding must be "utf-8", or empty for ASCII, but is %q`, encoding)
		}
	}
}

func flipLetters(b *builder, text string, firstLetter byte) string {
	b.write(text)
	for first, end := range b.Chunks(len(text), 1) {
		piece := b.buffer[first:end]
		for i, letter := range piece {
			if letter-firstLetter < 26 {
				piece[i] ^= 'a' - 'A'
			}
		}
	}
	return b.finish()
}

// recase, like TensorFlow, ends the text at a NUL and replaces what is not UTF-8.
func recase(b *builder, text string, caser cases.Caser) string {
	for text, _, _ = strings.Cut(text, "\x00"); text != ""; {
		b.Poll()
		size := casePieceSize(text)
		piece := validUTF8(text[:size])
		b.grow(maxCaseGrowth * len(piece))
		written, _, _ := caser.Transform(b.buffer[len(b.buffer):cap(b.buffer)], bytesOf(piece), true) // It fails only for lack of room.
		b.buffer, text = b.buffer[:len(b.buffer)+written], text[size:]
	}
	return b.finish()
}

// casePieceSize cuts between words if it can, since the form of a sigma depends on its word.
func casePieceSize(text string) int {
	if len(text) <= casePiece {
		return len(text)
	}
	if space := strings.LastIndexAny(text[:casePiece], kit.Spaces); space > 0 {
		return space
	}
	for size := casePiece; size > casePiece-utf8.UTFMax; size-- {
		if utf8.RuneStart(text[size]) {
			return size
		}
	}
	return casePiece
}

// validUTF8 puts U+FFFD for each fault. [strings.ToValidUTF8] would put one for a run of them.
func validUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var valid []byte
	for text != "" {
		r, size, _ := firstRune(text)
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return string(valid)
}
