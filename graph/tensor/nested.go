package tensor

import (
	"reflect"
	"strconv"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/messages/errs"
)

// From returns a copy of a Go value: an [Element], or slices or arrays of them nested to any
// depth, such as [][]float32. Go's int and uint become the integers of the same size.
// If the value is of another type, or is ragged, the tensor is invalid as one from [Of] can be.
func From(value any) *Tensor {
	t, err := from(reflect.ValueOf(value))
	if err != nil {
		return &Tensor{err: err}
	}
	return t
}

func from(v reflect.Value) (*Tensor, error) {
	if !v.IsValid() {
		return nil, errs.Invalid("a tensor can't be made from nil")
	}
	n, err := nestingOf(v.Type())
	if err != nil {
		return nil, err
	}
	shape, first := make(Shape, len(n.levels)), v
	for axis, level := range n.levels {
		if level.Kind() == reflect.Array {
			shape[axis] = level.Len()
		} else if first.IsValid() {
			shape[axis] = first.Len()
		}
		if first.IsValid() && first.Len() > 0 {
			first = first.Index(0)
		} else {
			first = reflect.Value{}
		}
	}
	if err := checkAllocation(n.dtype, shape); err != nil {
		return nil, err
	}
	if err := checkRectangular(v, shape, make([]int, 0, len(shape))); err != nil {
		return nil, err
	}
	t, err := New(n.dtype, shape)
	if err == nil && t.size > 0 {
		flatten(newCursor(reflect.SliceOf(n.element), t.data), v, len(shape))
	}
	return t, err
}

// checkRectangular checks that what is at an index has the rest of the shape.
func checkRectangular(v reflect.Value, shape Shape, index []int) error {
	axis := len(index)
	if axis < len(shape) && v.Len() != shape[axis] {
		return errs.Invalid("the slices are ragged: the one at %v has length %d, but the first at that depth has %d", index, v.Len(), shape[axis])
	}
	for i := 0; axis+1 < len(shape) && i < shape[axis]; i++ {
		if err := checkRectangular(v.Index(i), shape, append(index, i)); err != nil {
			return err
		}
	}
	return nil
}

func flatten(flat *cursor, v reflect.Value, rank int) {
	switch rank {
	case 0:
		flat.next(1).Index(0).Set(v)
	case 1:
		reflect.Copy(flat.next(v.Len()), v)
	default:
		for i := range v.Len() {
			flatten(flat, v.Index(i), rank-1)
		}
	}
}

// cursor cuts consecutive slices from one piece of memory. [reflect.Value.Slice] would allocate for each.
type cursor struct {
	memory unsafe.Pointer
	used   uintptr
	header []struct{}    // All slices have the same layout,
	slice  reflect.Value // so this is the header as a slice of the real type.
}

func newCursor(slice reflect.Type, memory unsafe.Pointer) *cursor {
	c := &cursor{memory: memory}
	c.slice = reflect.NewAt(slice, unsafe.Pointer(&c.header)).Elem()
	return c
}

// next returns a slice of the next n items, with no spare capacity. The next call changes it.
func (c *cursor) next(n int) reflect.Value {
	c.header = unsafe.Slice((*struct{})(unsafe.Add(c.memory, c.used)), n)
	c.used += uintptr(n) * c.slice.Type().Elem().Size()
	return c.slice
}

// As returns a copy of t as a Go value of a type that [From] takes, such as
// [][]float32 for a matrix or float32 for a scalar. It converts no element.
func As[T any](t *Tensor) (T, error) {
	var value T
	if err := t.Err(); err != nil {
		return value, err
	}
	v := reflect.ValueOf(&value).Elem()
	n, err := nestingOf(v.Type())
	if err == nil {
		err = n.checkHolds(t)
	}
	if err != nil {
		return value, err
	}
	levels := make([]*cursor, len(n.levels)) // The slices of one axis share an allocation.
	for axis, level := range n.levels {
		if level.Kind() != reflect.Slice {
			continue
		}
		count := t.shape[:axis+1].Size()
		allocate := func() { levels[axis] = newCursor(level, reflect.MakeSlice(level, count, count).UnsafePointer()) }
		if err := budget.Allocate(count*int(level.Elem().Size()), allocate); err != nil {
			return value, err
		}
	}
	nest(v, newCursor(reflect.SliceOf(n.element), t.data), t.shape, levels)
	return value, nil
}

func nest(v reflect.Value, flat *cursor, shape Shape, levels []*cursor) {
	if v.Kind() == reflect.Slice {
		v.Set(levels[0].next(shape[0]))
	}
	switch len(shape) {
	case 0:
		v.Set(flat.next(1).Index(0))
	case 1:
		reflect.Copy(v, flat.next(shape[0]))
	default:
		for i := range shape[0] {
			nest(v.Index(i), flat, shape[1:], levels[1:])
		}
	}
}

// nesting is a Go type that stands for tensors of one type and rank.
type nesting struct {
	whole   reflect.Type
	levels  []reflect.Type // the slice or array of each axis
	element reflect.Type   // which lies in memory as the dtype's elements do
	dtype   DType
}

var (
	dtypesByType = map[reflect.Type]DType{
		reflect.TypeFor[F16](): Float16, reflect.TypeFor[BF16](): BFloat16, reflect.TypeFor[Handle](): Resource, reflect.TypeFor[Box](): Variant,
	}
	dtypesByKind = map[reflect.Kind]DType{
		reflect.Bool: Bool, reflect.String: String, reflect.Float32: Float32, reflect.Float64: Float64,
		reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
		reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
		reflect.Int: map[int]DType{32: Int32, 64: Int64}[strconv.IntSize], reflect.Uint: map[int]DType{32: Uint32, 64: Uint64}[strconv.IntSize],
		reflect.Complex64: Complex64, reflect.Complex128: Complex128,
	}
)

func nestingOf(whole reflect.Type) (nesting, error) {
	n := nesting{whole: whole, element: whole}
	for (n.element.Kind() == reflect.Slice || n.element.Kind() == reflect.Array) && len(n.levels) < MaxRank {
		n.levels, n.element = append(n.levels, n.element), n.element.Elem()
	}
	if n.dtype = dtypesByType[n.element]; n.dtype == Invalid {
		n.dtype = dtypesByKind[n.element.Kind()]
	}
	if n.dtype == Invalid {
		return n, errs.Invalid("%v can't stand for a tensor: it must be a number, a bool or a string, or slices or arrays of one such type", whole)
	}
	return n, nil
}

func (n nesting) checkHolds(t *Tensor) error {
	const sliceBytes = 24
	fits, slices := t.dtype == n.dtype && t.Rank() == len(n.levels), 1
	for axis := 0; fits && axis < t.Rank(); axis++ {
		if slices > MaxBytes/sliceBytes { // An empty tensor can have any number of rows.
			return errs.New(codes.ResourceExhausted, "a tensor of shape %v would take over %d GiB as %v", t.shape, MaxBytes>>30, n.whole)
		}
		fits, slices = n.levels[axis].Kind() == reflect.Slice || n.levels[axis].Len() == t.shape[axis], slices*t.shape[axis]
	}
	if !fits {
		return errs.Invalid("the tensor is %v%v, which is not a %v", t.dtype, t.shape, n.whole)
	}
	return nil
}
