package text

import (
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func joinOps() []op.Op {
	return []op.Op{{
		Signature: "StringJoin(inputs: N * string) -> (output: string) {N: int >= 0, separator: string = ''}",
		Shape:     joinShape, Kernel: join, Cost: textCost,
	}}
}

// joinShape merges the shapes that are not a scalar's. One of unknown rank may be either.
func joinShape(in *op.Inference) (err error) {
	var shape tensor.PartialShape
	allScalars := true
	for _, input := range in.Inputs {
		if input.Shape.HasRank && len(input.Shape.Dims) == 0 {
			continue
		}
		allScalars = false
		if shape, err = shape.Merge(input.Shape); err != nil {
			return err
		}
	}
	if allScalars {
		shape = tensor.Ranked()
	}
	in.Outputs[0].Shape = shape
	return nil
}

func join(n *op.Node) (op.Kernel, error) {
	separator := n.Str("separator")
	return func(c *op.Context) error {
		var shape tensor.Shape
		repeated := len(separator) * max(len(c.Inputs)-1, 0) // the bytes that every result has
		for _, input := range c.Inputs {
			switch {
			case input.Rank() == 0:
				repeated += len(tensor.MustData[string](input)[0])
			case shape == nil:
				shape = input.Shape()
			case !shape.Equal(input.Shape()):
				return errs.Invalid("the inputs must be scalars or have one shape, but have %v and %v", shape, input.Shape())
			}
		}
		if err := checkRoom(shape.Size(), repeated); err != nil {
			return err
		}
		joined := op.Output[string](c, 0, shape)
		return c.Parallel(len(joined), stringCost*len(c.Inputs)+repeated, func(first, end int) {
			joinRange(joined, c.Inputs, separator, repeated, first, end)
		})
	}, nil
}

// joinRange makes its results as pieces of one string, which takes one allocation.
func joinRange(joined []string, inputs []*tensor.Tensor, separator string, repeated, first, end int) {
	total := repeated * (end - first)
	for _, input := range inputs {
		if input.Rank() > 0 {
			total += totalLength(tensor.MustData[string](input)[first:end])
		}
	}
	var text strings.Builder
	text.Grow(total)
	for i := first; i < end; i++ {
		start := text.Len()
		for j, input := range inputs {
			if j > 0 {
				text.WriteString(separator)
			}
			parts := tensor.MustData[string](input)
			text.WriteString(parts[min(i, len(parts)-1)]) // A scalar repeats.
		}
		joined[i] = text.String()[start:]
	}
}
