package kernelutil

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// The functions here pass over memory of any size, and end the kernel if its step is aborted or its budget is spent.

// Fill sets every element to value.
func Fill[T any](c *op.Context, data []T, value T) {
	for ; len(data) > op.ChunkCost; data = data[op.ChunkCost:] {
		c.Poll()
		SetAll(data[:op.ChunkCost], value)
	}
	SetAll(data, value)
}

// Clear sets every element to zero.
func Clear[T any](c *op.Context, data []T) {
	for ; len(data) > op.ChunkCost; data = data[op.ChunkCost:] {
		c.Poll()
		clear(data[:op.ChunkCost])
	}
	clear(data)
}

// CopyElements is [tensor.Copy] for ranges that don't overlap. It polls even if there are few elements.
func CopyElements(c *op.Context, target *tensor.Tensor, to int, source *tensor.Tensor, from, count int) {
	const piece = 1 << 18 // Shorter copies would go through the cache.
	for done := 0; done < count; done += piece {
		c.Poll()
		tensor.Copy(target, to+done, source, from+done, min(count-done, piece))
	}
}

// Keep is [tensor.Tensor.Keep], with any copy checked against the budget.
func Keep(c *op.Context, t *tensor.Tensor) *tensor.Tensor {
	if !t.Borrowed() {
		return t.Keep()
	}
	kept := c.Temp(t.DType(), t.Shape())
	CopyElements(c, kept, 0, t, 0, t.Size())
	return kept.Keep()
}

// Sort is [slices.Sort] for indices.
func Sort(c *op.Context, indices []int64) {
	if len(indices) <= op.ChunkCost {
		slices.Sort(indices)
		return
	}
	slices.SortFunc(indices, func(a, b int64) int {
		c.Poll()
		return cmp.Compare(a, b)
	})
}

// Grow is [slices.Grow] within the budget, for a result whose size only the work itself reveals.
func Grow[T any](c *op.Context, s []T, more int) []T {
	if more <= cap(s)-len(s) {
		return s
	}
	return regrow(c, s, more)
}

func regrow[T any](c *op.Context, s []T, more int) []T {
	const smallest = 8
	larger := op.Scratch[T](c, max(len(s)+more, 2*cap(s), smallest))
	Copy(c, larger, s)
	return larger[:len(s)]
}

// Append appends a value, within the budget.
func Append[T any](c *op.Context, s []T, value T) []T {
	if len(s) == cap(s) {
		s = regrow(c, s, 1)
	}
	return append(s, value)
}

// AppendText appends a string, within the budget. A long one polls for an abort.
func AppendText(c *op.Context, to []byte, text string) []byte {
	for to = Grow(c, to, len(text)); len(text) > op.ChunkCost; text = text[op.ChunkCost:] {
		c.Poll()
		to = append(to, text[:op.ChunkCost]...)
	}
	return append(to, text...)
}

// Copy is the built-in copy, which polls for an abort if there is much to copy.
func Copy[T any](c *op.Context, to, from []T) {
	for ; min(len(to), len(from)) > op.ChunkCost; to, from = to[op.ChunkCost:], from[op.ChunkCost:] {
		c.Poll()
		copy(to[:op.ChunkCost], from)
	}
	copy(to, from)
}
