package text

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	defaultPrecision = 6
	maxField         = 1 << 16 // bounds a width or a precision
)

// style is a conversion of C's printf, which is what AsString's attributes spell.
// Package fmt differs from C on infinities, NaN, unsigned numbers and the width of a string.
type style struct {
	flag      byte // '0', '-', '+', ' ' or '#', if there is one
	verb      byte // 'f', 'e' or 'g'
	width     int
	precision int
}

func styleOf(n *op.Node) (*style, error) {
	s := &style{verb: 'f', width: n.Int("width"), precision: n.Int("precision")}
	scientific, shortest := n.Bool("scientific"), n.Bool("shortest")
	// A string takes these attributes, and ignores them.
	takesPrecision := slices.Contains(
		[]tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128, tensor.String}, n.Type("T"))
	switch {
	case !takesPrecision && (scientific || shortest || s.precision >= 0):
		return nil, errs.Invalid("precision, scientific and shortest don't apply to %v", n.Type("T"))
	case max(s.width, s.precision) > maxField:
		return nil, errs.Invalid("width and precision must be at most %d, but are %d and %d", maxField, s.width, s.precision)
	case scientific && shortest:
		return nil, errs.Invalid("scientific and shortest can't both be set")
	case scientific:
		s.verb = 'e'
	case shortest:
		s.verb = 'g'
	}
	if s.precision < 0 {
		s.precision = defaultPrecision
	}
	if fill := n.Str("fill"); fill != "" {
		if flags := []string{"0", "-", "+", " ", "#"}; !slices.Contains(flags, fill) {
			return nil, errs.Invalid("fill can't be %q; the choices are %s", fill, wording.Choices(flags))
		}
		s.flag = fill[0]
	}
	return s, nil
}

// appendPlus appends what the flag puts before a number that is not negative.
func (s *style) appendPlus(to []byte, negative bool) []byte {
	if !negative && (s.flag == '+' || s.flag == ' ') {
		return append(to, s.flag)
	}
	return to
}

// pad widens the field that runs from start to the end. Only digits may follow zeros.
func (s *style) pad(text []byte, start int, digits bool) []byte {
	if len(text)-start >= s.width {
		return text
	}
	at, filler, missing := start, byte(' '), s.width-(len(text)-start)
	switch {
	case s.flag == '-':
		at = len(text)
	case s.flag == '0' && digits:
		filler = '0'
		if text[start] == '-' {
			at++
		}
	}
	return slices.Insert(text, at, bytes.Repeat([]byte{filler}, missing)...)
}

func (s *style) appendFloat(to []byte, value float64) []byte {
	start, negative := len(to), math.Signbit(value)
	if to = s.appendPlus(to, negative); negative {
		to = append(to, '-')
	}
	switch value = math.Abs(value); {
	case math.IsNaN(value):
		return s.pad(append(to, "nan"...), start, false)
	case math.IsInf(value, 0):
		return s.pad(append(to, "inf"...), start, false)
	case s.flag == '#':
		return s.pad(append(to, s.alternateForm(value)...), start, true)
	}
	return s.pad(strconv.AppendFloat(to, value, s.verb, s.precision, 64), start, true)
}

// alternateForm always has a decimal point, and keeps the trailing zeros that 'g' drops.
func (s *style) alternateForm(value float64) []byte {
	verb, precision := s.verb, s.precision
	if verb == 'g' {
		verb, precision = 'e', max(precision, 1)-1
		_, suffix, _ := bytes.Cut(strconv.AppendFloat(nil, value, verb, precision, 64), []byte("e"))
		if exponent, _ := strconv.Atoi(string(suffix)); exponent >= -4 && exponent <= precision {
			verb, precision = 'f', precision-exponent
		}
	}
	text := strconv.AppendFloat(nil, value, verb, precision, 64)
	switch {
	case precision > 0:
		return text
	case verb == 'e':
		return slices.Insert(text, 1, '.')
	}
	return append(text, '.')
}
