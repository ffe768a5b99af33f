package kernelutil

import "github.com/tensortroupe/troupe/graph/op"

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
