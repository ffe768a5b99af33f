package saver

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func restoreOp() op.Op {
	return op.Op{
		Signature: "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> (tensors: dtypes...) {dtypes: list(type) >= 1} stateful",
		Shape:     restoreShape,
		Kernel: func(n *op.Node) (op.Kernel, error) {
			return func(c *op.Context) error { return restore(c, n.OutputTypes) }, nil
		},
		Cost: waitsForFiles,
	}
}

func restoreShape(in *op.Inference) error {
	for _, list := range in.Inputs[1:] {
		if err := checkList(list.Shape, len(in.Outputs)); err != nil {
			return err
		}
	}
	if in.Inputs[2].Value == nil {
		return nil
	}
	for i, text := range tensor.MustData[string](in.Inputs[2].Value) {
		slice, err := checkpoint.ParseSlice(text)
		if err != nil {
			return err
		}
		if slice != nil {
			in.Outputs[i].Shape = slice.Shape().Partial()
		}
	}
	return nil
}

// restore reads straight into its outputs. They come from the pool, so a variable keeps them without a copy.
func restore(c *op.Context, dtypes []tensor.DType) error {
	prefix, names, slices, err := arguments(c, len(dtypes))
	if err != nil {
		return err
	}
	reader, err := checkpoint.Open(c.Files, prefix)
	if err != nil {
		return err
	}
	defer reader.Close()

	stored, outputs := make([]*checkpoint.Stored, len(dtypes)), make([]*tensor.Tensor, len(dtypes))
	for i, dtype := range dtypes {
		if stored[i], err = find(reader, names[i], slices[i], dtype); err != nil {
			return err
		}
		outputs[i] = c.NewOutput(i, dtype, stored[i].Shape())
	}
	failures := make([]error, len(dtypes))
	if err := c.Each(len(dtypes), func(_, i int) { failures[i] = stored[i].ReadInto(outputs[i], &c.Aborted) }); err != nil {
		return err
	}
	return cmp.Or(failures...)
}

func find(reader *checkpoint.Reader, name, shapeAndSlice string, dtype tensor.DType) (*checkpoint.Stored, error) {
	slice, err := checkpoint.ParseSlice(shapeAndSlice)
	if err != nil {
		return nil, err
	}
	stored, err := reader.Find(name, slice)
	if err != nil {
		return nil, err
	}
	if stored.DType() != dtype {
		return nil, errs.Invalid("tensor %q was saved as %v, and can't be restored as %v", name, stored.DType(), dtype)
	}
	return stored, nil
}
