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
		if stored[i], err = find(reader, names[i], slices[i], dtype); err != nil {
			return err
		}
	}
	r := restoreCall{Context: c, stored: stored, values: make([]*tensor.Tensor, len(stored))}
	originals, repeats := findRepeats(stored)
	if err := r.read(originals); err != nil {
		return err
	}
	return r.read(r.share(repeats))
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

// restoreCall is one call of the kernel. Its slices are by output.
type restoreCall struct {
	*op.Context
	stored []*checkpoint.Stored
	values []*tensor.Tensor
}

func (r restoreCall) read(outputs []int) error {
	for _, i := range outputs {
		r.values[i] = r.NewOutput(i, r.stored[i].DType(), r.stored[i].Shape())
	}
	failures := make([]error, len(outputs))
	err := r.Each(len(outputs), func(_, j int) { failures[j] = r.stored[outputs[j]].ReadInto(r.values[outputs[j]]) })
	return cmp.Or(err, cmp.Or(failures...))
}

// share gives each true repeat its original's memory, which an update of either will copy. It returns the others.
func (r restoreCall) share(repeats []repeat) (others []int) {
	const bufferBytes = 64 << 10
	buffers, same := kernelutil.TempSlice[uint8](r.Context, r.Threads.Threads()*bufferBytes), make([]bool, len(repeats))
	r.Threads.For(len(repeats), func(worker, j int) {
		same[j] = r.stored[repeats[j].output].Repeats(r.values[repeats[j].original], buffers[worker*bufferBytes:][:bufferBytes])
	})
	for j, candidate := range repeats {
		if same[j] {
			r.SetOutput(candidate.output, r.values[candidate.original])
		} else {
			others = append(others, candidate.output)
		}
	}
	return others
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
