package tensor

import (
	"fmt"
	"strings"
)

// An axis of a large tensor is printed as this many entries from each end.
const (
	printedInFull = 100
	printedEdge   = 3
)

// At returns the element at an offset in row-major order, as its Go type.
// An element of a type that Go lacks is returned as its byte.
func (t *Tensor) At(offset int) any {
	if at := accessors[t.dtype&dtypeMask]; at != nil {
		return at(t, offset)
	}
	return elements[uint8](t)[offset]
}

var accessors = [dtypeMask + 1]func(*Tensor, int) any{
	Bool: at[bool], Int4: at[int8], Int8: at[int8], Int16: at[int16], Int32: at[int32], Int64: at[int64],
	Uint16: at[uint16], Uint32: at[uint32], Uint64: at[uint64],
	Float16: at[F16], BFloat16: at[BF16], Float32: at[float32], Float64: at[float64],
	Complex64: at[complex64], Complex128: at[complex128], String: at[string], Resource: at[Handle], Variant: at[Box],
}

func at[T any](t *Tensor, offset int) any { return elements[T](t)[offset] }

// String returns the type, the shape and the elements on one line, such as
// "int32[2,2] [[1 2] [3 4]]". The middle of a large tensor is left out.
func (t *Tensor) String() string { return t.describe(formatElement) }

// Format implements [fmt.Formatter]. A verb for numbers, such as %.2f, applies to each element.
func (t *Tensor) Format(f fmt.State, verb rune) {
	format := fmt.FormatString(f, verb)
	if strings.ContainsRune("vsq", verb) {
		fmt.Fprintf(f, format, t.String())
		return
	}
	fmt.Fprint(f, t.describe(func(element any) string {
		if half, ok := element.(interface{ Float32() float32 }); ok {
			element = half.Float32()
		}
		return fmt.Sprintf(format, element)
	}))
}

func (t *Tensor) describe(format func(element any) string) string {
	if err := t.Err(); err != nil {
		return "invalid tensor: " + err.Error()
	}
	if t.size == 0 {
		return fmt.Sprintf("%v%v []", t.dtype, t.shape)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%v%v ", t.dtype, t.shape)
	t.print(&text, format, 0, t.shape)
	return text.String()
}

func (t *Tensor) print(text *strings.Builder, format func(any) string, offset int, shape Shape) {
	if len(shape) == 0 {
		text.WriteString(format(t.At(offset)))
		return
	}
	text.WriteByte('[')
	for i := 0; i < shape[0]; i++ {
		if i > 0 {
			text.WriteByte(' ')
		}
		if t.size > printedInFull && i == printedEdge && shape[0] > 2*printedEdge {
			text.WriteString("... ")
			i = shape[0] - printedEdge
		}
		t.print(text, format, offset+i*shape[1:].Size(), shape[1:])
	}
	text.WriteByte(']')
}

func formatElement(element any) string {
	switch e := element.(type) {
	case string:
		return fmt.Sprintf("%q", e)
	case Handle:
		return fmt.Sprintf("<%q on %q>", e.Name, e.Device)
	case Box:
		if e.Value == nil {
			return "<empty>"
		}
		return fmt.Sprintf("<%q>", e.Value.Encode().Type)
	}
	return fmt.Sprint(element)
}
