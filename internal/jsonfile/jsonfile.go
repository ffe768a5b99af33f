// Package jsonfile reads JSON that people wrote.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensortroupe/troupe/messages/errs"
)

// Decode reads one value. If strict, a key that the value lacks is an error. Errors name the line.
func Decode(data []byte, value any, strict bool) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return errs.Invalid("not text: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if strict {
		decoder.DisallowUnknownFields()
	}
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	err = decoder.Decode(value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errs.Invalid("line %d: %w", line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errs.Invalid("line %d: %q can't be a JSON %s", line(mismatch.Offset), mismatch.Field, mismatch.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errs.Invalid("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errs.Invalid("it ends in the middle of its JSON")
	case err != nil:
		return errs.Invalid("%w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errs.Invalid("line %d: there is more after the end of the JSON", line(decoder.InputOffset()))
	}
	return nil
}
