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

// column gathers one feature's values from a run of records.
type column interface {
	// add takes the next record's Feature, which is nil if it has none.
	add(c *op.Context, encoded []byte) error
	// extend takes the records of the column for the next run.
	extend(c *op.Context, next column)
	// output sets the feature's outputs. The batch is the shape of the records.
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
	decode   func(*op.Context, []T, protowire.Type, []byte) ([]T, bool)

	values []T
	counts []int // how many of the values each record has
}

func (col *columnOf[T]) add(c *op.Context, encoded []byte) error {
	before := len(col.values)
	if encoded != nil {
		if err := col.read(c, encoded); err != nil {
			return err
		}
	}
	count := len(col.values) - before
	col.counts = append(col.counts, count)
	switch {
	case col.layout == fixed && encoded == nil && col.fallback.Size() == 0:
		return errors.New("the feature is missing, and has no default")
	case col.layout == fixed && encoded != nil && count != col.stride,
		col.layout == padded && count > 0 && (col.stride == 0 || count%col.stride != 0):
		return fmt.Errorf("%d values don't fit shape %v", count, col.shape)
	}
	return nil
}

func (col *columnOf[T]) read(c *op.Context, encoded []byte) error {
	lists := fields{rest: encoded}
	for lists.next(c) {
		if !lists.holdsBytes(col.list) {
			return fmt.Errorf("the values are not a list of %v", col.dtype)
		}
		list := fields{rest: lists.value}
		for list.next(c) {
			var ok bool
			if col.values, ok = col.decode(c, col.values, list.kind, list.value); !ok || list.number != 1 {
				return errMalformed
			}
		}
		if list.err != nil {
			return list.err
		}
	}
	return lists.err
}

func (col *columnOf[T]) extend(c *op.Context, next column) {
	more := next.(*columnOf[T])
	col.values = append(kernelutil.Grow(c, col.values, len(more.values)), more.values...)
	col.counts = append(kernelutil.Grow(c, col.counts, len(more.counts)), more.counts...)
}

func (col *columnOf[T]) output(c *op.Context, batch tensor.Shape) error {
	longest := 0
	for _, count := range col.counts {
		longest = max(longest, count)
	}
	if col.layout == fixed || col.layout == padded {
		col.outputDense(c, batch, longest)
		return nil
	}
	kernelutil.Copy(c, op.Output[T](c, col.valuesOutput, tensor.Shape{len(col.values)}), col.values)
	if col.layout == ragged {
		return col.outputSplits(c, len(batch) > 0)
	}
	col.outputIndices(c, len(batch)+1)
	return kernelutil.IntOutput(c, col.shapeOutput, tensor.Int64, tensor.Shape{len(batch) + 1}, append(slices.Clone(batch), longest)...)
}

func (col *columnOf[T]) outputDense(c *op.Context, batch tensor.Shape, longest int) {
	shape, width := slices.Concat(batch, col.shape.Dims), col.stride
	if col.layout == padded {
		shape[len(batch)], width = longest/max(col.stride, 1), longest
	}
	rows, values, fallback := op.Output[T](c, col.valuesOutput, shape), col.values, tensor.MustData[T](col.fallback)
	for _, count := range col.counts {
		// What a record leaves unfilled is either all of a default, or single pads.
		for filled := copy(rows, values[:count]); filled < width; {
			c.Poll()
			filled += copy(rows[filled:width], fallback)
		}
		rows, values = rows[width:], values[count:]
	}
}

// outputIndices gives each value's record, if there is a batch, and its place in the record.
func (col *columnOf[T]) outputIndices(c *op.Context, rank int) {
	indices := op.Output[int64](c, col.indexOutput, tensor.Shape{len(col.values), rank})
	for record, count := range col.counts {
		for i := range count {
			c.Poll()
			indices[0] = int64(record)
			indices[rank-1] = int64(i)
			indices = indices[rank:]
		}
	}
}

// outputSplits gives where each record's values start. As in TensorFlow, a lone record has no splits.
func (col *columnOf[T]) outputSplits(c *op.Context, batched bool) error {
	var splits []int
	if batched {
		splits = op.Scratch[int](c, len(col.counts)+1)
		for i, count := range col.counts {
			splits[i+1] = splits[i] + count
		}
	}
	return kernelutil.IntOutput(c, col.indexOutput, col.splitType, tensor.Shape{len(splits)}, splits...)
}
