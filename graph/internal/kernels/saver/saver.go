// Package saver holds the ops that move tensors between a graph and a checkpoint.
package saver

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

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

// Ops returns the family's ops.
func Ops() []op.Op {
	return []op.Op{{
		Signature: "SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes...) -> () {dtypes: list(type) >= 1} stateful",
		Kernel:    kernelutil.Plain(save), Cost: kernelutil.Blocking,
	}, {
		Signature: `MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string) -> ()
			{delete_old_dirs: bool = true, allow_missing_files: bool = false} stateful`,
		Kernel: merge, Cost: kernelutil.Blocking,
	}, {
		Signature: "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> (tensors: dtypes...) {dtypes: list(type) >= 1} stateful transient",
		Shape:     restoreShape, Cost: kernelutil.Blocking,
		Kernel: func(n *op.Node) (op.Kernel, error) {
			return func(c *op.Context) error { return restore(c, n.OutputTypes) }, nil
		},
	}}
}

func save(c *op.Context) error {
	values := c.Inputs[3:]
	prefix, names, slices, err := arguments(c, len(values))
	if err != nil {
		return err
	}
	items := make([]checkpoint.Item, len(values))
	for i, value := range values {
		items[i] = checkpoint.Item{Name: names[i], Value: value}
		if items[i].Slice, err = checkpoint.ParseSlice(slices[i]); err != nil {
			return err
		}
	}
	return checkpoint.Write(c.Files, prefix, items, guardOf(c))
}

func merge(n *op.Node) (op.Kernel, error) {
	deleteOldDirs, allowMissing := n.Bool("delete_old_dirs"), n.Bool("allow_missing_files")
	return func(c *op.Context) error {
		prefixes := tensor.MustData[string](c.Inputs[0])
		destination, err := kernelutil.Scalar[string](c.Inputs[1], "destination_prefix")
		if err := cmp.Or(kernelutil.CheckRank(c.Inputs[0], 1, "checkpoint_prefixes"), err); err != nil {
			return err
		}
		parts, err := openParts(c, prefixes, allowMissing)
		if err != nil {
			return err
		}
		if err := checkpoint.Merge(c.Files, parts, destination, guardOf(c)); err != nil {
			return err
		}
		for _, prefix := range prefixes {
			if dir := filepath.Dir(prefix); deleteOldDirs && dir != filepath.Dir(destination) {
				_ = c.Files.Remove(dir) // A folder that holds anything else stays.
			}
		}
		return nil
	}, nil
}

func openParts(c *op.Context, prefixes []string, allowMissing bool) (parts []*checkpoint.Reader, err error) {
	for _, prefix := range prefixes {
		switch part, err := checkpoint.Open(c.Files, prefix, guardOf(c)); {
		case err == nil:
			parts = append(parts, part)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case !allowMissing:
			return nil, errs.Invalid("there is no checkpoint %q to merge, and allow_missing_files is false", prefix)
		}
	}
	if len(parts) == 0 {
		return nil, errs.Invalid("there is no checkpoint to merge among %q", prefixes)
	}
	return parts, nil
}
