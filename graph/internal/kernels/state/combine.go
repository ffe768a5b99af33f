package state

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// combination is what a scatter does with an element and its update. It ends the op's name.
type combination string

const (
	replace  combination = "Update"
	add      combination = "Add"
	subtract combination = "Sub"
	multiply combination = "Mul"
	divide   combination = "Div"
	least    combination = "Min"
	greatest combination = "Max"
)

// scatterLoop changes the selected elements of value. If updates is a scalar, it serves them all.
type scatterLoop func(value, updates *tensor.Tensor, target selection) error

// loopFor returns nil for a type that can't be combined in this way.
func (how combination) loopFor(path simd.Path, dtype tensor.DType) scatterLoop {
	if how == replace {
		return replaceRuns
	}
	if routine, ok := scatterRoutines[routineKey{string(how), dtype}]; ok {
		return inVectors(path, routine)
	}
	switch dtype {
	case tensor.Complex64:
		return overRuns(numberRun[complex64](how))
	case tensor.Complex128:
		return overRuns(numberRun[complex128](how))
	case tensor.Int8:
		return integerLoop[int8](how)
	case tensor.Int16:
		return integerLoop[int16](how)
	case tensor.Int32:
		return integerLoop[int32](how)
	case tensor.Int64:
		return integerLoop[int64](how)
	case tensor.Uint8:
		return integerLoop[uint8](how)
	case tensor.Uint16:
		return integerLoop[uint16](how)
	case tensor.Uint32:
		return integerLoop[uint32](how)
	case tensor.Uint64:
		return integerLoop[uint64](how)
	}
	return nil
}

// scatterArgs is one call of a scatter's routine.
type scatterArgs struct {
	value, updates, offsets unsafe.Pointer

	runs, width int
	stride      int // bytes from one run's updates to the next's
}

// intField gives the routines the size of an int.
type intField struct{ _ int }

func inVectors(path simd.Path, routine int) scatterLoop {
	return func(value, updates *tensor.Tensor, target selection) error {
		if len(target.offsets) == 0 || target.width == 0 {
			return nil
		}
		from, stride := updates.Bytes(), target.width*value.DType().Size()
		if updates.Rank() == 0 {
			from, stride = bytes.Repeat(from, target.width), 0
		}
		batch := max(op.ChunkCost/(scatterCost+target.width), 1)
		for first := 0; first < len(target.offsets); first += batch {
			target.poll()
			runScatter(path, routine, &scatterArgs{
				value: unsafe.Pointer(unsafe.SliceData(value.Bytes())), updates: unsafe.Pointer(&from[first*stride]), offsets: unsafe.Pointer(&target.offsets[first]),
				runs: min(batch, len(target.offsets)-first), width: target.width, stride: stride,
			})
		}
		return nil
	}
}

func replaceRuns(value, updates *tensor.Tensor, target selection) error {
	for i, offset := range target.offsets {
		if target.poll(); updates.Rank() == 0 {
			for j := range target.width {
				tensor.Copy(value, offset+j, updates, 0, 1)
			}
		} else if offset != skipped {
			tensor.Copy(value, offset, updates, i*target.width, target.width)
		}
	}
	return nil
}

func overRuns[T tensor.Element](combine func(run, updates []T)) scatterLoop {
	if combine == nil {
		return nil
	}
	return func(value, updates *tensor.Tensor, target selection) error {
		to, from, stride := tensor.MustData[T](value), tensor.MustData[T](updates), target.width
		if updates.Rank() == 0 && len(target.offsets) > 0 {
			from, stride = slices.Repeat(from, target.width), 0
		}
		for i, offset := range target.offsets {
			if target.poll(); offset != skipped {
				combine(to[offset:][:target.width], from[i*stride:][:target.width])
			}
		}
		return nil
	}
}

func integerLoop[T kernelutil.Integer](how combination) scatterLoop {
	loop := overRuns(integerRun[T](how))
	return func(value, updates *tensor.Tensor, target selection) error {
		if how == divide && slices.Contains(tensor.MustData[T](updates), 0) {
			return errs.Invalid("the updates include a zero, and integers can't be divided by zero")
		}
		return loop(value, updates, target)
	}
}

func integerRun[T kernelutil.Integer](how combination) func(run, updates []T) {
	if how != least && how != greatest {
		return numberRun[T](how)
	}
	lower := how == least
	return func(run, updates []T) {
		for i, u := range updates {
			if lower && u < run[i] || !lower && u > run[i] {
				run[i] = u
			}
		}
	}
}

func numberRun[T kernelutil.Number](how combination) func(run, updates []T) {
	switch how {
	case add:
		return func(run, updates []T) {
			for i, u := range updates {
				run[i] += u
			}
		}
	case subtract:
		return func(run, updates []T) {
			for i, u := range updates {
				run[i] -= u
			}
		}
	case multiply:
		return func(run, updates []T) {
			for i, u := range updates {
				run[i] *= u
			}
		}
	case divide:
		return func(run, updates []T) {
			for i, u := range updates {
				run[i] /= u
			}
		}
	}
	return nil
}
