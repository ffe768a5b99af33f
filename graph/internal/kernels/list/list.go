// Package list holds the ops on tensor lists and optionals, whose values are in package variant.
package list

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return slices.Concat(creationOps(), itemOps(), sizeOps(), stackOps(), concatOps(), scatterOps(), optionalOps())
}

// onList returns the factory of a kernel whose first input is a list of element_dtype.
func onList(kernel func(*op.Context, *variant.List) error) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		dtype := n.Type("element_dtype")
		return func(c *op.Context) error {
			l, err := listIn(c.Inputs[0], dtype)
			if err != nil {
				return err
			}
			return kernel(c, l)
		}, nil
	}
}

func listIn(t *tensor.Tensor, dtype tensor.DType) (*variant.List, error) {
	l, err := variant.In[*variant.List](t)
	if err == nil && l.DType != dtype {
		return nil, errs.Invalid("the list holds %v, not %v", l.DType, dtype)
	}
	return l, err
}

// peek returns the list in a tensor, for a cost. It is nil if there is none, or it has yet to be decoded.
func peek(t *tensor.Tensor) *variant.List {
	if t.Size() != 1 {
		return nil
	}
	l, _ := tensor.MustData[tensor.Box](t)[0].Value.(*variant.List)
	return l
}

// outputBox makes a value the first output, in place of the first input's if nothing else uses that.
func outputBox(c *op.Context, value tensor.Boxed) {
	output := c.OverwriteInput(0, tensor.Variant, nil, c.Inputs[:min(len(c.Inputs), 1)]...)
	tensor.MustData[tensor.Box](output)[0].Value = value
}

// outputList makes a list the first output unless there is an error, which it returns.
func outputList(c *op.Context, l *variant.List, err error) error {
	if err == nil {
		outputBox(c, l)
	}
	return err
}

// elementShape reads an element_shape input, in which -1 is an unknown size or, as a scalar, an unknown rank.
func elementShape(t *tensor.Tensor) (tensor.PartialShape, error) {
	if t.Rank() <= 1 && t.Size() <= tensor.MaxRank {
		dims := kernelutil.Ints(t)
		if t.Rank() == 0 && dims[0] == tensor.Unknown {
			return tensor.PartialShape{}, nil
		}
		if t.Rank() == 1 && !slices.ContainsFunc(dims, func(size int) bool { return size < tensor.Unknown }) {
			return tensor.Ranked(dims...), nil
		}
	}
	return tensor.PartialShape{}, errs.Invalid("element_shape must be -1, or a vector of up to %d sizes or -1s, but is %v", tensor.MaxRank, t)
}

// requestedShape returns what a list and an element_shape input together say of its items.
func requestedShape(l *variant.List, input *tensor.Tensor) (tensor.PartialShape, error) {
	shape, err := elementShape(input)
	if err != nil {
		return shape, err
	}
	merged, err := l.Shape.Merge(shape)
	if err != nil {
		return merged, errs.Invalid("element_shape is %v, but the list's items have shape %v", shape, l.Shape)
	}
	return merged, nil
}

// commonShape returns the one shape that agrees with known and with every item that is set.
func commonShape(c *op.Context, l *variant.List, known tensor.PartialShape) (tensor.Shape, error) {
	for item := range l.SetItems() {
		c.Poll()
		if !known.Admits(item.Shape()) {
			return nil, errs.Invalid("the list's items must all have shape %v, but one has %v", known, item.Shape())
		}
		known = tensor.Ranked(item.Shape()...)
	}
	return fullShape(known)
}

func fullShape(known tensor.PartialShape) (tensor.Shape, error) {
	shape, ok := known.Full()
	if !ok {
		return nil, errs.Invalid("the shape of an unset item is known only as %v: give all of element_shape", known)
	}
	return shape, nil
}

func isScalar(shape tensor.PartialShape) bool { return shape.HasRank && len(shape.Dims) == 0 }

// rowOf returns a shape without its first axis. It knows nothing of a scalar's.
func rowOf(shape tensor.PartialShape) tensor.PartialShape {
	if len(shape.Dims) == 0 {
		return tensor.PartialShape{}
	}
	return tensor.Ranked(shape.Dims[1:]...)
}

// listFact is what is known of a list whose items have this shape.
func listFact(in *op.Inference, items tensor.PartialShape) op.Fact {
	return op.Fact{Shape: tensor.Ranked(), Holds: []tensor.Spec{{DType: in.Type("element_dtype"), Shape: items}}}
}
