package text

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	casePiece     = 1 << 12 // the bytes that change case between polls
	maxCaseGrowth = 3       // ΐ has two bytes, and its capital six
)

// newerLetters are the runs of letters that got a case in Unicode 16 and 17. TensorFlow has them, and package cases doesn't.
var newerLetters = []struct{ capital, small, count rune }{
	{0x1C89, 0x1C8A, 1}, {0xA7CB, 0x264, 1}, {0xA7CC, 0xA7CD, 1}, {0xA7CE, 0xA7CF, 1}, {0xA7D2, 0xA7D3, 1},
	{0xA7D4, 0xA7D5, 1}, {0xA7DA, 0xA7DB, 1}, {0xA7DC, 0x19B, 1}, {0x10D50, 0x10D70, 22}, {0x16EA0, 0x16EBB, 25},
}

var lowerNewer, upperNewer = newerReplacers()

func newerReplacers() (lower, upper *strings.Replacer) {
	var down, up []string
	for _, run := range newerLetters {
		for i := range run.count {
			capital, small := string(run.capital+i), string(run.small+i)
			down, up = append(down, capital, small), append(up, small, capital)
		}
	}
	return strings.NewReplacer(down...), strings.NewReplacer(up...)
}

// hasNewerLetter looks only for the letters' first bytes, which most text lacks.
func hasNewerLetter(text string) bool {
	return slices.ContainsFunc([]byte{0xC6, 0xC9, 0xE1, 0xEA, 0xF0}, func(b byte) bool { return strings.IndexByte(text, b) >= 0 })
}

// changeCase changes the 26 letters from first or, if the encoding is UTF-8, all that Unicode can.
func changeCase(first byte, caser func(language.Tag, ...cases.Option) cases.Caser, newer *strings.Replacer) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		switch encoding := n.Str("encoding"); encoding {
		case "":
			return each(1, func(b *builder, text string) string { return flipLetters(b, text, first) }), nil
		case "utf-8":
			return each(2*scanCost, func(b *builder, text string) string { return recase(b, text, caser(language.Und), newer) }), nil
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
func recase(b *builder, text string, caser cases.Caser, newer *strings.Replacer) string {
	for text, _, _ = strings.Cut(text, "\x00"); text != ""; {
		b.Poll()
		size := casePieceSize(text)
		piece := validUTF8(text[:size])
		if hasNewerLetter(piece) {
			piece = newer.Replace(piece)
		}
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
	if space := strings.LastIndexAny(text[:casePiece], kernelutil.Spaces); space > 0 {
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
