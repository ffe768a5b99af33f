package text

import (
	"cmp"
	"math"
	"slices"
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

// tokens counts a string's tokens, and stores those that it has room for.
type tokens struct {
	stored []string
	count  int
}

func (t *tokens) add(token string) {
	if t.count < len(t.stored) {
		t.stored[t.count] = token
	}
	t.count++
}

// splitter adds the tokens of a string.
type splitter func(c *op.Context, to *tokens, text string)

// splitting returns the kernel that gives a sparse matrix, with a row of tokens for each string.
// It splits twice, first only to count, which is faster than growing a list of tokens.
func splitting(splitterFor func(separator string) splitter) op.Kernel {
	return func(c *op.Context) error {
		separator, err := kernelutil.Scalar[string](c.Inputs[1], "the separator")
		if err := cmp.Or(kernelutil.CheckRank(c.Inputs[0], 1, "input"), err); err != nil {
			return err
		}
		texts, split := tensor.MustData[string](c.Inputs[0]), splitterFor(separator)
		starts, cost := op.Scratch[int](c, len(texts)+1), stringCost+scanCost*totalLength(texts)/max(len(texts), 1)
		if err := c.Parallel(len(texts), cost, func(first, end int) {
			var found tokens
			for row := first; row < end; row++ {
				found.count = 0
				split(c, &found, texts[row])
				starts[row+1] = found.count
			}
		}); err != nil {
			return err
		}
		widest := slices.Max(starts)
		for row := range texts {
			starts[row+1] += starts[row]
		}
		total := starts[len(texts)]
		indices, values := op.Output[int64](c, 0, tensor.Shape{total, 2}), op.Output[string](c, 1, tensor.Shape{total})
		return cmp.Or(c.Parallel(len(texts), cost, func(first, end int) {
			found := tokens{values, starts[first]}
			for row := first; row < end; row++ {
				split(c, &found, texts[row])
				for i := starts[row]; i < found.count; i++ {
					c.Poll()
					indices[2*i], indices[2*i+1] = int64(row), int64(i-starts[row])
				}
			}
		}), kernelutil.IntOutput(c, 2, tensor.Int64, tensor.Shape{2}, len(texts), widest))
	}
}

// splitAtAny splits at each byte that is among the delimiters or, if there are none, between all bytes.
func splitAtAny(n *op.Node) (op.Kernel, error) {
	keepEmpty := !n.Bool("skip_empty")
	return splitting(func(delimiters string) splitter {
		if delimiters == "" {
			return splitBytes
		}
		set := newByteSet(delimiters)
		return func(c *op.Context, to *tokens, text string) {
			for start := 0; start <= len(text) && text != ""; {
				end := set.find(c, text, start)
				if c.Poll(); end > start || keepEmpty {
					to.add(text[start:end])
				}
				start = end + 1
			}
		}
	}), nil
}

func splitBytes(c *op.Context, to *tokens, text string) {
	for i := range len(text) {
		c.Poll()
		to.add(text[i : i+1])
	}
}

// splitAtSeparator splits at runs of white space if the separator is empty.
func splitAtSeparator(n *op.Node) (op.Kernel, error) {
	limit := n.Int("maxsplit")
	if limit < 0 {
		limit = math.MaxInt
	}
	words := splitWords(limit)
	return splitting(func(separator string) splitter {
		if separator == "" && limit > 0 {
			return words
		}
		return func(c *op.Context, to *tokens, text string) {
			for range limit {
				token, rest, found := strings.Cut(text, separator)
				if c.Poll(); !found {
					break
				}
				to.add(token)
				text = rest
			}
			to.add(text)
		}
	}), nil
}

// splitWords adds up to limit words and, if it finds that many, whatever is left.
func splitWords(limit int) splitter {
	spaces := newByteSet(kernelutil.Spaces)
	return func(c *op.Context, to *tokens, text string) {
		start := spaces.skip(c, text, 0)
		for range limit {
			if start == len(text) {
				return
			}
			end := spaces.find(c, text, start)
			to.add(text[start:end])
			start = spaces.skip(c, text, end)
		}
		to.add(text[start:])
	}
}
