package array

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/shuffle"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	// shortRun is the length below which a loop is not worth starting.
	shortRun = 8
	// tileSide is the side, in elements, of the squares in which a plane is
	// copied when it can't be read and written in the same order.
	tileSide = 64
)

// repeaters has the vector function that copies elements of each size.
var repeaters = [...]*vector.Function{
	1: vector.Find("Copy", tensor.Uint8), 2: vector.Find("Copy", tensor.Uint16),
	4: vector.Find("Copy", tensor.Uint32), 8: vector.Find("Copy", tensor.Uint64), 16: nil,
}

// copier runs the innermost loops of a [move].
type copier[T any] struct {
	dst, src []T
	isPlain  bool // T has no pointers, so vectors may move it
}

// planes runs three loops. Where the inner two are short it goes along the outer one, a cache's worth at a time.
func (c *copier[T]) planes(to, from int, planes, rows, columns stride) {
	const tiny = 64
	switch size := planes.count * rows.count * columns.count; {
	case size <= tiny && (columns.from != 1 || columns.count < shortRun):
		for i := range planes.count {
			c.each(to+i*planes.to, from+i*planes.from, rows, columns)
		}
		return
	case size >= worthShuffling && c.shuffles(to, from, planes, rows, columns):
		return
	}
	const smallPlane, block = 64, 128
	if rows.count*columns.count > smallPlane || planes.count <= rows.count {
		for i := range planes.count {
			c.plane(to+i*planes.to, from+i*planes.from, rows, columns)
		}
		return
	}
	for first := 0; first < planes.count; first += block {
		some := stride{min(block, planes.count-first), planes.from, planes.to}
		for i := range rows.count {
			c.plane(to+first*planes.to+i*rows.to, from+first*planes.from+i*rows.from, some, columns)
		}
	}
}

// worthShuffling is the fewest elements that repay a plan.
const worthShuffling = 256

// shuffles runs three loops with a [shuffle.Plan], if one suits them. Its rows are
// those of the plane if they are short, and otherwise the single elements of a row.
func (c *copier[T]) shuffles(to, from int, planes, rows, columns stride) bool {
	const shortestLine, fewChannels = 48, 6
	outer := stride{count: 1}
	if columns.count >= shortestLine {
		if columns.to != 1 || columns.from == 0 || columns.from == 1 || columns.from > fewChannels && c.transposes(rows, columns) {
			return false
		}
		outer, planes, rows, columns = planes, rows, columns, stride{1, 1, 1}
	}
	size := rows.count * columns.count
	if !c.isPlain || columns.to != 1 || rows.to != columns.count || size < shortestLine || c.transposes(rows, columns) {
		return false
	}
	var plan shuffle.Plan
	if !plan.Prepare(c.size(), shuffle.Source{Data: bytesOf(c.src), Columns: columns.count, Row: rows.from, Step: columns.from}) {
		return false
	}
	for i := range outer.count {
		for j := range planes.count {
			to, from := to+i*outer.to+j*planes.to, from+i*outer.from+j*planes.from
			if done := plan.Run(bytesOf(c.dst[to:][:size]), 0, from); done < rows.count {
				c.each(to+done*rows.to, from+done*rows.from, columns, stride{rows.count - done, rows.from, rows.to})
			}
		}
	}
	return true
}

func (c *copier[T]) size() int { return int(unsafe.Sizeof(c.dst[0])) }

func bytesOf[T any](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(data[0])))
}

// transposes reports whether a plane is a transposition with sides that suit [vector.Transpose].
func (c *copier[T]) transposes(rows, columns stride) bool {
	const vectorSize = 32
	return c.isPlain && rows.from == 1 && columns.to == 1 && min(rows.to, columns.from) > 0 &&
		columns.count*c.size() >= vectorSize && rows.count*c.size() >= vectorSize/2
}

func (c *copier[T]) plane(to, from int, rows, columns stride) {
	size := c.size()
	isRun, isForward := columns.to == 1 && columns.count > 1, c.isPlain && min(rows.to, rows.from) >= 0
	switch {
	case isRun && columns.from == 1 && isForward:
		vector.CopyRows(c.dst[to:], rows.to, c.src[from:], rows.from, rows.count, columns.count)
	case isRun && columns.from == 1 && columns.count >= shortRun:
		for i := range rows.count {
			copy(c.dst[to+i*rows.to:][:columns.count], c.src[from+i*rows.from:])
		}
	case isRun && columns.from == 0 && columns.count >= shortRun && isForward && repeaters[size] != nil:
		x := vector.Matrix(c.src[from:], rows.from, rows.count, 1)
		x.Step = 0
		z := vector.Matrix(c.dst[to:], rows.to, rows.count, columns.count)
		_ = repeaters[size].Call(&vector.Args{Z: z, X: x, Rows: rows.count, Cols: columns.count}) // A copy can't fail.
	case rows.count == 1 || abs(columns.from) <= abs(rows.from) && columns.count >= shortRun:
		c.each(to, from, rows, columns)
	default:
		c.tiles(to, from, rows, columns)
	}
}

// tiles copies a plane in pieces that stay in the cache: in vectors if it transposes, or else each along its longer side.
func (c *copier[T]) tiles(to, from int, rows, columns stride) {
	const area = tileSide * tileSide / 2
	height, width := max(tileSide, area/columns.count), max(tileSide, area/rows.count)
	// Rows that are a large power of 2 apart compete for a few sets of the cache, so fewer are written at a time.
	const aliasing, fewRows = 1024, 16
	if rows.to*c.size()%aliasing == 0 && c.transposes(rows, columns) {
		height, width = fewRows, max(width, area/4)
	}
	for i := 0; i < rows.count; i += height {
		down := stride{min(height, rows.count-i), rows.from, rows.to}
		for j := 0; j < columns.count; j += width {
			across := stride{min(width, columns.count-j), columns.from, columns.to}
			to, from := to+i*rows.to+j*columns.to, from+i*rows.from+j*columns.from
			switch {
			case c.transposes(rows, columns):
				vector.Transpose(c.dst[to:], rows.to, c.src[from:], columns.from, across.count, down.count)
			case across.count < min(down.count, 2*shortRun):
				c.each(to, from, across, down)
			default:
				c.each(to, from, down, across)
			}
		}
	}
}

// each copies a plane an element at a time.
func (c *copier[T]) each(to, from int, rows, columns stride) {
	size, last := c.size(), columns.count-1
	for range rows.count {
		_, _ = &c.dst[to+last*columns.to], &c.src[from+last*columns.from]
		copyLine(&c.dst[to], &c.src[from], columns.count, columns.to*size, columns.from*size)
		to, from = to+rows.to, from+rows.from
	}
}

// copyLine copies at least one element, with steps in bytes. Checks of bounds would take most of its time.
func copyLine[T any](to, from *T, count, toStep, fromStep int) {
	z, x := unsafe.Pointer(to), unsafe.Pointer(from)
	for ; count > 4; count -= 4 {
		*(*T)(z), *(*T)(unsafe.Add(z, toStep)) = *(*T)(x), *(*T)(unsafe.Add(x, fromStep))
		z, x = unsafe.Add(z, 2*toStep), unsafe.Add(x, 2*fromStep)
		*(*T)(z), *(*T)(unsafe.Add(z, toStep)) = *(*T)(x), *(*T)(unsafe.Add(x, fromStep))
		z, x = unsafe.Add(z, 2*toStep), unsafe.Add(x, 2*fromStep)
	}
	for i := range count {
		*(*T)(unsafe.Add(z, i*toStep)) = *(*T)(unsafe.Add(x, i*fromStep))
	}
}
