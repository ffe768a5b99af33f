package text

import (
	"unicode/utf8"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// substringCost counts a string once for each position that it is broadcast to.
func substringCost(inputs []*tensor.Tensor) int {
	shape, ok := kernelutil.Broadcast(make([]int, 0, 8), inputs[0].Shape(), inputs[1].Shape())
	if !ok || inputs[0].Size() == 0 || shape.Check() != nil {
		return 0
	}
	return textCost(inputs) / inputs[0].Size() * shape.Size()
}

func substringShape(in *op.Inference) error {
	if positions := in.Inputs[1].Shape; positions.HasRank && len(positions.Dims) == 0 {
		return op.SameShape(in)
	}
	return nil
}

func substrings(n *op.Node) (op.Kernel, error) {
	cut := cutBytes
	if n.Str("unit") != "BYTE" {
		cut = cutCharacters
	}
	return func(c *op.Context) error {
		input, bounds := c.Inputs[0].Shape(), c.Inputs[1].Shape()
		if other := c.Inputs[2].Shape(); !bounds.Equal(other) {
			return errs.Invalid("pos and len must have one shape, but have %v and %v", bounds, other)
		}
		shape, ok := kernelutil.Broadcast(make([]int, 0, 8), input, bounds)
		if !ok {
			return errs.Invalid("input of shape %v and pos of shape %v can't be broadcast together", input, bounds)
		}
		texts, positions, lengths := tensor.MustData[string](c.Inputs[0]), kernelutil.WideIndices(c, c.Inputs[1]), kernelutil.WideIndices(c, c.Inputs[2])
		parts := op.Output[string](c, 0, shape)
		isFlat := (len(texts) == 1 || len(texts) == len(parts)) && (len(positions) == 1 || len(positions) == len(parts))
		for i := range parts {
			c.Poll()
			text, j := texts[min(i, len(texts)-1)], min(i, len(positions)-1)
			if !isFlat {
				text, j = texts[kernelutil.BroadcastSource(i, shape, input)], kernelutil.BroadcastSource(i, shape, bounds)
			}
			if parts[i], ok = cut(c, text, int(positions[j]), int(lengths[j])); !ok {
				return errs.Invalid("pos %d is outside the string %.100q", positions[j], text)
			}
		}
		return nil
	}, nil
}

// cutBytes counts a negative position from the end, and takes all the rest for a negative length.
func cutBytes(_ *op.Context, text string, position, length int) (string, bool) {
	if position < 0 {
		position += len(text)
	}
	if position < 0 || position > len(text) {
		return "", false
	}
	if text = text[position:]; length >= 0 && length < len(text) {
		text = text[:length]
	}
	return text, true
}

// cutCharacters, as TensorFlow does, takes nothing for a negative length, or fails if the position is negative too.
func cutCharacters(c *op.Context, text string, position, length int) (string, bool) {
	if position < 0 {
		if position += countCharacters(c, text); text != "" && !utf8.RuneStart(text[0]) {
			position++ // Stray bytes at the start are a character.
		}
		if position < 0 || length < 0 {
			return "", false
		}
	}
	start, ok := skipCharacters(c, text, position)
	size, _ := skipCharacters(c, text[start:], length)
	return text[start:][:size], ok
}

// skipCharacters returns the size of so many characters, and whether the text has them.
func skipCharacters(c *op.Context, text string, count int) (offset int, ok bool) {
	for ; count > 0 && offset < len(text); count-- {
		c.Poll()
		offset++
		for offset < len(text) && !utf8.RuneStart(text[offset]) {
			offset++
		}
	}
	return offset, count <= 0
}
