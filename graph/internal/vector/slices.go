package vector

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Matrix returns an operand of so many rows and columns, whose rows start stride elements apart.
// It panics if the slice is too short.
func Matrix[T any](data []T, stride, rows, cols int) Operand {
	_ = &data[(rows-1)*stride+cols-1]
	size := int(unsafe.Sizeof(data[0]))
	return Operand{unsafe.Pointer(&data[0]), stride * size, size}
}

// row returns an operand of one row of n elements, which a slice of one element fills by repeating it.
func row[T any](data []T, t tensor.DType, n int) Operand {
	if int(unsafe.Sizeof(data[0])) != t.Size() {
		panic("a slice's elements are not of type " + t.String())
	}
	if len(data) == 1 {
		return Operand{Data: unsafe.Pointer(&data[0])}
	}
	return Matrix(data, 0, 1, n)
}

// Unary sets the start of y from all of x, with a function that can't fail.
func Unary[T, R any](f *Function, y []R, x []T) {
	if n := len(x); n > 0 {
		_ = f.Call(&Args{Z: row(y[:n], f.Out, n), X: row(x, f.In[0], n), Rows: 1, Cols: n})
	}
}

// Binary sets all of z from x and y, with a function that can't fail. One of them may be a single element that stands for all.
func Binary[T, R any](f *Function, z []R, x, y []T) {
	if n := len(z); n > 0 {
		_ = f.Call(&Args{Z: row(z, f.Out, n), X: row(x, f.In[0], n), Y: row(y, f.In[1], n), Rows: 1, Cols: n})
	}
}
