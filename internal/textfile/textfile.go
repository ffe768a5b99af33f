// Package textfile turns a file's bytes into text.
package textfile

import (
	"bytes"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Read returns the text of a file, as [Decode] gives it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errs.From(err)
	}
	defer file.Close()
	data, err := budget.ReadAll(file)
	if err != nil {
		return nil, errs.From(err)
	}
	return Decode(data)
}

// Decode returns a file's text without its byte-order mark. The file must be UTF-8,
// which is not copied, or UTF-16 with a mark.
func Decode(data []byte) ([]byte, error) {
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(text) {
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Damage gives U+FFFD, not an error.
		if bad := bytes.IndexRune(text, utf8.RuneError); bad >= 0 {
			return nil, errs.Invalid("line %d is not UTF-8: save the text as UTF-8", Line(text, bad))
		}
	}
	if nul := bytes.IndexByte(text, 0); nul >= 0 { // UTF-16 with no mark, and UTF-32, can pass for UTF-8 with NULs.
		return nil, errs.Invalid("line %d is not UTF-8 text, because it has a NUL byte: save the text as UTF-8", Line(text, nul))
	}
	return text, nil
}

// Line returns the number of the line that holds a byte, counting from 1.
func Line(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
