package table

import (
	"encoding/binary"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// entries are a table's keys and values, in rows with no gaps, so that the same
// changes always give the same order.
type entries struct {
	index
	keys, values column
	count        int
}

func newEntries(s *schema) *entries {
	return &entries{
		index: newIndex(s.key),
		keys:  column{width: s.key.shape.Size()}, values: column{width: s.value.shape.Size()},
	}
}

// put stores key i of keys with value i of values. There must be room.
func (e *entries) put(keys, values *tensor.Tensor, i int) {
	row, found := e.find(keys, i)
	if !found {
		row = e.count
		e.count++
		e.set(keys, i, row)
		e.keys.set(row, keys, i)
	}
	e.values.set(row, values, i)
}

// reserve makes room for more entries of this schema.
func (e *entries) reserve(s *schema, more int) error {
	if err := e.keys.reserve(s.key.dtype, e.count+more); err != nil {
		return err
	}
	return e.values.reserve(s.value.dtype, e.count+more)
}

// remove moves the last row into the place of key i.
func (e *entries) remove(keys *tensor.Tensor, i int) {
	row, found := e.find(keys, i)
	if !found {
		return
	}
	e.count--
	e.set(e.keys.rows, e.count, row)
	e.keys.set(row, e.keys.rows, e.count)
	e.values.set(row, e.values.rows, e.count)
	e.forget(keys, i)
}

// column is the keys or the values of some entries, with room for more.
type column struct {
	rows  *tensor.Tensor
	width int
}

func (c *column) reserve(dtype tensor.DType, count int) error {
	if c.rows != nil {
		room := c.rows.Shape()[0]
		if count <= room {
			return nil
		}
		count = max(count, room+room/2)
	}
	larger, err := tensor.New(dtype, tensor.Shape{count, c.width})
	if err != nil {
		return err
	}
	if c.rows != nil {
		tensor.Copy(larger, 0, c.rows, 0, c.rows.Size())
	}
	c.rows = larger
	return nil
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
		return indexBy(func(keys *tensor.Tensor, i int) string { return spell(keys, i*width, width) })
	case key.dtype == tensor.String:
		return indexBy(element[string])
	case key.dtype == tensor.Int32:
		return indexBy(element[int32])
	}
	return indexBy(element[int64])
}

func element[T tensor.Element](t *tensor.Tensor, i int) T { return tensor.MustData[T](t)[i] }

// spell returns a string that is the same for two runs of elements only if they are equal.
func spell(t *tensor.Tensor, first, count int) string {
	if dtype := t.DType(); dtype.IsPlain() {
		return string(t.Bytes()[first*dtype.Size():][:count*dtype.Size()])
	}
	var spelling []byte
	for _, text := range tensor.MustData[string](t)[first:][:count] {
		spelling = append(binary.AppendUvarint(spelling, uint64(len(text))), text...)
	}
	return string(spelling)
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
