package table

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// buckets is the form in which a dense table is exported and imported: the arrays of
// TensorFlow's open-addressed table, which takes them back from a checkpoint as they are.
type buckets struct {
	empty, deleted string // as keyString gives them
	emptyKey       *tensor.Tensor
	count          int // at least
	maxLoad        float32
}

func newBuckets(empty, deleted *tensor.Tensor, count int, maxLoad float32) (*buckets, error) {
	b := &buckets{keyString(empty, 0, empty.Size()), keyString(deleted, 0, deleted.Size()), empty.Clone(), count, maxLoad}
	switch {
	case empty.Rank() > 1 || !empty.Shape().Equal(deleted.Shape()):
		return nil, errs.Invalid("empty_key and deleted_key must be scalars or vectors of one size, but have shapes %v and %v", empty.Shape(), deleted.Shape())
	case b.empty == b.deleted:
		return nil, errs.Invalid("empty_key and deleted_key must differ")
	case count < 4 || count&(count-1) != 0:
		return nil, errs.Invalid("initial_num_buckets must be a power of two from 4 up, but is %d", count)
	case !(maxLoad > 0 && maxLoad < 1):
		return nil, errs.Invalid("max_load_factor must be between 0 and 1, but is %v", maxLoad)
	}
	return b, nil
}

// isMarker reports whether key i of a tensor is one of the two that mark a free bucket.
func (b *buckets) isMarker(keys *tensor.Tensor, i int) bool {
	width := b.emptyKey.Size()
	key := keyString(keys, i*width, width)
	return key == b.empty || key == b.deleted
}

func (b *buckets) export(c *op.Context, t *table) {
	e, count := t.entries, b.count
	for float32(e.count) > float32(count)*b.maxLoad && count <= tensor.MaxBytes {
		count *= 2
	}
	keys := c.NewOutput(0, t.key.dtype, tensor.Shape{count, e.keys.width})
	values := c.NewOutput(1, t.value.dtype, tensor.Shape{count, e.values.width})
	kernelutil.Clear(c, values.Bytes())
	for i := range count {
		c.Poll()
		tensor.Copy(keys, i*e.keys.width, b.emptyKey, 0, e.keys.width)
	}
	taken := op.Scratch[bool](c, count)
	for row := range e.count {
		at := int(hashKey(e.keys, row) % uint64(count))
		c.Poll()
		for probe := 1; taken[at]; probe++ {
			at = (at + probe) % count
		}
		taken[at] = true
		e.keys.get(row, keys, at)
		e.values.get(row, values, at)
	}
}

func hashKey(keys column, row int) uint64 {
	if keys.width == 1 {
		return hashElement(keys.rows, row)
	}
	var h uint64
	for i := range keys.width {
		h ^= hashElement(keys.rows, row*keys.width+i) + 0x9E3779B97F4A7800 + h<<10 + h>>4
	}
	return h
}

func hashElement(t *tensor.Tensor, i int) uint64 {
	switch t.DType() {
	case tensor.String:
		return kernelutil.Hash64(element[string](t, i))
	case tensor.Int32:
		return uint64(element[int32](t, i))
	}
	return uint64(element[int64](t, i))
}

// load replaces a table's entries with those in the buckets that are not free.
func (b *buckets) load(c *op.Context, t *table, keys, values *tensor.Tensor) error {
	if err := t.checkTypes(keys.DType(), values.DType()); err != nil {
		return err
	}
	e, count := newEntries(&t.schema), t.count(keys)
	if keys.Size() != count*e.keys.width || !values.Shape().Equal(tensor.Shape{count, e.values.width}) {
		return errs.Invalid("table %q needs a row of %d keys and one of %d values for each bucket, but was given shapes %v and %v",
			t.name, e.keys.width, e.values.width, keys.Shape(), values.Shape())
	}
	for i := range count {
		if c.Poll(); !b.isMarker(keys, i) {
			row, _ := e.stage(c, &t.schema, keys, i)
			e.values.set(row, values, i)
		}
	}
	e.count = e.indexed
	if t.entries = e; count > 0 && count&(count-1) == 0 {
		b.count = count
	}
	return nil
}
