package saver

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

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
	reader, err := checkpoint.Open(c.Files, prefix, guardOf(c))
	if err != nil {
		return err
	}
	defer reader.Close()

	stored := make([]*checkpoint.Stored, len(dtypes))
	for i, dtype := range dtypes {
		c.Poll()
		slice, err := checkpoint.ParseSlice(slices[i])
		if err != nil {
			return err
		}
		if stored[i], err = reader.Find(names[i], slice); err != nil {
			return err
		}
		if saved := stored[i].DType(); saved != dtype {
			return errs.Invalid("tensor %q was saved as %v, and can't be restored as %v", names[i], saved, dtype)
		}
	}
	values := make([]*tensor.Tensor, len(stored))
	read := func(outputs []int) error {
		for _, i := range outputs {
			values[i] = c.NewOutput(i, stored[i].DType(), stored[i].Shape())
		}
		failures := make([]error, len(outputs))
		err := c.Each(len(outputs), func(_, j int) { failures[j] = stored[outputs[j]].ReadInto(values[outputs[j]]) })
		return cmp.Or(err, cmp.Or(failures...))
	}
	originals, repeats := findRepeats(stored)
	if err := read(originals); err != nil {
		return err
	}
	return read(share(c, repeats, stored, values))
}

// repeat is an output that seems to have the value of an earlier one.
// Keras saves each weight of an exported model twice, under two names.
type repeat struct{ output, original int }

func findRepeats(stored []*checkpoint.Stored) (originals []int, repeats []repeat) {
	first := map[checkpoint.Likeness]int{}
	for i, s := range stored {
		likeness := s.Likeness()
		if original, seen := first[likeness]; seen && likeness != (checkpoint.Likeness{}) {
			repeats = append(repeats, repeat{i, original})
		} else {
			first[likeness], originals = i, append(originals, i)
		}
	}
	return originals, repeats
}

// share gives each true repeat its original's memory, which an update of either will copy. It returns the others.
func share(c *op.Context, repeats []repeat, stored []*checkpoint.Stored, values []*tensor.Tensor) (others []int) {
	const bufferBytes = 64 << 10
	buffers, same := kernelutil.TempSlice[uint8](c, c.Threads.Threads()*bufferBytes), make([]bool, len(repeats))
	c.Threads.For(len(repeats), func(worker, j int) {
		same[j] = stored[repeats[j].output].Repeats(values[repeats[j].original], buffers[worker*bufferBytes:][:bufferBytes])
	})
	for j, candidate := range repeats {
		if same[j] {
			c.SetOutput(candidate.output, values[candidate.original])
		} else {
			others = append(others, candidate.output)
		}
	}
	return others
}
