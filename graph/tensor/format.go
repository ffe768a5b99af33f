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
	switch t.dtype {
	case Bool:
		return elements[bool](t)[offset]
	case Int8, Int4:
		return elements[int8](t)[offset]
	case Int16:
		return elements[int16](t)[offset]
	case Int32:
		return elements[int32](t)[offset]
	case Int64:
		return elements[int64](t)[offset]
	case Uint16:
		return elements[uint16](t)[offset]
	case Uint32:
		return elements[uint32](t)[offset]
	case Uint64:
		return elements[uint64](t)[offset]
	case Float16:
		return elements[F16](t)[offset]
	case BFloat16:
		return elements[BF16](t)[offset]
	case Float32:
		return elements[float32](t)[offset]
	case Float64:
		return elements[float64](t)[offset]
	case Complex64:
		return elements[complex64](t)[offset]
	case Complex128:
		return elements[complex128](t)[offset]
	case String:
		return elements[string](t)[offset]
	case Resource:
		return elements[Handle](t)[offset]
	case Variant:
		return elements[Box](t)[offset]
	}
	return elements[uint8](t)[offset]
}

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
