package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// update changes row rows[i] of target by row i of source, in order, and skips [noRow].
type update func(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) error

func updateBy[T tensor.Element](loop indexed.Loop[T]) update {
	return func(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) error {
		return indexed.Routes[T]{Out: elements[T](target), Data: elements[T](source), To: rows, Width: width}.Run(c, loop)
	}
}

// combining returns a factory that gives build the update for the node's type T.
func combining(how indexed.Operation, build func(update) kernelutil.Factory) kernelutil.Factory {
	factories := kernelutil.Factories{
		tensor.Int8: build(realUpdate[int8](how)), tensor.Uint8: build(realUpdate[uint8](how)),
		tensor.Int16: build(realUpdate[int16](how)), tensor.Uint16: build(realUpdate[uint16](how)),
		tensor.Int32: build(realUpdate[int32](how)), tensor.Uint32: build(realUpdate[uint32](how)),
		tensor.Int64: build(realUpdate[int64](how)), tensor.Uint64: build(realUpdate[uint64](how)),
		tensor.Float32: build(realUpdate[float32](how)), tensor.Float64: build(realUpdate[float64](how)),
	}
	if how == indexed.Add {
		factories[tensor.Bool] = build(updateBy(indexed.Combining(func(old, given bool) bool { return old || given })))
		factories[tensor.String] = build(appendRows)
	}
	if how == indexed.Add || how == indexed.Sub {
		factories[tensor.Complex64] = build(updateBy(indexed.Arithmetic[complex64](how)))
		factories[tensor.Complex128] = build(updateBy(indexed.Arithmetic[complex128](how)))
		for _, half := range kernelutil.Halves() {
			factories[half.DType] = kernelutil.ViaFloat32(build(updateBy(indexed.Rounding(how, half))))
		}
	}
	return kernelutil.ByType("T", factories)
}

func realUpdate[T kernelutil.Real](how indexed.Operation) update {
	if how == indexed.Add || how == indexed.Sub {
		return updateBy(indexed.Arithmetic[T](how))
	}
	return updateBy(indexed.Comparison[T](how))
}

func replaceRows(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) error {
	return loopsFor(target.DType()).scatter(c, target, source, rows, width)
}

func appendRows(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) error {
	return updateBy(indexed.Combining(func(old, given string) string {
		c.Poll()
		c.Reserve(len(old)+len(given), 1)
		return old + given
	}))(c, target, source, rows, width)
}
