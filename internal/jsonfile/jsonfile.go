// Package jsonfile reads JSON that people wrote.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Decode reads one value. If strict, a key that the value lacks is an error. Errors name the line or the key.
func Decode(data []byte, value any, strict bool) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return errs.Invalid("not text: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // A float64 would round a large integer.
	if strict {
		decoder.DisallowUnknownFields()
	}
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	err = decoder.Decode(value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errs.Invalid("line %d: %w", line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "it"
		if mismatch.Field != "" {
			subject = strconv.Quote(mismatch.Field)
		}
		return errs.Invalid("line %d: %s must be %s, not a JSON %s", line(mismatch.Offset), subject, describe(mismatch.Type), mismatch.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errs.Invalid("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errs.Invalid("it ends in the middle of its JSON")
	case err != nil:
		if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok { // It has no type of its own.
			return errs.Invalid("unknown key %s; the keys are %s", key, wording.Choices(keysOf(reflect.TypeOf(value), "")))
		}
		return errs.Invalid("%w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errs.Invalid("line %d: there is more after the end of the JSON", line(decoder.InputOffset()))
	}
	return nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "a list"
	case reflect.Int:
		return "a whole number"
	}
	return "a " + t.Kind().String()
}

// keysOf returns the keys that a type's tags name, with nested ones as "outer.inner".
func keysOf(t reflect.Type, prefix string) (keys []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keysOf(t.Elem(), prefix)
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				keys = append(append(keys, prefix+name), keysOf(field.Type, prefix+name+".")...)
			}
		}
	}
	return keys
}
