package kernelutil

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// ParseNumber reads a number, which may have spaces around it. A float
// that is too large is an infinity, and an integer that is too large is an error.
func ParseNumber[T Real](text string) (T, error) {
	var (
		value T
		err   error
	)
	dtype, digits := tensor.DTypeOf[T](), TrimSpace(text)
	switch width := 8 * dtype.Size(); dtype {
	case tensor.Float32, tensor.Float64:
		var f float64
		f, err = parseFloat(digits, width)
		value = T(f)
		if f == 0 && subnormal.Flushing() && strings.ContainsAny(digits, "123456789") { // Parsing is no arithmetic, so it keeps a subnormal.
			defer subnormal.Suspend().Restore()
			return ParseNumber[T](text)
		}
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		var i int64
		i, err = strconv.ParseInt(digits, 10, width)
		value = T(i)
	default:
		var u uint64
		u, err = strconv.ParseUint(strings.TrimPrefix(digits, "+"), 10, width)
		value = T(u)
	}
	if err != nil {
		return 0, errs.Invalid("%.100q is not a number of type %v", text, dtype)
	}
	return value, nil
}

var nanSpelling = regexp.MustCompile(`^[-+]?nan(\(\w*\))?$`)

// parseFloat takes C's spellings: no underscores, a sign and a payload on NaN, and hexadecimal without an exponent.
func parseFloat(text string, width int) (float64, error) {
	switch lower := strings.ToLower(text); {
	case strings.Contains(lower, "_"):
		return 0, strconv.ErrSyntax
	case strings.Contains(lower, "nan") && nanSpelling.MatchString(lower):
		return math.NaN(), nil
	case strings.Contains(lower, "0x") && !strings.Contains(lower, "p"):
		text += "p0"
	}
	f, err := strconv.ParseFloat(text, width)
	if errors.Is(err, strconv.ErrRange) {
		return f, nil
	}
	return f, err
}

// Spaces are the characters that TensorFlow takes for white space.
const Spaces = " \t\n\v\f\r"

// TrimSpace removes [Spaces] from both ends of a string.
func TrimSpace(text string) string { return strings.Trim(text, Spaces) }
