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

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tensortroupe/troupe/internal/textfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Decode reads one value. A repeated key is an error. If strict, so is a key that the value lacks.
// Errors name the line or the key.
func Decode(data []byte, value any, strict bool) error {
	text, err := textfile.Decode(data)
	if err == nil {
		err = Check(text)
	}
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // A float64 would round a large integer.
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err = decoder.Decode(value); err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "the JSON"
		if mismatch.Field != "" {
			subject = strconv.Quote(mismatch.Field)
		}
		return errs.Invalid("line %d: %s must be %s, not a JSON %s", textfile.Line(text, int(mismatch.Offset)), subject, describe(mismatch.Type), mismatch.Value)
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok { // It has no type of its own.
		return errs.Invalid("unknown key %s; the keys are %s", key, wording.Choices(keysOf(reflect.TypeOf(value), "")))
	}
	return errs.Invalid("%w", err)
}

// Check returns an error, which names the line, unless text is one JSON value. It doesn't copy the text.
// Unlike package json, it refuses an escape that is no character, such as \ud800, and a repeated key.
func Check(text []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	_, err := decoder.ReadValue()
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errs.Invalid("the JSON is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errs.Invalid("the JSON ends in the middle of a value")
	case isSyntax && errors.Is(err, jsontext.ErrDuplicateName):
		return errs.Invalid("line %d: key %q is given twice", textfile.Line(text, int(syntax.ByteOffset)), syntax.JSONPointer.LastToken())
	case isSyntax:
		return errs.Invalid("line %d: %w", textfile.Line(text, int(syntax.ByteOffset)), syntax.Err)
	}
	if rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return errs.Invalid("line %d: there is more after the end of the JSON", textfile.Line(text, len(text)-len(rest)))
	}
	return err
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
