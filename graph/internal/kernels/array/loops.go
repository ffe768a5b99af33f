package array

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	// shortRun is the length below which a loop beats a call to memmove.
	shortRun = 8
	// tileSide is the side, in elements, of the squares in which a plane is
	// copied when it can't be read and written in the same order.
	tileSide = 64
)

// loops are the inner loops for one kind of element. Plain dtypes of one width
// are one kind. Each of the others is its own, as the collector must see its pointers.
type loops interface {
	// copy runs the three innermost loops of a [move].
	copy(target, source *tensor.Tensor, to, from int, axes [3]stride)
	// gather writes rows first to end-1 of the target.
	gather(target, source *tensor.Tensor, g gathering, first, end int)
	// scatter replaces rows, as an [update] does.
	scatter(target, source *tensor.Tensor, rows []int64, width int)
}

func loopsFor(dtype tensor.DType) loops {
	switch dtype {
	case tensor.String:
		return loopsOf[string]{}
	case tensor.Resource:
		return loopsOf[tensor.Handle]{}
	case tensor.Variant:
		return loopsOf[tensor.Box]{}
	}
	switch dtype.Size() {
	case 1:
		return loopsOf[uint8]{}
	case 2:
		return loopsOf[uint16]{}
	case 4:
		return loopsOf[uint32]{}
	case 8:
		return loopsOf[uint64]{}
	}
	return loopsOf[complex128]{}
}

type loopsOf[T tensor.Element] struct{}

// elements returns t's elements as the type that stands for their kind.
func elements[T tensor.Element](t *tensor.Tensor) []T {
	if !t.DType().IsPlain() {
		return tensor.MustData[T](t)
	}
	bytes := t.Bytes()
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(*new(T))))
}

func (loopsOf[T]) copy(target, source *tensor.Tensor, to, from int, axes [3]stride) {
	dst, src := elements[T](target), elements[T](source)
	planes, rows, columns := axes[0], axes[1], axes[2]
	long := columns.to == 1 && columns.count >= shortRun
	inOrder := rows.count == 1 || rows.count*columns.count <= 2*shortRun || abs(columns.from) == 1 && columns.count >= shortRun
	for range planes.count {
		switch {
		case long && columns.from == 1:
			for i := range rows.count {
				copy(dst[to+i*rows.to:][:columns.count], src[from+i*rows.from:])
			}
		case long && columns.from == 0:
			for i := range rows.count {
				repeat(dst[to+i*rows.to:][:columns.count], src[from+i*rows.from])
			}
		case inOrder:
			copyEach(dst, src, to, from, rows, columns)
		default:
			copyTiles(dst, src, to, from, rows, columns)
		}
		to, from = to+planes.to, from+planes.from
	}
}

// repeat sets every element of dst to value.
func repeat[T any](dst []T, value T) {
	const seed = 32
	for i := range dst[:min(len(dst), seed)] {
		dst[i] = value
	}
	for done := seed; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// copyTiles copies a plane in pieces that stay in the cache, each along its longer side.
func copyTiles[T any](dst, src []T, to, from int, rows, columns stride) {
	for i := 0; i < rows.count; i += tileSide {
		down := stride{min(tileSide, rows.count-i), rows.from, rows.to}
		for j := 0; j < columns.count; j += tileSide {
			across := stride{min(tileSide, columns.count-j), columns.from, columns.to}
			to, from := to+i*rows.to+j*columns.to, from+i*rows.from+j*columns.from
			switch {
			case across.count < min(down.count, shortRun):
				copyEach(dst, src, to, from, across, down)
			case down.from == 1 && across.to == 1:
				transposeTile(dst, src, to, from, down, across)
			default:
				copyEach(dst, src, to, from, down, across)
			}
		}
	}
}

// transposeTile is [copyEach] where the source runs down and the target across.
// It writes four rows at once, so it visits each line of the source a quarter as often.
func transposeTile[T any](dst, src []T, to, from int, rows, columns stride) {
	for ; rows.count >= 4; rows.count -= 4 {
		n := columns.count
		spread(dst[to:][:n], dst[to+rows.to:][:n], dst[to+2*rows.to:][:n], dst[to+3*rows.to:][:n], src, from, columns.from)
		to, from = to+4*rows.to, from+4
	}
	copyEach(dst, src, to, from, rows, columns)
}

// spread distributes groups of four elements, a step apart, to four rows. Inlined, it runs out of registers.
//
//go:noinline
func spread[T any](a, b, c, d, src []T, from, step int) {
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for j := range a {
		group := (*[4]T)(src[from : from+4])
		a[j], b[j], c[j], d[j] = group[0], group[1], group[2], group[3]
		from += step
	}
}

// copyEach copies a plane an element at a time.
func copyEach[T any](dst, src []T, to, from int, rows, columns stride) {
	for range rows.count {
		for n, t, f := columns.count, to, from; n > 0; n-- {
			dst[t] = src[f]
			t, f = t+columns.to, f+columns.from
		}
		to, from = to+rows.to, from+rows.from
	}
}

func (loopsOf[T]) gather(target, source *tensor.Tensor, g gathering, first, end int) {
	dst, src := elements[T](target)[first*g.width:end*g.width], elements[T](source)
	table, skip := first/g.picks, first%g.picks
	batch, inBatch := table/g.tables, table%g.tables
	for left := end - first; left > 0; table++ {
		indices := g.indices[batch*g.picks+skip:][:min(g.picks-skip, left)]
		pickRows(dst, src[table*g.rows*g.width:], indices, g.width)
		dst, left, skip = dst[len(indices)*g.width:], left-len(indices), 0
		if inBatch++; inBatch == g.tables {
			batch, inBatch = batch+1, 0
		}
	}
}

func pickRows[T any](dst, table []T, indices []int64, width int) {
	if width == 1 {
		dst = dst[:len(indices)]
		for i, index := range indices {
			dst[i] = table[index]
		}
		return
	}
	for i, index := range indices {
		copy(dst[i*width:][:width], table[int(index)*width:])
	}
}

func (loopsOf[T]) scatter(target, source *tensor.Tensor, rows []int64, width int) {
	dst, src := elements[T](target), elements[T](source)
	for i, row := range rows {
		switch {
		case row == noRow:
		case width == 1:
			dst[row] = src[i]
		default:
			copy(dst[int(row)*width:][:width], src[i*width:])
		}
	}
}
