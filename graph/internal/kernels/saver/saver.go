// Package saver holds the ops that move tensors between a graph and a checkpoint.
package saver

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family's ops.
func Ops() []op.Op { return append(saveOps(), restoreOp()) }

func guardOf(c *op.Context) checkpoint.Guard {
	return checkpoint.Guard{Pool: c.Pool, Aborted: &c.Aborted}
}

// arguments returns the inputs with which a save or a restore of so many tensors starts.
func arguments(c *op.Context, count int) (prefix string, names, slices []string, err error) {
	if c.Inputs[0].Size() != 1 {
		return "", nil, nil, errs.Invalid("prefix must be one string, but has shape %v", c.Inputs[0].Shape())
	}
	err = cmp.Or(checkList(c.Inputs[1].Shape().Partial(), count), checkList(c.Inputs[2].Shape().Partial(), count))
	return tensor.MustData[string](c.Inputs[0])[0], tensor.MustData[string](c.Inputs[1]), tensor.MustData[string](c.Inputs[2]), err
}

func checkList(shape tensor.PartialShape, count int) error {
	if !shape.Admits(tensor.Shape{count}) {
		return errs.Invalid("tensor_names and shape_and_slices must be vectors with an entry for each of the %d dtypes, but one has shape %v", count, shape)
	}
	return nil
}
