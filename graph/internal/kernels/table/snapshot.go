package table

import (
	"errors"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The parts of a table's snapshot. Only a dense table has those from partEmptyKey on.
const (
	partKeys = iota
	partValues
	partMutable
	partReady
	partEmptyKey
	partDeletedKey
	partBuckets
	partMaxLoad
	denseParts
)

// Snapshot returns a copy of a table, with its rows in order, or nil if the resource is not one.
func Snapshot(resource any) []*tensor.Tensor {
	t, ok := resource.(*table)
	if !ok {
		return nil
	}
	t.RLock()
	defer t.RUnlock()
	if t.loss != nil {
		return []*tensor.Tensor{} // As good as absent.
	}
	e := t.entries
	parts := []*tensor.Tensor{e.keys.first(e.count, t.key), e.values.first(e.count, t.value), tensor.Scalar(t.mutable), tensor.Scalar(t.ready)}
	if b := t.buckets; b != nil {
		parts = append(parts, b.emptyKey.Clone(), tensor.Scalar(b.deleted), tensor.Scalar(int64(b.count)), tensor.Scalar(b.maxLoad))
	}
	return parts
}

// first returns a copy of so many rows.
func (c *column) first(count int, f field) *tensor.Tensor {
	shape := append(tensor.Shape{count}, f.shape...)
	if count == 0 {
		empty, _ := tensor.New(f.dtype, shape) // It takes no memory.
		return empty
	}
	rows, _ := c.rows.View(0, shape) // The column is at least as large.
	return rows.Clone()
}

// Restore makes a table of a [Snapshot].
func Restore(c *op.Context, name string, parts []*tensor.Tensor) (any, error) {
	if len(parts) != partEmptyKey && len(parts) != denseParts || parts[partKeys].Rank() == 0 || parts[partValues].Rank() == 0 {
		return nil, errs.Invalid("the record lacks the parts of a table")
	}
	fieldOf := func(rows *tensor.Tensor) field { return field{rows.DType(), slices.Clone(rows.Shape()[1:])} }
	t := &table{schema: schema{name: name, key: fieldOf(parts[partKeys]), value: fieldOf(parts[partValues])}}
	var faults [6]error
	t.mutable, faults[0] = kernelutil.Scalar[bool](parts[partMutable], "mutable")
	t.ready, faults[1] = kernelutil.Scalar[bool](parts[partReady], "ready")
	faults[2] = t.putAll(c, newEntries(&t.schema), parts[partKeys], parts[partValues])
	if len(parts) == denseParts {
		empty := parts[partEmptyKey]
		t.buckets = &buckets{empty: keyString(empty, 0, empty.Size()), emptyKey: empty}
		t.buckets.deleted, faults[3] = kernelutil.Scalar[string](parts[partDeletedKey], "the deleted key")
		t.buckets.count, faults[4] = kernelutil.Int(parts[partBuckets], "the number of buckets")
		t.buckets.maxLoad, faults[5] = kernelutil.Scalar[float32](parts[partMaxLoad], "the load factor")
	}
	return t, errors.Join(faults[:]...)
}
