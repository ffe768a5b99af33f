package feed

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// setter gives an element of a tensor the value that some text spells.
type setter func(t *tensor.Tensor, i int, text string) error

var setters = map[tensor.DType]setter{
	tensor.Int8: set(parseInteger[int8]), tensor.Int16: set(parseInteger[int16]),
	tensor.Int32: set(parseInteger[int32]), tensor.Int64: set(parseInteger[int64]),
	tensor.Uint8: set(parseInteger[uint8]), tensor.Uint16: set(parseInteger[uint16]),
	tensor.Uint32: set(parseInteger[uint32]), tensor.Uint64: set(parseInteger[uint64]),
	tensor.Float16: set(parseFloat(toHalf[float64](tensor.ToF16))), tensor.BFloat16: set(parseFloat(toHalf[float64](tensor.ToBF16))),
	tensor.Float32: set(parseFloat(toFloat[float64, float32])), tensor.Float64: set(parseFloat(toFloat[float64, float64])),
	tensor.Complex64: set(parseComplex[complex64](64)), tensor.Complex128: set(parseComplex[complex128](128)),
	tensor.Bool: set(strconv.ParseBool), tensor.String: set(func(text string) (string, error) { return text, nil }),
}

func set[T tensor.Element](parse func(string) (T, error)) setter {
	return func(t *tensor.Tensor, i int, text string) (err error) {
		tensor.MustData[T](t)[i], err = parse(text)
		return err
	}
}

var errNotWhole = errors.New("not whole")

// parseInteger takes any spelling of a whole number, such as 3.0 or 1e3, since that is how many programs write them.
func parseInteger[T integer](text string) (T, error) {
	near, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, err
	}
	if isExact(text, near) {
		return inRange(toInteger[int64, T](int64(near)))
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return inRange(toInteger[int64, T](n))
	}
	exact, _, err := big.ParseFloat(text, 10, 256, big.ToNearestEven)
	if err != nil || !exact.IsInt() {
		return 0, errNotWhole
	}
	whole, _ := exact.Int(nil)
	if whole.IsInt64() {
		return inRange(toInteger[int64, T](whole.Int64()))
	}
	n, fits := toInteger[uint64, T](whole.Uint64())
	return inRange(n, fits && whole.IsUint64())
}

// isExact reports whether text surely spells the whole number that it was rounded to.
// No two decimals of up to 15 digits round to the same float64.
func isExact(text string, near float64) bool {
	digits, _, _ := strings.Cut(text, "e")
	digits = strings.Trim(digits, "+-0.")
	return len(digits) <= 15 && math.Abs(near) < 1e15 && near == math.Trunc(near) && (near != 0 || digits == "")
}

// parseFloat goes by way of a float64, as NumPy and TensorFlow do.
func parseFloat[T any](narrow func(float64) (T, bool)) func(string) (T, error) {
	return func(text string) (none T, _ error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return none, err
		}
		return inRange(narrow(f))
	}
}

func inRange[T any](value T, fits bool) (T, error) {
	if !fits {
		return value, strconv.ErrRange
	}
	return value, nil
}

func parseComplex[T complex64 | complex128](bits int) func(string) (T, error) {
	return func(text string) (T, error) {
		c, err := strconv.ParseComplex(strings.Replace(text, "j", "i", 1), bits) // Python writes 1+2j.
		return T(c), err
	}
}

// isValue reports whether text spells a number or a truth value.
func isValue(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return !errors.Is(err, strconv.ErrSyntax) || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// elements fills a tensor in order, from the text of each element.
type elements struct {
	*tensor.Tensor
	set   setter
	count int
}

func newElements(dtype tensor.DType, shape tensor.Shape) (*elements, error) {
	if setters[dtype] == nil {
		return nil, errs.Invalid("an input of type %v can't be given as text", dtype)
	}
	t, err := tensor.New(dtype, shape)
	return &elements{Tensor: t, set: setters[dtype]}, err
}

func (e *elements) add(text string) error {
	e.count++
	return e.set(e.Tensor, e.count-1, text)
}

// explain words an error of add's.
func (e *elements) explain(err error, place, text string) error {
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errs.Invalid("%s, %.40s, doesn't fit in %v", place, text, e.DType())
	case errors.Is(err, errNotWhole):
		return errs.Invalid("%s, %.40s, is not a whole number, which %v needs", place, text, e.DType())
	}
	return errs.Invalid("%s, %.40q, is not a value of type %v", place, text, e.DType())
}

func elementAt(offset int, shape tensor.Shape) string {
	at := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		at[axis], offset = offset%size, offset/size
	}
	return placeOf(at)
}

func placeOf(at []int) string {
	if len(at) == 0 {
		return "the value"
	}
	return "element " + tensor.Shape(at).String()
}
