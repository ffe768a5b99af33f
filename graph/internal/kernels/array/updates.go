package array

import (
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// update changes row rows[i] of target by row i of source, in order, and skips [noRow].
type update func(c *op.Context, target, source *tensor.Tensor, rows []int64, width int)

// run applies u a few rows at a time, so that it can stop at an abort.
func (u update) run(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	cost := lookupCost + width
	if !kernelutil.WorthSharing(len(rows), cost) {
		u(c, target, source, rows, width)
		return
	}
	for first, end := range c.Chunks(len(rows), cost) {
		u(c, target, kernelutil.Part(source, first*width, end*width), rows[first:end], width)
	}
}

// combination is how an [update] computes a row from the old and the new.
type combination int

const (
	sum combination = iota
	difference
	minimum
	maximum
)

// combining returns a factory that gives build the update for the node's type T.
func combining(how combination, build func(update) kernelutil.Factory) kernelutil.Factory {
	factories := kernelutil.Factories{
		tensor.Int8: build(realUpdate[int8](how)), tensor.Uint8: build(realUpdate[uint8](how)),
		tensor.Int16: build(realUpdate[int16](how)), tensor.Uint16: build(realUpdate[uint16](how)),
		tensor.Int32: build(realUpdate[int32](how)), tensor.Uint32: build(realUpdate[uint32](how)),
		tensor.Int64: build(realUpdate[int64](how)), tensor.Uint64: build(realUpdate[uint64](how)),
		tensor.Float32: build(realUpdate[float32](how)), tensor.Float64: build(realUpdate[float64](how)),
	}
	switch how {
	case sum:
		factories[tensor.Complex64], factories[tensor.Complex128] = build(addRows[complex64]), build(addRows[complex128])
		factories[tensor.Bool], factories[tensor.String] = build(orRows), build(appendRows)
	case difference:
		factories[tensor.Complex64], factories[tensor.Complex128] = build(subtractRows[complex64]), build(subtractRows[complex128])
	}
	if how == sum || how == difference {
		for _, half := range kernelutil.Halves() {
			factories[half.DType] = kernelutil.ViaFloat32(build(roundedUpdate(how, half.Round)))
		}
	}
	return kernelutil.ByType("T", factories)
}

func realUpdate[T kernelutil.Real](how combination) update {
	return [...]update{sum: addRows[T], difference: subtractRows[T], minimum: lowerRows[T], maximum: raiseRows[T]}[how]
}

// roundedUpdate adds or subtracts halves. TensorFlow rounds after each update.
func roundedUpdate(how combination, round func(float32) float32) update {
	sign := [...]float32{sum: 1, difference: -1}[how]
	return func(_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
		eachElement(tensor.MustData[float32](target), tensor.MustData[float32](source), rows, width, func(old *float32, given float32) {
			*old = round(*old + sign*given)
		})
	}
}

func replaceRows(_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	loopsFor(target.DType()).scatter(target, source, rows, width)
}

func appendRows(c *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	eachElement(tensor.MustData[string](target), tensor.MustData[string](source), rows, width, func(old *string, given string) {
		c.Poll()
		c.Reserve(len(*old)+len(given), 1)
		*old += given
	})
}

// eachElement is the loop of an [update]. It is inlined, and combine with it.
func eachElement[T any](dst, src []T, rows []int64, width int, combine func(old *T, given T)) {
	for i, row := range rows {
		if row != noRow {
			old := dst[int(row)*width:]
			for j, given := range src[i*width:][:width] {
				combine(&old[j], given)
			}
		}
	}
}

func addRows[T kernelutil.Number](_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	eachElement(tensor.MustData[T](target), tensor.MustData[T](source), rows, width, func(old *T, given T) { *old += given })
}

func subtractRows[T kernelutil.Number](_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	eachElement(tensor.MustData[T](target), tensor.MustData[T](source), rows, width, func(old *T, given T) { *old -= given })
}

func orRows(_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	eachElement(tensor.MustData[bool](target), tensor.MustData[bool](source), rows, width, func(old *bool, given bool) { *old = *old || given })
}

// lowerRows keeps the old element if either is NaN, as TensorFlow does and Go's min doesn't. So does raiseRows.
func lowerRows[T kernelutil.Real](_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	eachElement(tensor.MustData[T](target), tensor.MustData[T](source), rows, width, func(old *T, given T) {
		if given < *old {
			*old = given
		}
	})
}

func raiseRows[T kernelutil.Real](_ *op.Context, target, source *tensor.Tensor, rows []int64, width int) {
	eachElement(tensor.MustData[T](target), tensor.MustData[T](source), rows, width, func(old *T, given T) {
		if given > *old {
			*old = given
		}
	})
}
