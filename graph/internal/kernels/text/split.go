package text

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// splitOps take strings apart.
func splitOps() []op.Op {
	const sparse = " -> (indices: int64, values: string, shape: int64) "
	return []op.Op{{
		Signature: "StringSplit(input: string, delimiter: string)" + sparse + "{skip_empty: bool = true}",
		Shape:     splitShape, Kernel: splitAtAny, Cost: textCost,
	}, {
		Signature: "StringSplitV2(input: string, sep: string)" + sparse + "{maxsplit: int = -1}",
		Shape:     splitShape, Kernel: splitAtSeparator, Cost: textCost,
	}, {
		Signature: "Substr(input: string, pos: T, len: T) -> (output: string) {T: int32|int64, unit: BYTE|UTF8_CHAR = BYTE}",
		Shape:     substringShape, Kernel: substrings, Cost: kit.PerElement(stringCost),
	}}
}

func splitShape(in *op.Inference) error {
	in.Outputs[0].Shape, in.Outputs[1].Shape, in.Outputs[2].Shape = tensor.Ranked(tensor.Unknown, 2), tensor.OfRank(1), tensor.Ranked(2)
	return nil
}

// splitting returns the kernel that gives a sparse matrix, with a row of tokens for each string.
func splitting(appendTokens func(tokens []string, text, separator string) []string) op.Kernel {
	return func(c *op.Context) error {
		input := c.Inputs[0]
		if input.Rank() != 1 {
			return errs.Invalid("input must be a vector, but has shape %v", input.Shape())
		}
		separator, err := kit.Scalar[string](c.Inputs[1], "the separator")
		if err != nil {
			return err
		}
		var tokens []string
		counts, widest := make([]int, input.Size()), 0
		for row, text := range tensor.MustData[string](input) {
			if c.Aborted.Load() {
				return op.ErrAborted
			}
			before := len(tokens)
			tokens = appendTokens(tokens, text, separator)
			counts[row] = len(tokens) - before
			widest = max(widest, counts[row])
		}
		indices := op.Output[int64](c, 0, tensor.Shape{len(tokens), 2})[:0]
		for row, count := range counts {
			for column := range count {
				indices = append(indices, int64(row), int64(column))
			}
		}
		copy(op.Output[string](c, 1, tensor.Shape{len(tokens)}), tokens)
		return kit.IntOutput(c, 2, tensor.Int64, tensor.Shape{2}, len(counts), widest)
	}
}

// splitAtAny splits at each byte that is among the delimiters or, if there are none, between all bytes.
func splitAtAny(n *op.Node) (op.Kernel, error) {
	keepEmpty := !n.Bool("skip_empty")
	return splitting(func(tokens []string, text, delimiters string) []string {
		if delimiters == "" || text == "" {
			for i := range len(text) {
				tokens = append(tokens, text[i:i+1])
			}
			return tokens
		}
		start := 0
		for i := range len(text) + 1 {
			if i == len(text) || strings.IndexByte(delimiters, text[i]) >= 0 {
				if i > start || keepEmpty {
					tokens = append(tokens, text[start:i])
				}
				start = i + 1
			}
		}
		return tokens
	}), nil
}

// splitAtSeparator splits at runs of white space if the separator is empty.
func splitAtSeparator(n *op.Node) (op.Kernel, error) {
	limit := n.Int("maxsplit")
	if limit < 0 {
		limit = math.MaxInt
	}
	return splitting(func(tokens []string, text, separator string) []string {
		if separator == "" && limit > 0 {
			return appendWords(tokens, text, limit)
		}
		for range limit {
			token, rest, found := strings.Cut(text, separator)
			if !found {
				break
			}
			tokens, text = append(tokens, token), rest
		}
		return append(tokens, text)
	}), nil
}

// appendWords appends up to limit words and, if it finds that many, whatever is left.
func appendWords(words []string, text string, limit int) []string {
	text = strings.TrimLeft(text, kit.Spaces)
	for range limit {
		if text == "" {
			return words
		}
		end := strings.IndexAny(text, kit.Spaces)
		if end < 0 {
			end = len(text)
		}
		words, text = append(words, text[:end]), strings.TrimLeft(text[end:], kit.Spaces)
	}
	return append(words, text)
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
		shape, ok := broadcast(input, bounds)
		if !ok {
			return errs.Invalid("input of shape %v and pos of shape %v can't be broadcast together", input, bounds)
		}
		texts, positions, lengths := tensor.MustData[string](c.Inputs[0]), kit.Ints(c.Inputs[1]), kit.Ints(c.Inputs[2])
		parts := op.Output[string](c, 0, shape)
		for i := range parts {
			text, j := texts[sourceOf(i, shape, input)], sourceOf(i, shape, bounds)
			if parts[i], ok = cut(text, positions[j], lengths[j]); !ok {
				return errs.Invalid("pos %d is outside the string %.100q", positions[j], text)
			}
		}
		return nil
	}, nil
}

func broadcast(a, b tensor.Shape) (tensor.Shape, bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	both := slices.Clone(a)
	for i, size := range b {
		if other := &both[len(a)-len(b)+i]; *other == 1 {
			*other = size
		} else if size != 1 && size != *other {
			return nil, false
		}
	}
	return both, true
}

// sourceOf returns which element of a source is element i once it is broadcast to a shape.
func sourceOf(i int, shape, source tensor.Shape) (offset int) {
	stride := 1
	for back := 1; back <= len(source); back++ {
		size, own := shape[len(shape)-back], source[len(source)-back]
		offset += i % own * stride
		i, stride = i/size, stride*own
	}
	return offset
}

// cutBytes counts a negative position from the end, and takes all the rest for a negative length.
func cutBytes(text string, position, length int) (string, bool) {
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

// cutCharacters takes nothing for a negative length, as TensorFlow does.
func cutCharacters(text string, position, length int) (string, bool) {
	count := countCharacters(text)
	if position < 0 {
		position += count
	}
	if position < 0 || position > count {
		return "", false
	}
	text = text[skipCharacters(text, position):]
	return text[:skipCharacters(text, length)], true
}

func skipCharacters(text string, count int) (offset int) {
	for ; count > 0 && offset < len(text); count-- {
		offset++
		for offset < len(text) && !utf8.RuneStart(text[offset]) {
			offset++
		}
	}
	return offset
}
