// Package sparse holds the ops on tensors that leave elements out.
//
// A sparse tensor is a vector of values, a matrix with the coordinates of each in a
// row, and a dense shape. A ragged tensor is a tensor of values and, for each axis
// whose rows differ in length, the splits: where each row starts, and the last one ends.
package sparse

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the ops of this family.
func Ops() []op.Op {
	return slices.Concat(layoutOps(), emptyRowOps(), productOps(), crossOps(), raggedOps(), paddingOps())
}

// scratch returns zeros that last until the kernel returns.
func scratch(c *op.Context, count int) []int64 {
	zeros := kernelutil.TempSlice[int64](c, count)
	kernelutil.Clear(c, zeros)
	return zeros
}

// checkSparse checks that three tensors have the shapes of a sparse tensor's parts.
func checkSparse(indices, values, shape *tensor.Tensor) error {
	if err := cmp.Or(kernelutil.CheckRank(values, 1, "values"), kernelutil.CheckRank(shape, 1, "the dense shape"), kernelutil.CheckPerAxis(shape, "the dense shape")); err != nil {
		return err
	}
	if !indices.Shape().Equal(tensor.Shape{values.Size(), shape.Size()}) {
		return errs.Invalid("%d values in a tensor of rank %d need indices of shape [%[1]d,%[2]d], not %[3]v", values.Size(), shape.Size(), indices.Shape())
	}
	return nil
}

// repeatStart fills t with copies of its first so many elements.
func repeatStart(c *op.Context, t *tensor.Tensor, done int) {
	const cached = 4096 // elements
	for ; done < min(t.Size(), cached); done *= 2 {
		kernelutil.CopyElements(c, t, done, t, 0, min(done, t.Size()-done))
	}
	if done >= t.Size() {
		return
	}
	block := done
	if c.Parallel((t.Size()-1)/block, block, func(first, end int) {
		for at := (first + 1) * block; at <= end*block; at += block {
			kernelutil.CopyElements(c, t, at, t, 0, min(block, t.Size()-at))
		}
	}) != nil {
		c.Poll()
	}
}

// outputFilled sets an output to copies of a scalar.
func outputFilled(c *op.Context, i int, shape tensor.Shape, value *tensor.Tensor) *tensor.Tensor {
	output := c.NewOutput(i, value.DType(), shape)
	tensor.Copy(output, 0, value, 0, min(output.Size(), 1))
	repeatStart(c, output, 1)
	return output
}

// place copies each element of values to its offset in target.
func place(c *op.Context, target, values *tensor.Tensor, offsets []int64) {
	switch dtype := values.DType(); {
	case dtype == tensor.String:
		scatter(c, tensor.MustData[string](target), tensor.MustData[string](values), offsets)
	case dtype.IsPlain() && dtype.Size() == 4:
		scatter(c, words[uint32](target), words[uint32](values), offsets)
	case dtype.IsPlain() && dtype.Size() == 8:
		scatter(c, words[uint64](target), words[uint64](values), offsets)
	case dtype.IsPlain() && dtype.Size() == 1:
		scatter(c, target.Bytes(), values.Bytes(), offsets)
	default:
		for i, offset := range offsets {
			kernelutil.CopyElements(c, target, int(offset), values, i, 1)
		}
	}
}

func scatter[T any](c *op.Context, target, values []T, offsets []int64) {
	for first, end := range c.Chunks(len(offsets), 2) {
		for i, offset := range offsets[first:end] {
			target[offset] = values[first+i]
		}
	}
}

// words returns the bits of a tensor's elements, which are of that size.
func words[T uint32 | uint64](t *tensor.Tensor) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.Bytes()))), t.Size())
}
