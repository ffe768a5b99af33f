package feed

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/jsonfile"
	"github.com/tensortroupe/troupe/messages/errs"
)

// fromJSON reads a value, nested lists of values, or an object that has those by key.
func (f feed) fromJSON(text []byte) (*tensor.Tensor, error) {
	if err := jsonfile.Check(text); err != nil && bareNotFinite.Match(text) {
		return nil, fmt.Errorf(`%w; JSON has no NaN or Infinity, so write those as "NaN" and "Infinity"`, err)
	} else if err != nil {
		return nil, err
	}
	text, err := f.member(text)
	if err != nil {
		return nil, err
	}
	var l lists
	at := make([]int, 0, tensor.MaxRank)
	if err := l.walk(newDecoder(text), at); err != nil { // The shape is checked before memory is taken.
		return nil, err
	}
	for _, dtype := range f.typesFor(l.hasText, bytes.Contains(text, []byte("."))) {
		if l.elements, err = newElements(dtype, l.shape); err != nil {
			return nil, err
		}
		if err = l.walk(newDecoder(text), at); err == nil {
			return l.elements.Tensor, nil
		}
	}
	return nil, err
}

// typesFor returns the types to try for some JSON, in order.
func (f feed) typesFor(hasText, hasPoint bool) []tensor.DType {
	switch {
	case f.DType != tensor.Invalid:
		return []tensor.DType{f.DType}
	case hasText && !f.isBare:
		return []tensor.DType{tensor.String}
	case hasPoint:
		return []tensor.DType{tensor.Float32, tensor.String}
	}
	return []tensor.DType{tensor.Int32, tensor.Float32, tensor.Bool, tensor.String}
}

// decoder reads JSON that has been checked, so it can't fail. What it returns is part of the text.
type decoder struct {
	*jsontext.Decoder
	text []byte
}

func newDecoder(text []byte) decoder {
	return decoder{jsontext.NewDecoder(bytes.NewBuffer(text)), text} // A Buffer is read in place.
}

func (d decoder) value() []byte {
	value, _ := d.ReadValue()
	end := int(d.InputOffset())
	return d.text[end-len(value) : end]
}

// scalar returns a string's contents, or the text of any other value.
func (d decoder) scalar() string {
	value := d.value()
	if value[0] != '"' {
		return view(value)
	}
	if contents := view(value[1 : len(value)-1]); !strings.Contains(contents, `\`) {
		return contents
	}
	contents, _ := jsontext.AppendUnquote(nil, value)
	return view(contents)
}

// member returns the feed's member of an object, or all of any other value.
func (f feed) member(text []byte) ([]byte, error) {
	d := newDecoder(text)
	if first, _ := d.ReadToken(); first.Kind() != '{' {
		if f.key != "" {
			return nil, errs.Invalid("the file is not a JSON object, so it has no key %q", f.key)
		}
		return text, nil
	}
	members := map[string][]byte{}
	for d.PeekKind() == '"' {
		key := d.scalar()
		members[key] = d.value()
	}
	key, err := f.choose("key", slices.Sorted(maps.Keys(members)))
	return members[key], err
}

// The numbers that JSON can only have as strings, and the same as Python writes them.
var (
	notFinite     = regexp.MustCompile(`(?i)^(nan|[-+]?inf(inity)?)$`)
	bareNotFinite = regexp.MustCompile(`(NaN|Infinity)\s*[,\]}]`)
)

// lists is a walk through nested lists. The first list at each depth gives that axis its size.
type lists struct {
	shape    tensor.Shape
	hasRank  bool
	hasText  bool
	elements *elements // nil if only the shape is wanted
}

// walk reads the value that is at some indices.
func (l *lists) walk(d decoder, at []int) error {
	kind, depth := d.PeekKind(), len(at)
	switch {
	case kind == 'n':
		return errs.Invalid("%s is null, and a tensor has no such value", placeOf(at))
	case kind == '{':
		return errs.Invalid(`%s is an object; give nested lists, alone or as {"NAME": [...]}`, placeOf(at))
	case l.hasRank && (kind == '[') != (depth < len(l.shape)):
		return errs.Invalid("the lists are uneven: %s is nested to a different depth from the first", placeOf(at))
	case kind == '[':
		return l.walkList(d, at)
	}
	l.hasRank = true
	if text := d.scalar(); l.elements == nil {
		l.hasText = l.hasText || kind == '"' && !notFinite.MatchString(text)
	} else if err := l.elements.add(text); err != nil {
		return l.elements.explain(err, placeOf(at), text)
	}
	return nil
}

func (l *lists) walkList(d decoder, at []int) error {
	depth, length := len(at), 0
	if !l.hasRank {
		l.shape = append(l.shape, tensor.Unknown)
	}
	for _, _ = d.ReadToken(); d.PeekKind() != ']'; length++ {
		if err := l.walk(d, append(at, length)); err != nil {
			return err
		}
	}
	_, _ = d.ReadToken()
	if want := l.shape[depth]; want != tensor.Unknown && want != length {
		return errs.Invalid("the lists are uneven: %s has length %d, but the first has %d", placeOf(at), length, want)
	}
	l.shape[depth], l.hasRank = length, true
	return nil
}
