package table

import (
	"encoding/binary"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// entries are a table's keys and values, in rows with no gaps, so that the same
// changes always give the same order.
//
// Only the first count rows are in the table. A change that can be aborted keeps the rest
// in the index too, and takes effect all at once, by setting count.
type entries struct {
	index
	keys, values   column
	count, indexed int
}

// indexEntrySize is about the bytes that the index takes for a key, beside its keyString.
const indexEntrySize = 48

func newEntries(s *schema) *entries {
	return &entries{
		index: newIndex(s.key),
		keys:  column{width: s.key.shape.Size()}, values: column{width: s.value.shape.Size()},
	}
}

// stage returns the row of key i, which it adds past the end of the table if the index lacks it.
func (e *entries) stage(c *op.Context, s *schema, keys *tensor.Tensor, i int) (row int, isNew bool) {
	const keysPerCheck = 256
	c.Poll()
	if row, found := e.find(keys, i); found {
		return row, false
	}
	if row = e.indexed; row%keysPerCheck == 0 {
		c.Reserve(keysPerCheck, indexEntrySize+e.keys.width*s.key.dtype.Size())
	}
	if row >= min(e.keys.room, e.values.room) {
		e.reserve(c, s, row+1)
	}
	e.set(keys, i, row)
	e.keys.set(row, keys, i)
	e.indexed++
	return row, true
}

// putAll stores each key with its value or, if the kernel ends early, none.
func (e *entries) putAll(c *op.Context, s *schema, keys, values *tensor.Tensor) {
	e.purge(c)
	var few [16]int
	rows, count := few[:], s.count(keys)
	if count > len(few) {
		rows = op.Scratch[int](c, count)
	}
	overwrites := false
	e.reserve(c, s, count)
	for i := range count {
		if rows[i], _ = e.stage(c, s, keys, i); rows[i] >= e.count {
			e.values.set(rows[i], values, i)
		} else {
			overwrites = true
		}
	}
	for i := 0; overwrites && i < count; i++ {
		if rows[i] < e.count {
			e.values.set(rows[i], values, i)
		}
	}
	e.count = e.indexed
}

// maxUnpolledRemovals is how many keys can be removed in a few milliseconds, and so without checking for an abort.
const maxUnpolledRemovals = 1 << 16

// remove moves the last row into the place of key i.
func (e *entries) remove(keys *tensor.Tensor, i int) {
	row, found := e.find(keys, i)
	if !found {
		return
	}
	e.count--
	e.indexed--
	e.set(e.keys.rows, e.count, row)
	e.keys.set(row, e.keys.rows, e.count)
	e.values.set(row, e.values.rows, e.count)
	e.forget(keys, i)
}

// removeAll removes some keys or, if the kernel ends early, none. Each changes places with the last that stays.
func (e *entries) removeAll(c *op.Context, s *schema, keys *tensor.Tensor) {
	e.purge(c)
	if s.count(keys) <= maxUnpolledRemovals {
		for i := range s.count(keys) {
			e.remove(keys, i)
		}
		return
	}
	left := e.count
	spareKey, spareValue := c.Temp(s.key.dtype, s.key.shape), c.Temp(s.value.dtype, s.value.shape)
	for i := range s.count(keys) {
		c.Poll()
		if row, found := e.find(keys, i); found && row < left {
			left--
			e.set(e.keys.rows, left, row)
			e.set(keys, i, left)
			e.keys.swap(row, left, spareKey)
			e.values.swap(row, left, spareValue)
		}
	}
	e.count = left
	e.purge(c)
}

// purge drops from the index the rows that are not in the table. The next change goes on where an abort stops it.
func (e *entries) purge(c *op.Context) {
	for ; e.indexed > e.count; e.indexed-- {
		c.Poll()
		e.forget(e.keys.rows, e.indexed-1)
	}
}

// reserve makes room for so many rows in all.
func (e *entries) reserve(c *op.Context, s *schema, rows int) {
	e.keys.reserve(c, s.key.dtype, rows)
	e.values.reserve(c, s.value.dtype, rows)
}

// column is the keys or the values of some entries, with room for more.
type column struct {
	rows        *tensor.Tensor
	width, room int
}

func (c *column) reserve(ctx *op.Context, dtype tensor.DType, count int) {
	if count <= c.room {
		return
	}
	count = max(count, c.room+c.room/2)
	larger := ctx.Temp(dtype, tensor.Shape{count, c.width}).Keep()
	kernelutil.CopyElements(ctx, larger, 0, c.rows, 0, c.room*c.width)
	c.rows, c.room = larger, count
}

func (c *column) swap(a, b int, spare *tensor.Tensor) {
	c.get(a, spare, 0)
	c.set(a, c.rows, b)
	c.set(b, spare, 0)
}

func (c *column) set(row int, from *tensor.Tensor, i int) {
	tensor.Copy(c.rows, row*c.width, from, i*c.width, c.width)
}

func (c *column) get(row int, to *tensor.Tensor, i int) {
	tensor.Copy(to, i*c.width, c.rows, row*c.width, c.width)
}

// index finds the row of key i of a tensor.
type index interface {
	find(keys *tensor.Tensor, i int) (row int, found bool)
	set(keys *tensor.Tensor, i, row int)
	forget(keys *tensor.Tensor, i int)
}

func newIndex(key field) index {
	switch width := key.shape.Size(); {
	case width > 1:
		return indexBy(func(keys *tensor.Tensor, i int) string { return keyString(keys, i*width, width) })
	case key.dtype == tensor.String:
		return indexBy(element[string])
	case key.dtype == tensor.Int32:
		return indexBy(element[int32])
	}
	return indexBy(element[int64])
}

func element[T tensor.Element](t *tensor.Tensor, i int) T { return tensor.MustData[T](t)[i] }

// keyString returns a string that is the same for two runs of elements only if they are equal.
func keyString(t *tensor.Tensor, first, count int) string {
	if dtype := t.DType(); dtype.IsPlain() {
		return string(t.Bytes()[first*dtype.Size():][:count*dtype.Size()])
	}
	var encoded []byte
	for _, text := range tensor.MustData[string](t)[first:][:count] {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(text))), text...)
	}
	return string(encoded)
}

type mapIndex[K comparable] struct {
	rows map[K]int
	key  func(*tensor.Tensor, int) K
}

func indexBy[K comparable](key func(*tensor.Tensor, int) K) index {
	return &mapIndex[K]{map[K]int{}, key}
}

func (m *mapIndex[K]) find(keys *tensor.Tensor, i int) (int, bool) {
	row, found := m.rows[m.key(keys, i)]
	return row, found
}

func (m *mapIndex[K]) set(keys *tensor.Tensor, i, row int) { m.rows[m.key(keys, i)] = row }

func (m *mapIndex[K]) forget(keys *tensor.Tensor, i int) { delete(m.rows, m.key(keys, i)) }
