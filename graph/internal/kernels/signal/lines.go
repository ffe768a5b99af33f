package signal

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go here, and an error from the first product.
var path, _ = simd.Chosen()

// routines are those of one precision.
type routines struct{ radix2, radix3, radix4, radix5, oddRadix, multiply, untangle int }

// call is the arguments of a routine. Sizes are in bytes.
type call struct {
	from, to, mirror     operand
	factors              unsafe.Pointer
	rows, width, rowSize int

	// Passes only.
	partSize     int
	radix, pairs int
	roots        unsafe.Pointer
}

// operand is a real part, and how far away its imaginary part is. Both are in one allocation.
type operand struct {
	re  unsafe.Pointer
	gap int
}

// lines is some complex lines side by side: a row has one element of each. A line's result
// doesn't depend on its neighbors, so vectors go along the rows and need no shuffles.
type lines[T kernelutil.Float] struct {
	re, im []T
	width  int
}

// pair is a complex number in a table.
type pair[T kernelutil.Float] struct{ re, im T }

func pairOf[T kernelutil.Float](z complex128) pair[T] { return pair[T]{T(real(z)), T(imag(z))} }

func sizeOf[T kernelutil.Float]() int { return int(unsafe.Sizeof(T(0))) }

// newLines has room for so many elements, in rows of any width. Its real parts have the imaginary ones as spare capacity.
func newLines[T kernelutil.Float](c *op.Context, elements int) lines[T] {
	const line, odd = 64, 5 // The two parts start on lines of the cache, in different sets.
	perLine := line / sizeOf[T]()
	size := (elements/perLine/8*8 + 8 + odd) * perLine
	room := op.Scratch[T](c, 2*size+perLine)
	room = room[-uintptr(unsafe.Pointer(&room[0]))%line/unsafe.Sizeof(room[0]):]
	return lines[T]{re: room[:size], im: room[size : 2*size]}
}

// swapped exchanges the parts. Between two swaps, a transform is its inverse times the length.
func (l lines[T]) swapped() lines[T] { return lines[T]{l.im, l.re, l.width} }

func (l lines[T]) at(element int) operand {
	re := unsafe.Pointer(&l.re[element])
	return operand{re, int(uintptr(unsafe.Pointer(&l.im[element])) - uintptr(re))}
}

// mapRows sets a row for each factor, with a routine that may also read the rows of from backwards, from mirror.
func (l lines[T]) mapRows(c *op.Context, routine int, from lines[T], factors []pair[T], mirror int) {
	for first, end := range c.Chunks(len(factors), l.width) {
		run(path, routine, &call{
			from: from.at(first * l.width), to: l.at(first * l.width), mirror: from.at(max(mirror-first, 0) * l.width),
			factors: unsafe.Pointer(&factors[first]), rows: end - first, width: l.width, rowSize: l.width * sizeOf[T](),
		})
	}
}

// multiply multiplies each of the first rows by its factor.
func (l lines[T]) multiply(c *op.Context, factors []pair[T]) {
	l.mapRows(c, routinesBySize[sizeOf[T]()].multiply, l, factors, 0)
}

var multiplyBySize = [...]*vector.Function{4: vector.Find("Mul", tensor.Float32), 8: vector.Find("Mul", tensor.Float64)}

// scale multiplies the first rows by a number, which is in a slice of one.
func (l lines[T]) scale(c *op.Context, rows int, by []T) {
	for first, end := range c.Chunks(rows*l.width, 1) {
		vector.Binary(multiplyBySize[sizeOf[T]()], l.re[first:end], l.re[first:end], by)
		vector.Binary(multiplyBySize[sizeOf[T]()], l.im[first:end], l.im[first:end], by)
	}
}

// layout is where lines are in a tensor of Ts: element i of line j is at j×line + i×step, and its imaginary part follows it.
// With a step of 1 it has none.
type layout struct{ line, step int }

// transposes reports whether lines of this layout are rows that vectors can turn into columns.
func (l lines[T]) transposes(at layout) bool {
	return at.step <= 2 && at.line > 2 && l.width*sizeOf[T]() >= 32
}

// complexParts are the functions that take complex numbers apart, and put them together.
type complexParts struct{ re, im, join *vector.Function }

var partsBySize = [...]complexParts{
	4: {vector.Find("Real", tensor.Complex64), vector.Find("Imag", tensor.Complex64), vector.Find("Complex", tensor.Float32)},
	8: {vector.Find("Real", tensor.Complex128), vector.Find("Imag", tensor.Complex128), vector.Find("Complex", tensor.Float64)},
}

// inOrder reports whether complex lines of this layout have their elements in the order of l's.
func (l lines[T]) inOrder(at layout) bool { return at.step >= 2 && (at.line == 2 || l.width == 1) }

// operands returns some rows of l as X and Y, and those of a tensor that is in order as Z.
func (l lines[T]) operands(data []T, at layout, first, end int) vector.Args {
	rows, cols := end-first, l.width
	if at.step == 2*cols {
		rows, cols = 1, rows*cols
	}
	z := vector.Matrix(data[first*at.step:], at.step, rows, 2*cols)
	z.Step *= 2
	return vector.Args{Z: z, X: vector.Matrix(l.re[first*l.width:], cols, rows, cols), Y: vector.Matrix(l.im[first*l.width:], cols, rows, cols), Rows: rows, Cols: cols}
}

// load sets the first rows from a tensor. Spare has room for both their parts.
func (l lines[T]) load(c *op.Context, data []T, at layout, rows int, spare []T) {
	w, parts := l.width, partsBySize[sizeOf[T]()]
	for first, end := range c.Chunks(rows, w) {
		re, im, from, count := l.re[first*w:end*w], l.im[first*w:end*w], data[first*at.step:], end-first
		if at.step == 1 {
			clear(im)
		}
		switch {
		case l.transposes(at) && at.step == 1:
			vector.Transpose(re, w, from, at.line, w, count)
		case l.transposes(at):
			vector.Transpose(spare, w, from, at.line, w, 2*count)
			vector.CopyRows(re, w, spare, 2*w, count, w)
			vector.CopyRows(im, w, spare[w:], 2*w, count, w)
		case l.inOrder(at):
			a := l.operands(data, at, first, end)
			_ = parts.re.Call(&vector.Args{Z: a.X, X: a.Z, Rows: a.Rows, Cols: a.Cols}) // These can't fail.
			_ = parts.im.Call(&vector.Args{Z: a.Y, X: a.Z, Rows: a.Rows, Cols: a.Cols})
		default:
			for j := range w {
				if copyStrided(re[j:], w, from[j*at.line:], at.step, count); at.step > 1 {
					copyStrided(im[j:], w, from[j*at.line+1:], at.step, count)
				}
			}
		}
	}
}

// store is the inverse of load.
func (l lines[T]) store(c *op.Context, data []T, at layout, rows int, spare []T) {
	w := l.width
	for first, end := range c.Chunks(rows, w) {
		re, im, to, count := l.re[first*w:end*w], l.im[first*w:end*w], data[first*at.step:], end-first
		switch {
		case l.transposes(at) && at.step == 1:
			vector.Transpose(to, at.line, re, w, count, w)
		case l.transposes(at):
			vector.CopyRows(spare, 2*w, re, w, count, w)
			vector.CopyRows(spare[w:], 2*w, im, w, count, w)
			vector.Transpose(to, at.line, spare, w, 2*count, w)
		case l.inOrder(at):
			a := l.operands(data, at, first, end)
			_ = partsBySize[sizeOf[T]()].join.Call(&a) // It can't fail.
		default:
			for j := range w {
				if copyStrided(to[j*at.line:], at.step, re[j:], w, count); at.step > 1 {
					copyStrided(to[j*at.line+1:], at.step, im[j:], w, count)
				}
			}
		}
	}
}

func copyStrided[T any](to []T, toStep int, from []T, fromStep, count int) {
	for i := range count {
		to[i*toStep] = from[i*fromStep]
	}
}
