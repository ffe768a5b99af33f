package tensor

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/x448/float16"

	"github.com/tensortroupe/troupe/messages/tfpb"
)

// DType is the type of a tensor's elements. Its values are those of [tfpb.DataType].
type DType int32

// The types that a tensor can have. Those of less than 16 bits that Go lacks
// take a byte an element, which [Tensor.Bytes] gives.
const (
	Invalid    = DType(tfpb.DataType_DT_INVALID)
	Bool       = DType(tfpb.DataType_DT_BOOL)
	Int8       = DType(tfpb.DataType_DT_INT8)
	Int16      = DType(tfpb.DataType_DT_INT16)
	Int32      = DType(tfpb.DataType_DT_INT32)
	Int64      = DType(tfpb.DataType_DT_INT64)
	Uint8      = DType(tfpb.DataType_DT_UINT8)
	Uint16     = DType(tfpb.DataType_DT_UINT16)
	Uint32     = DType(tfpb.DataType_DT_UINT32)
	Uint64     = DType(tfpb.DataType_DT_UINT64)
	Float16    = DType(tfpb.DataType_DT_HALF)
	BFloat16   = DType(tfpb.DataType_DT_BFLOAT16)
	Float32    = DType(tfpb.DataType_DT_FLOAT)
	Float64    = DType(tfpb.DataType_DT_DOUBLE)
	Complex64  = DType(tfpb.DataType_DT_COMPLEX64)
	Complex128 = DType(tfpb.DataType_DT_COMPLEX128)
	String     = DType(tfpb.DataType_DT_STRING)
	Resource   = DType(tfpb.DataType_DT_RESOURCE)
	Variant    = DType(tfpb.DataType_DT_VARIANT)

	Int4              = DType(tfpb.DataType_DT_INT4)
	Uint4             = DType(tfpb.DataType_DT_UINT4)
	Float8E5M2        = DType(tfpb.DataType_DT_FLOAT8_E5M2)
	Float8E4M3FN      = DType(tfpb.DataType_DT_FLOAT8_E4M3FN)
	Float8E4M3FNUZ    = DType(tfpb.DataType_DT_FLOAT8_E4M3FNUZ)
	Float8E4M3B11FNUZ = DType(tfpb.DataType_DT_FLOAT8_E4M3B11FNUZ)
	Float8E5M2FNUZ    = DType(tfpb.DataType_DT_FLOAT8_E5M2FNUZ)
)

const refOffset = 100

var elementSizes = [...]uintptr{
	Bool: 1, Int8: 1, Int16: 2, Int32: 4, Int64: 8, Uint8: 1, Uint16: 2, Uint32: 4, Uint64: 8,
	Float16: 2, BFloat16: 2, Float32: 4, Float64: 8, Complex64: 8, Complex128: 16,
	String: unsafe.Sizeof(""), Resource: unsafe.Sizeof(Handle{}), Variant: unsafe.Sizeof(Box{}),
	Int4: 1, Uint4: 1, Float8E5M2: 1, Float8E4M3FN: 1, Float8E4M3FNUZ: 1, Float8E4M3B11FNUZ: 1, Float8E5M2FNUZ: 1,
}

// Size returns the bytes that an element takes in memory, or 0 if no tensor can have this type.
func (d DType) Size() int {
	if d < 0 || int(d) >= len(elementSizes) {
		return 0
	}
	return int(elementSizes[d])
}

// IsPlain reports whether elements are just their bytes: not strings, resources or variants.
func (d DType) IsPlain() bool { return d != String && d != Resource && d != Variant && d.Size() > 0 }

// IsRef reports whether d is the type of an edge that refers to a TensorFlow 1 variable.
func (d DType) IsRef() bool { return d > refOffset }

// Ref returns the type of a reference to a variable of type d.
func (d DType) Ref() DType { return d.Base() + refOffset }

// Base returns the type that d refers to, or d if it is no reference.
func (d DType) Base() DType {
	if d.IsRef() {
		return d - refOffset
	}
	return d
}

// String returns the name that NumPy and TensorFlow's Python use, such as "float32".
func (d DType) String() string {
	if d.IsRef() && !d.Base().IsRef() { // A number from a damaged file can be of any size.
		return d.Base().String() + "_ref"
	}
	switch d {
	case Float16:
		return "float16"
	case Float32:
		return "float32"
	case Float64:
		return "float64"
	}
	if name, ok := tfpb.DataType_name[int32(d)]; ok {
		return strings.ToLower(strings.TrimPrefix(name, "DT_"))
	}
	return fmt.Sprintf("dtype(%d)", int32(d))
}

// ParseDType returns the type that [DType.String] calls name.
func ParseDType(name string) (DType, bool) {
	d, ok := dtypesByName()[name]
	return d, ok
}

var dtypesByName = sync.OnceValue(func() map[string]DType {
	byName := map[string]DType{}
	for d := Invalid + 1; int(d) < len(elementSizes); d++ {
		byName[d.String()] = d
	}
	return byName
})

// Element is a Go type that a tensor can hold.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		F16 | BF16 | float32 | float64 | complex64 | complex128 | string | Handle | Box
}

// elementPointers has a nil pointer to each type's element. Checking one's type is a single comparison.
var elementPointers = [dtypeMask + 1]any{
	Bool: (*bool)(nil), Int8: (*int8)(nil), Int16: (*int16)(nil), Int32: (*int32)(nil), Int64: (*int64)(nil),
	Uint8: (*uint8)(nil), Uint16: (*uint16)(nil), Uint32: (*uint32)(nil), Uint64: (*uint64)(nil),
	Float16: (*F16)(nil), BFloat16: (*BF16)(nil), Float32: (*float32)(nil), Float64: (*float64)(nil),
	Complex64: (*complex64)(nil), Complex128: (*complex128)(nil), String: (*string)(nil), Resource: (*Handle)(nil), Variant: (*Box)(nil),
}

// dtypeMask covers every type that a tensor can have.
const dtypeMask = 31

func holds[T Element](d DType) bool {
	_, ok := elementPointers[d&dtypeMask].(*T)
	return ok
}

// DTypeOf returns the DType whose elements are T.
func DTypeOf[T Element]() DType {
	d := Float32 // The commonest types come first.
	for !holds[T](d) {
		d++
	}
	return d
}

// F16 is the bits of an IEEE 754 half-precision number: an element of type [Float16].
type F16 uint16

// ToF16 rounds to the nearest F16, and to the even one on a tie.
func ToF16(f float32) F16 { return F16(float16.Fromfloat32(f)) }

// Float32 returns the same number, exactly.
func (h F16) Float32() float32 { return float16.Float16(h).Float32() }

// String returns the number in decimal.
func (h F16) String() string { return fmt.Sprint(h.Float32()) }

// BF16 is the upper half of a float32's bits: an element of type [BFloat16].
type BF16 uint16

// ToBF16 rounds to the nearest BF16, and to the even one on a tie.
func ToBF16(f float32) BF16 {
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return BF16(bits>>16 | 0x40) // Rounding could turn a NaN into an infinity.
	}
	return BF16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns the same number, exactly.
func (b BF16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// String returns the number in decimal.
func (b BF16) String() string { return fmt.Sprint(b.Float32()) }

// Handle is an element of type [Resource]: the name of a variable, a table or
// other state. It may travel anywhere, but only its own device can look it up.
type Handle struct {
	Device    string
	Container string
	Name      string
	Kind      string // what it names, such as "variable"
	Owner     Owner  // keeps an anonymous resource alive; nil for any other, and in a handle that was decoded
}

// Owner holds an anonymous resource for as long as a [Handle] refers to it.
type Owner interface {
	// Export says that a handle has been encoded, so the resource may be named from elsewhere.
	Export()
}

// Box is an element of type [Variant]. It holds a tensor list, an optional or
// another value that never changes once boxed. The zero Box is empty.
type Box struct{ Value Boxed }

// Boxed is a value that a [Box] can hold.
type Boxed interface {
	// Encode returns the form in which the value is stored or sent.
	Encode() *Encoded
}

// Encoded is a boxed value as it is stored or sent. One that was read or received
// stays in this form until a kernel that knows its Type decodes it.
type Encoded struct {
	Type     string
	Metadata []byte
	Tensors  []*Tensor

	decoded atomic.Pointer[Boxed]
}

// Encode returns e.
func (e *Encoded) Encode() *Encoded { return e }

// Decoded returns what decode makes of e. It remembers a success, so that a value
// is not decoded again for each use.
func (e *Encoded) Decoded(decode func(*Encoded) (Boxed, error)) (Boxed, error) {
	if known := e.decoded.Load(); known != nil {
		return *known, nil
	}
	value, err := decode(e)
	if err != nil {
		return nil, err
	}
	e.decoded.Store(&value)
	return value, nil
}
