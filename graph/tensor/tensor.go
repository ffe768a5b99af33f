// Package tensor holds n-dimensional arrays, laid out in row-major order.
//
// A tensor made by [Of] shares its slice, and [Data] returns a view: neither copies.
// [From] and [As] copy from and to nested slices. Troupe never writes to a tensor
// that it is given, and a tensor that it returns is the caller's alone.
// [Tensor.Recycle] lets a later step reuse such a result's memory.
//
// Only kernels need a [Pool], and the methods that count a tensor's owners.
package tensor

import (
	"fmt"
	"slices"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/messages/errs"
)

// MaxBytes is the size of the largest tensor that Troupe allocates. Go can't
// survive a failed allocation, so an absurd one must be refused beforehand.
const MaxBytes = 16 << 30

// Tensor is an array of elements of one type. Use it by pointer.
type Tensor struct {
	dtype DType
	size  int
	shape Shape
	data  unsafe.Pointer
	block *block // nil if the memory is its maker's
	home  *block // the pool's block that a result was detached from, for [Tensor.Recycle]
	err   error
	dims  [4]int // backs the shape, to save an allocation
}

func (t *Tensor) init(dtype DType, shape Shape, data unsafe.Pointer, b *block) *Tensor {
	t.dtype, t.size, t.data, t.block = dtype, shape.Size(), data, b
	t.shape = slices.Clip(append(t.dims[:0], shape...))
	return t
}

// New returns a tensor of zeros, or RESOURCE_EXHAUSTED if the process has no room for it.
func New(dtype DType, shape Shape) (*Tensor, error) {
	if err := checkAllocation(dtype, shape); err != nil {
		return nil, err
	}
	var data unsafe.Pointer
	if err := budget.Allocate(shape.Size()*dtype.Size(), func() { data = allocate(dtype, shape.Size()) }); err != nil {
		return nil, fmt.Errorf("a tensor of %v%s: %w", dtype, shape.String(), err)
	}
	return new(Tensor).init(dtype, shape, data, nil), nil
}

func checkAllocation(dtype DType, shape Shape) error {
	if dtype.Size() == 0 {
		return errs.New(codes.Unimplemented, "tensors of type %v are not supported", dtype)
	}
	if err := shape.Check(); err != nil {
		return err
	}
	if size := shape.Size(); size > MaxBytes || size*dtype.Size() > MaxBytes {
		return errs.New(codes.ResourceExhausted, "a tensor of %v%s is over the limit of %d GiB", dtype, shape.String(), MaxBytes>>30)
	}
	return nil
}

func allocate(dtype DType, size int) unsafe.Pointer {
	switch dtype {
	case String:
		return pointerTo(make([]string, size))
	case Resource:
		return pointerTo(make([]Handle, size))
	case Variant:
		return pointerTo(make([]Box, size))
	}
	return pointerTo(make([]uint64, (size*dtype.Size()+7)/8)) // Words are aligned for any type.
}

func pointerTo[T any](data []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

// Of returns a tensor that shares data. With no dims it is a vector. If dims
// don't fit data the tensor is invalid: [Tensor.Err] says why, and so does any
// call that is given it.
func Of[T Element](data []T, dims ...int) *Tensor {
	if len(dims) == 0 {
		dims = []int{len(data)}
	}
	t, err := Shaped(data, dims)
	if err != nil {
		return &Tensor{err: err}
	}
	return t
}

// Shaped returns a tensor of the given shape that shares data.
func Shaped[T Element](data []T, shape Shape) (*Tensor, error) {
	if err := checkFit(len(data), shape); err != nil {
		return nil, err
	}
	return new(Tensor).init(DTypeOf[T](), shape, pointerTo(data), nil), nil
}

func checkFit(size int, shape Shape) error {
	if err := shape.Check(); err != nil {
		return err
	}
	if shape.Size() != size {
		return errs.Invalid("%d elements don't fit shape %s, which has %d", size, shape.String(), shape.Size())
	}
	return nil
}

// Scalar returns a tensor of rank 0.
func Scalar[T Element](value T) *Tensor {
	return new(Tensor).init(DTypeOf[T](), nil, unsafe.Pointer(&value), nil)
}

// Data returns t's elements, not a copy of them, or an error if they are not of type T.
func Data[T Element](t *Tensor) ([]T, error) {
	if t == nil || !holds[T](t.dtype) {
		return nil, t.notOfType(DTypeOf[T]())
	}
	return elements[T](t), nil
}

// MustData is [Data] for a tensor whose type is certain, such as a kernel's input.
// It panics where Data returns an error.
func MustData[T Element](t *Tensor) []T {
	if _, ok := elementPointers[t.dtype&dtypeMask].(*T); !ok { // As holds does, but small enough to be inlined.
		panic(wrongType{t, (*T)(nil)})
	}
	return unsafe.Slice((*T)(t.data), t.size)
}

// wrongType is MustData's panic.
type wrongType struct {
	tensor         *Tensor
	elementPointer any
}

func (w wrongType) Error() string {
	return w.tensor.notOfType(DType(slices.Index(elementPointers[:], w.elementPointer))).Error()
}

func elements[T any](t *Tensor) []T { return unsafe.Slice((*T)(t.data), t.size) }

func (t *Tensor) notOfType(want DType) error {
	if err := t.Err(); err != nil {
		return err
	}
	return errs.Invalid("the tensor holds %v, not %v", t.dtype, want)
}

// Err returns why t can't be used: it is nil, or was not made properly.
func (t *Tensor) Err() error {
	switch {
	case t == nil:
		return errs.Invalid("the tensor is nil")
	case t.dtype == Invalid && t.err == nil:
		return errs.Invalid("the tensor is a zero value: make one with tensor.Of")
	}
	return t.err
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns the size of each axis. The caller must not change it.
func (t *Tensor) Shape() Shape { return t.shape }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.shape) }

// Size returns the number of elements.
func (t *Tensor) Size() int { return t.size }

// Bytes returns the memory of a tensor whose type is plain, and nil for any other.
func (t *Tensor) Bytes() []byte {
	if !t.dtype.IsPlain() {
		return nil
	}
	return unsafe.Slice((*byte)(t.data), t.size*t.dtype.Size())
}

// Reshape returns a view of the same elements with another shape.
func (t *Tensor) Reshape(shape Shape) (*Tensor, error) {
	if err := checkFit(t.size, shape); err != nil {
		return nil, err
	}
	return new(Tensor).init(t.dtype, shape, t.data, t.block), nil
}

// View returns a view of consecutive elements, from the one at offset in
// row-major order, with the given shape.
func (t *Tensor) View(offset int, shape Shape) (*Tensor, error) {
	if err := shape.Check(); err != nil {
		return nil, err
	}
	if offset < 0 || shape.Size() > t.size-offset {
		return nil, errs.Invalid("a view of shape %s at offset %d is outside a tensor of shape %v", shape.String(), offset, t.shape)
	}
	data := t.data
	if shape.Size() > 0 { // A pointer just past the end would belong to another object.
		data = unsafe.Add(data, offset*t.dtype.Size())
	}
	return new(Tensor).init(t.dtype, shape, data, t.block), nil
}

// Clone returns a copy that is the caller's alone.
func (t *Tensor) Clone() *Tensor {
	clone := new(Tensor).init(t.dtype, t.shape, allocateUnset(t.dtype, t.size), nil)
	clone.err = t.err
	Copy(clone, 0, t, 0, t.size)
	return clone
}

// Copy copies count elements of src, from the one at from, to dst at to. The
// tensors must have one type. Like a slice expression, it panics out of range.
func Copy(dst *Tensor, to int, src *Tensor, from, count int) {
	switch dst.dtype {
	case String:
		copy(elements[string](dst)[to:to+count], MustData[string](src)[from:from+count])
	case Resource:
		copy(elements[Handle](dst)[to:to+count], MustData[Handle](src)[from:from+count])
	case Variant:
		copy(elements[Box](dst)[to:to+count], MustData[Box](src)[from:from+count])
	default:
		if src.dtype != dst.dtype {
			panic(src.notOfType(dst.dtype))
		}
		width := dst.dtype.Size()
		copy(dst.Bytes()[to*width:(to+count)*width], src.Bytes()[from*width:(from+count)*width])
	}
}
