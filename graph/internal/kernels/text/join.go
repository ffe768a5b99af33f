package text

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func joinOps() []op.Op {
	return []op.Op{{
		Signature: "StringJoin(inputs: N * string) -> (output: string) {N: int >= 0, separator: string = ''}",
		Shape:     joinShape, Kernel: join, Cost: joinCost,
	}, {
		Signature: "ReduceJoin(inputs: string, reduction_indices: int32) -> (output: string) {keep_dims: bool = false, separator: string = ''}",
		Shape:     reduceJoinShape, Kernel: reduceJoin, Cost: textCost,
	}}
}

// joinCost counts a scalar once for each result.
func joinCost(inputs []*tensor.Tensor) int {
	results, scalars := 1, 0
	for i, input := range inputs {
		if results = max(results, input.Size()); input.Rank() == 0 {
			scalars += textCost(inputs[i : i+1])
		}
	}
	return textCost(inputs) + (results-1)*scalars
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
	return kernelutil.SetShapes(in, shape)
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
		c.Reserve(shape.Size(), repeated) // Refuses at once what the ranges would in the end.
		joined := op.Output[string](c, 0, shape)
		return c.Parallel(len(joined), stringCost*len(c.Inputs)+repeated, func(first, end int) {
			joinRange(c, joined, separator, repeated, first, end)
		})
	}, nil
}

// joinRange makes its results as pieces of one string, which takes one allocation.
func joinRange(c *op.Context, joined []string, separator string, repeated, first, end int) {
	inputs, total := c.Inputs, repeated*(end-first)
	for _, input := range inputs {
		if input.Rank() > 0 {
			total += totalLength(tensor.MustData[string](input)[first:end])
		}
	}
	var text strings.Builder
	c.Reserve(total, 1)
	text.Grow(total)
	for i := first; i < end; i++ {
		start := text.Len()
		for j, input := range inputs {
			if c.Poll(); j > 0 {
				text.WriteString(separator)
			}
			parts := tensor.MustData[string](input)
			text.WriteString(parts[min(i, len(parts)-1)]) // A scalar repeats.
		}
		joined[i] = text.String()[start:]
	}
}

// reduced returns the shape that is left when some axes are joined, and makes those axes count from the start.
func reduced(dims, axes []int, keep bool) (left []int, err error) {
	for i, given := range axes {
		if axes[i], err = kernelutil.Axis(given, len(dims)); err != nil {
			return nil, errs.New(codes.OutOfRange, "reduction_indices: %w", err)
		}
		if slices.Contains(axes[:i], axes[i]) {
			return nil, errs.Invalid("reduction_indices name axis %d twice", axes[i])
		}
	}
	for axis, size := range dims {
		if !slices.Contains(axes, axis) {
			left = append(left, size)
		} else if keep {
			left = append(left, 1)
		}
	}
	return left, nil
}

func reduceJoinShape(in *op.Inference) error {
	input, axes := in.Inputs[0].Shape, in.Inputs[1].Ints
	if !input.HasRank || axes == nil || slices.Contains(axes, op.UnknownInt) {
		return nil
	}
	left, err := reduced(input.Dims, slices.Clone(axes), in.Bool("keep_dims"))
	in.Outputs[0].Shape = tensor.Ranked(left...)
	return err
}

func reduceJoin(n *op.Node) (op.Kernel, error) {
	keep, separator := n.Bool("keep_dims"), n.Str("separator")
	return func(c *op.Context) error {
		texts, dims, axes := tensor.MustData[string](c.Inputs[0]), c.Inputs[0].Shape(), kernelutil.Ints(c.Inputs[1])
		shape, err := reduced(dims, axes, keep)
		if err != nil {
			return err
		}
		joined := op.Output[string](c, 0, shape)
		if len(texts) == 0 {
			return nil
		}
		c.Reserve(totalLength(texts)+(len(texts)-len(joined))*len(separator), 1)
		var others []int
		for axis := range slices.Backward(dims) {
			if !slices.Contains(axes, axis) {
				others = append(others, axis)
			}
		}
		starts, steps := offsetsAlong(c, dims, others), offsetsAlong(c, dims, axes)
		return c.Parallel(len(joined), stringCost*len(steps), func(first, end int) {
			for i := first; i < end; i++ {
				joined[i] = joinAt(c, texts[starts[i]:], steps, separator)
			}
		})
	}, nil
}

// joinAt joins the texts at some offsets.
func joinAt(c *op.Context, texts []string, offsets []int, separator string) string {
	size := (len(offsets) - 1) * len(separator)
	for _, offset := range offsets {
		size += len(texts[offset])
	}
	var joined strings.Builder
	joined.Grow(size)
	for i, offset := range offsets {
		if c.Poll(); i > 0 {
			joined.WriteString(separator)
		}
		joined.WriteString(texts[offset])
	}
	return joined.String()
}

// offsetsAlong lists the offsets that some axes reach, with the first of them varying fastest.
func offsetsAlong(c *op.Context, dims tensor.Shape, axes []int) []int {
	offsets := []int{0}
	for _, axis := range axes {
		inner, stride := len(offsets), dims[axis+1:].Size()
		offsets = kernelutil.Grow(c, offsets, inner*(dims[axis]-1))
		for i := range inner * (dims[axis] - 1) {
			c.Poll()
			offsets = append(offsets, offsets[i]+stride)
		}
	}
	return offsets
}
