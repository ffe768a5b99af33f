// Package segment holds the ops that combine rows by the numbers that they are
// given: segment reductions, sorted, unsorted and sparse, and counts in bins.
package segment

import (
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/array/indexed"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return kernelutil.MergeRows(slices.Concat(
		integerOps[int8](), integerOps[int16](), integerOps[int32](), integerOps[int64](),
		integerOps[uint8](), integerOps[uint16](), integerOps[uint32](), integerOps[uint64](),
		floatOps[float32](math.MaxFloat32), floatOps[float64](math.MaxFloat64),
		halfOps(),
		complexOps[complex64](), complexOps[complex128](),
	))
}

func numberOps[T kernelutil.Number](add, multiply indexed.Loop[T], mean func([]T, int)) []kernelutil.Row {
	return []kernelutil.Row{
		sorted[T]{loop: add}.row("SegmentSum"),
		sorted[T]{loop: add, finish: mean}.row("SegmentMean"),
		sorted[T]{loop: multiply, identity: 1, absent: 1}.row("SegmentProd"),
		unsortedOp("UnsortedSegmentSum", "int16|int32|int64", add, 0),
		unsortedOp("UnsortedSegmentProd", "int32|int64", multiply, 1),
	}
}

func realOps[T kernelutil.Real]() []kernelutil.Row {
	least, greatest := kernelutil.Extremes[T]()
	return slices.Concat(numberOps(indexed.Arithmetic[T](indexed.Add), indexed.Arithmetic[T](indexed.Mul), divideReals[T]), sparseOps[T]("Sum", nil), binCounts[T](), []kernelutil.Row{
		sorted[T]{loop: indexed.Comparison[T](indexed.Max), identity: least}.row("SegmentMax"),
		sorted[T]{loop: indexed.Comparison[T](indexed.Min), identity: greatest}.row("SegmentMin"),
	})
}

func integerOps[T kernelutil.Integer]() []kernelutil.Row {
	return slices.Concat(realOps[T](), unsortedExtremes(kernelutil.Extremes[T]()))
}

func floatOps[T kernelutil.Float](largestFinite T) []kernelutil.Row {
	return slices.Concat(
		realOps[T](), unsortedExtremes(-largestFinite, largestFinite),
		sparseOps("Mean", divideReals[T]), sparseOps("SqrtN", divideByRoot[T]),
		sparseGradients[T]("Sum", nil), sparseGradients("Mean", divideReals[T]), sparseGradients("SqrtN", divideByRoot[T]),
	)
}

// halfOps round after each row, as TensorFlow does. The extremes can't be left to float32 either, whose ends would round to infinities.
func halfOps() (rows []kernelutil.Row) {
	for _, half := range kernelutil.Halves() {
		round := half.Round
		sums := numberOps(
			indexed.Rounding(indexed.Add, half), indexed.Rounding(indexed.Mul, half),
			func(row []float32, count int) { divideBy(row, round(float32(count))) },
		)
		rows = append(rows, half.Rows(slices.Concat(sums, unsortedExtremes(-half.Largest, half.Largest))...)...)
	}
	return rows
}

func complexOps[T kernelutil.Complex]() []kernelutil.Row {
	return numberOps(indexed.Arithmetic[T](indexed.Add), indexed.Arithmetic[T](indexed.Mul), divideComplex[T])
}

// usualRank sizes the buffers that spare a kernel an allocation. Higher ranks spill to the heap.
const usualRank = 8

// outputRows allocates the first output, with so many rows of a shape.
func outputRows[T tensor.Element](c *op.Context, count int, row tensor.Shape) []T {
	var dims [usualRank]int
	return op.Output[T](c, 0, append(append(dims[:0], count), row...))
}

// inferRows infers an output with so many rows like those of the first input.
func inferRows(in *op.Inference, count int) error {
	data := in.Inputs[0].Shape
	if !data.HasRank {
		return nil
	}
	if len(data.Dims) == 0 {
		return scalarData()
	}
	return kernelutil.SetShapes(in, tensor.Ranked(append([]int{count}, data.Dims[1:]...)...))
}

func scalarData() error { return errs.Invalid("the data must have an axis, but is a scalar") }

// rowsCost is the cost of an op that works on rows of its first input: one for each
// element of the second, and one for each that the last input asks for.
func rowsCost(inputs []*tensor.Tensor) int {
	data, last := inputs[0], inputs[len(inputs)-1]
	rows, width := float64(inputs[1].Size()), 1
	if data.Rank() > 0 {
		width += data.Shape()[1:].Size()
	}
	if last.Size() > 0 { // It is a count, or else sorted ids.
		rows += max(kernelutil.FloatAt(last, last.Size()-1), 0)
	}
	return int(min(rows*float64(width), tensor.MaxBytes))
}
