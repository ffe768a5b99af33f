package text

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// maxExpectedValues bounds the room that a run's first record reserves for each of the others.
const maxExpectedValues = 64

// column gathers one feature's values from a run of records.
type column interface {
	// add takes the next record's Feature, which is nil if it has none.
	add(b *builder, encoded []byte) error
	// precede links the column to that of the next run.
	precede(next column)
	// output sets the feature's outputs, from this run and all later ones. The batch is the shape of the records.
	output(c *op.Context, batch tensor.Shape) error
}

// newColumn returns a column for so many records. Only a dense feature has a fallback.
func newColumn(f *feature, fallback *tensor.Tensor, records int) column {
	counts := make([]int, 0, records)
	switch f.dtype {
	case tensor.Float32:
		return &columnOf[float32]{feature: f, fallback: fallback, counts: counts, list: floatList, decode: decodeFloats}
	case tensor.Int64:
		return &columnOf[int64]{feature: f, fallback: fallback, counts: counts, list: int64List, decode: decodeInts}
	}
	return &columnOf[string]{feature: f, fallback: fallback, counts: counts, list: bytesList, decode: decodeStrings}
}

type columnOf[T float32 | int64 | string] struct {
	*feature
	fallback *tensor.Tensor // the default value, or the padding
	list     protowire.Number
	decode   func(*builder, []T, protowire.Type, []byte) ([]T, bool)

	values []T
	counts []int // how many of the values each record has
	next   *columnOf[T]
}

func (col *columnOf[T]) add(b *builder, encoded []byte) error {
	before := len(col.values)
	if encoded != nil {
		if err := col.read(b, encoded); err != nil {
			return err
		}
	}
	count := len(col.values) - before
	if col.counts = append(col.counts, count); len(col.counts) == 1 { // The others are probably about as long.
		col.values = kernelutil.Grow(b.Context, col.values, min(count, maxExpectedValues)*(cap(col.counts)-1))
	}
	switch {
	case col.layout == fixed && encoded == nil && col.fallback.Size() == 0:
		return errors.New("the feature is missing, and has no default")
	case col.layout == fixed && encoded != nil && count != col.stride,
		col.layout == padded && count > 0 && (col.stride == 0 || count%col.stride != 0):
		return fmt.Errorf("%d values don't fit shape %v", count, col.shape)
	}
	return nil
}

func (col *columnOf[T]) read(b *builder, encoded []byte) error {
	if list, rest, _ := cutShort(encoded, col.list); len(rest) == 0 {
		if value, rest, ok := cutShort(list, 1); ok && len(rest) == 0 {
			if col.values, ok = col.decode(b, col.values, protowire.BytesType, value); !ok {
				return errMalformed
			}
			return nil
		}
	}
	c, lists := b.Context, fields{rest: encoded}
	for lists.next(c) {
		if !lists.holdsBytes(col.list) {
			return fmt.Errorf("the values are not a list of %v", col.dtype)
		}
		list := fields{rest: lists.value}
		for list.next(c) {
			var ok bool
			if col.values, ok = col.decode(b, col.values, list.kind, list.value); !ok || list.number != 1 {
				return errMalformed
			}
		}
		if list.err != nil {
			return list.err
		}
	}
	return lists.err
}

func (col *columnOf[T]) precede(next column) { col.next = next.(*columnOf[T]) }

func (col *columnOf[T]) output(c *op.Context, batch tensor.Shape) error {
	longest, total := 0, 0
	for run := col; run != nil; run = run.next {
		c.Poll()
		for _, count := range run.counts {
			longest, total = max(longest, count), total+count
		}
	}
	if col.layout == fixed || col.layout == padded {
		col.outputDense(c, batch, longest)
		return nil
	}
	values := op.Output[T](c, col.valuesOutput, tensor.Shape{total})
	for run := col; run != nil; run = run.next {
		kernelutil.Copy(c, values, run.values)
		values = values[len(run.values):]
	}
	if col.layout == ragged {
		return col.outputSplits(c, batch)
	}
	col.outputIndices(c, total, len(batch)+1)
	return kernelutil.IntOutput(c, col.shapeOutput, tensor.Int64, tensor.Shape{len(batch) + 1}, append(slices.Clone(batch), longest)...)
}

func (col *columnOf[T]) outputDense(c *op.Context, batch tensor.Shape, longest int) {
	shape, width := slices.Concat(batch, col.shape.Dims), col.stride
	if col.layout == padded {
		shape[len(batch)], width = longest/max(col.stride, 1), longest
	}
	rows, fallback := op.Output[T](c, col.valuesOutput, shape), tensor.MustData[T](col.fallback)
	for run := col; run != nil; run = run.next {
		values := run.values
		if c.Poll(); len(values) == width*len(run.counts) {
			kernelutil.Copy(c, rows, values)
			rows = rows[len(values):]
			continue
		}
		for _, count := range run.counts {
			// What a record leaves unfilled is either all of a default, or single pads.
			for filled := copy(rows, values[:count]); filled < width; {
				c.Poll()
				filled += copy(rows[filled:width], fallback)
			}
			rows, values = rows[width:], values[count:]
		}
	}
}

// outputIndices gives each value's record, if there is a batch, and its place in the record.
func (col *columnOf[T]) outputIndices(c *op.Context, total, rank int) {
	indices, record := op.Output[int64](c, col.indexOutput, tensor.Shape{total, rank}), int64(0)
	for run := col; run != nil; run = run.next {
		for _, count := range run.counts {
			for i := range count {
				c.Poll()
				indices[0] = record
				indices[rank-1] = int64(i)
				indices = indices[rank:]
			}
			record++
		}
	}
}

// outputSplits gives where each record's values start. As in TensorFlow, a lone record has no splits.
func (col *columnOf[T]) outputSplits(c *op.Context, batch tensor.Shape) error {
	var splits []int
	if len(batch) > 0 {
		splits = op.Scratch[int](c, batch.Size()+1)[:1]
		for run := col; run != nil; run = run.next {
			for _, count := range run.counts {
				splits = append(splits, splits[len(splits)-1]+count)
			}
		}
	}
	return kernelutil.IntOutput(c, col.indexOutput, col.splitType, tensor.Shape{len(splits)}, splits...)
}
