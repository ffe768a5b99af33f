package text

import (
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxGramWidth keeps the arithmetic on widths from overflowing.
const maxGramWidth = 1 << 20

func gramOps() []op.Op {
	return []op.Op{{
		Signature: `StringNGrams(data: string, data_splits: Tsplits) -> (ngrams: string, ngrams_splits: Tsplits)
			{separator: string, ngram_widths: list(int) >= 0, left_pad: string, right_pad: string, pad_width: int,
			preserve_short_sequences: bool, Tsplits: int32|int64 = int64}`,
		Shape: gramsShape, Kernel: nGrams, Cost: textCostTimes(4), NodeCost: gramsCost,
	}}
}

// gramsCost counts a word, and a pad, once for each n-gram that has it.
func gramsCost(n *op.Node) kernelutil.CostFunc {
	copies, pads := 1, 0
	for _, width := range n.Ints("ngram_widths") {
		width = min(max(width, 0), op.ChunkCost)
		if copies += width; n.Int("pad_width") != 0 {
			pads += width * width
		}
	}
	return func(inputs []*tensor.Tensor) int { return copies*textCost(inputs) + pads*scanCost*inputs[1].Size() }
}

func gramsShape(in *op.Inference) error {
	return kernelutil.SetShapes(in, tensor.OfRank(1), in.Inputs[1].Shape)
}

// gramOptions says which n-grams a sequence has.
type gramOptions struct {
	separator, left, right string
	widths                 []int
	pad                    int // negative for as much as each width can use
	keepShort              bool
}

// window is a width of n-gram, and the padding at each end of the sequence that it slides over.
type window struct{ width, pad int }

func (w window) count(length int) int { return max(length+2*w.pad-w.width+1, 0) }

// appendWindows appends, to an empty slice, those that fit a sequence of this length.
func (g *gramOptions) appendWindows(fitting []window, length int) []window {
	for _, width := range g.widths {
		w := window{width, width - 1}
		if g.pad >= 0 {
			w.pad = min(g.pad, w.pad)
		}
		if w.count(length) > 0 {
			fitting = append(fitting, w)
		}
	}
	if len(fitting) == 0 && g.keepShort && length > 0 {
		pad := max(g.pad, 0)
		return append(fitting, window{length + 2*pad, pad})
	}
	return fitting
}

func (g *gramOptions) appendGrams(b *builder, grams, sequence []string) []string {
	var few [4]window
	for _, w := range g.appendWindows(few[:0], len(sequence)) {
		for start := -w.pad; start < w.count(len(sequence))-w.pad; start++ {
			for i := start; i < start+w.width; i++ {
				word := g.right
				if i < 0 {
					word = g.left
				} else if i < len(sequence) {
					word = sequence[i]
				}
				if b.Poll(); len(g.separator)+len(word) > cap(b.buffer)-len(b.buffer) {
					b.grow(len(g.separator) + len(word))
				}
				if i > start {
					b.buffer = append(b.buffer, g.separator...)
				}
				b.buffer = append(b.buffer, word...)
			}
			grams = append(grams, b.finish())
		}
	}
	return grams
}

func nGrams(n *op.Node) (op.Kernel, error) {
	g := &gramOptions{n.Str("separator"), n.Str("left_pad"), n.Str("right_pad"), n.Ints("ngram_widths"), n.Int("pad_width"), n.Bool("preserve_short_sequences")}
	if g.pad > maxGramWidth || slices.ContainsFunc(g.widths, func(width int) bool { return width < 1 || width > maxGramWidth }) {
		return nil, errs.Invalid("ngram_widths must be positive, and they and pad_width at most %d, but they are %v and %d", maxGramWidth, g.widths, g.pad)
	}
	// What the longest n-gram takes beside its words.
	overhead := (slices.Max(append([]int{1}, g.widths...)) + max(g.pad, 0)) * (len(g.separator) + max(len(g.left), len(g.right)))
	return func(c *op.Context) error {
		words, splits := tensor.MustData[string](c.Inputs[0]), kernelutil.WideIndices(c, c.Inputs[1])
		ends := op.Scratch[int](c, len(splits))
		if len(splits) > 0 && (splits[0] != 0 || !slices.IsSorted(splits) || splits[len(splits)-1] != int64(len(words))) {
			return errs.Invalid("data_splits must rise from 0 to the %d strings of data, but are %v", len(words), c.Inputs[1])
		}
		var few [4]window
		total := 0
		for i := 1; i < len(splits) && len(words) > 0; i++ { // With no words at all, TensorFlow doesn't pad.
			c.Poll()
			length := int(splits[i] - splits[i-1])
			for _, w := range g.appendWindows(few[:0], length) {
				total += w.count(length)
			}
			ends[i] = total
		}
		if overhead > 0 && total > tensor.MaxBytes/overhead {
			return errs.New(codes.ResourceExhausted, "%d strings of %d bytes are over the limit of %d GiB", total, overhead, tensor.MaxBytes>>30)
		}
		if grams := op.Output[string](c, 0, tensor.Shape{total}); total > 0 {
			rows := len(splits) - 1
			if err := c.Parallel(rows, stringCost*total/rows, func(first, end int) {
				b, made := newBuilder(c), grams[:ends[first]]
				for row := first; row < end; row++ {
					made = g.appendGrams(b, made, words[splits[row]:splits[row+1]])
				}
			}); err != nil {
				return err
			}
		}
		return kernelutil.IntOutput(c, 1, c.Inputs[1].DType(), c.Inputs[1].Shape(), ends...)
	}, nil
}
