package text

import (
	"cmp"
	"math"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// splitOps take strings apart.
func splitOps() []op.Op {
	const sparse = " -> (indices: int64, values: string, shape: int64) "
	return []op.Op{{
		Signature: "StringSplit(input: string, delimiter: string)" + sparse + "{skip_empty: bool = true}",
		Shape:     splitShape, Kernel: splitAtAny, Cost: textCostTimes(scanCost),
	}, {
		Signature: "StringSplitV2(input: string, sep: string)" + sparse + "{maxsplit: int = -1}",
		Shape:     splitShape, Kernel: splitAtSeparator, Cost: textCostTimes(scanCost),
	}, {
		Signature: "Substr(input: string, pos: T, len: T) -> (output: string) {T: int32|int64, unit: BYTE|UTF8_CHAR = BYTE}",
		Shape:     substringShape, Kernel: substrings, Cost: substringCost,
	}}
}

func splitShape(in *op.Inference) error {
	return kernelutil.SetShapes(in, tensor.Ranked(tensor.Unknown, 2), tensor.OfRank(1), tensor.Ranked(2))
}

// splitting returns the kernel that gives a sparse matrix, with a row of tokens for each string.
func splitting(appendTokens func(c *op.Context, tokens []string, text, separator string) []string) op.Kernel {
	return func(c *op.Context) error {
		input := c.Inputs[0]
		separator, err := kernelutil.Scalar[string](c.Inputs[1], "the separator")
		if err := cmp.Or(kernelutil.CheckRank(input, 1, "input"), err); err != nil {
			return err
		}
		var tokens []string
		counts, widest := op.Scratch[int](c, input.Size()), 0
		for row, text := range tensor.MustData[string](input) {
			c.Poll()
			before := len(tokens)
			tokens = appendTokens(c, tokens, text, separator)
			counts[row] = len(tokens) - before
			widest = max(widest, counts[row])
		}
		indices := op.Output[int64](c, 0, tensor.Shape{len(tokens), 2})[:0]
		for row, count := range counts {
			for column := range count {
				c.Poll()
				indices = append(indices, int64(row), int64(column))
			}
		}
		kernelutil.Copy(c, op.Output[string](c, 1, tensor.Shape{len(tokens)}), tokens)
		return kernelutil.IntOutput(c, 2, tensor.Int64, tensor.Shape{2}, len(counts), widest)
	}
}

// splitAtAny splits at each byte that is among the delimiters or, if there are none, between all bytes.
func splitAtAny(n *op.Node) (op.Kernel, error) {
	keepEmpty := !n.Bool("skip_empty")
	return splitting(func(c *op.Context, tokens []string, text, delimiters string) []string {
		if delimiters == "" || text == "" {
			for i := range len(text) {
				c.Poll()
				tokens = kernelutil.Append(c, tokens, text[i:i+1])
			}
			return tokens
		}
		start := 0
		for i := range len(text) + 1 {
			if c.Poll(); i == len(text) || strings.IndexByte(delimiters, text[i]) >= 0 {
				if i > start || keepEmpty {
					tokens = kernelutil.Append(c, tokens, text[start:i])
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
	return splitting(func(c *op.Context, tokens []string, text, separator string) []string {
		if separator == "" && limit > 0 {
			return appendWords(c, tokens, text, limit)
		}
		for range limit {
			token, rest, found := strings.Cut(text, separator)
			if c.Poll(); !found {
				break
			}
			tokens, text = kernelutil.Append(c, tokens, token), rest
		}
		return kernelutil.Append(c, tokens, text)
	}), nil
}

// appendWords appends up to limit words and, if it finds that many, whatever is left.
func appendWords(c *op.Context, words []string, text string, limit int) []string {
	text = strings.TrimLeft(text, kernelutil.Spaces)
	for range limit {
		if c.Poll(); text == "" {
			return words
		}
		end := strings.IndexAny(text, kernelutil.Spaces)
		if end < 0 {
			end = len(text)
		}
		words, text = kernelutil.Append(c, words, text[:end]), strings.TrimLeft(text[end:], kernelutil.Spaces)
	}
	return kernelutil.Append(c, words, text)
}
