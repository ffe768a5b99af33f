// Package arith holds the element-wise ops, casts, reductions and scans.
//
// A simple op is a loop, made from its arithmetic as loops.go shows, and a row in
// the table for the widest class of types that the loop serves. Where two rows give
// an op for one type the later wins, which is how a tuned loop replaces a plain one.
package arith

import (
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	ops := kernelutil.MergeRows(allRows())
	for i := range ops {
		name, _, _ := strings.Cut(ops[i].Signature, "(")
		ops[i].Elementwise = vectorLoops[name]
	}
	return append(ops, castOp(), formulaOp())
}

func allRows() []kernelutil.Row {
	return slices.Concat(
		signedOps[int8](), signedOps[int16](), signedOps[int32](), signedOps[int64](),
		integerOps[uint8, uint64](), integerOps[uint16, uint64](), integerOps[uint32, uint64](), integerOps[uint64, uint64](),
		vectorOps(), floatOps[float64](),
		halfOps(),
		complexOps[complex64, float32](), complexOps[complex128, float64](),
		equalities[bool](), selections[bool](), logic(),
		equalities[string](), selections[string](), []kernelutil.Row{binaryOp("Add"+binaryArgs, 30, add[string])},
		selections[tensor.F16](), selections[tensor.BF16](), selections[tensor.Handle](), selections[tensor.Box](),
		[]kernelutil.Row{kernelutil.RowOf[tensor.Box](addNSignature, inferAddN, kernelutil.VariantCost, addNFactory(addBoxes))},
	)
}

func numberOps[T kernelutil.Number]() []kernelutil.Row {
	return slices.Concat(arithmetic[T](), equalities[T](), selections[T](), scans[T]())
}

// realOps are the ops on ordered numbers. Wide is the type in which they are summed.
func realOps[T, Wide kernelutil.Real]() []kernelutil.Row {
	return slices.Concat(numberOps[T](), orderings[T](), rectifiers[T](), realReductions[T, Wide](),
		[]kernelutil.Row{binaryOp(squaredDifferenceSignature, 1, squaredDifference[T]), rangeOp[T](rangeKernel[T])})
}

func integerOps[T, Wide kernelutil.Integer]() []kernelutil.Row {
	return slices.Concat(realOps[T, Wide](), integerDivision[T](), bitwise[T]())
}

func signedOps[T kernelutil.Signed]() []kernelutil.Row {
	return slices.Concat(integerOps[T, int64](), integerFunctions[T]())
}

func floatOps[T kernelutil.Float]() []kernelutil.Row {
	return slices.Concat(
		realOps[T, float64](), fieldDivision[T](1), floatDivision[T](), floatFunctions[T](), floatGradients[T](),
		roundings[T](), floatChecks[T](), activations[T](), floatReductions[T](),
		[]kernelutil.Row{scanOp("CumulativeLogsumexp", 40, T(math.Inf(-1)), running(logOfSum[T])), linSpaceOp[T]()},
	)
}

// complexOps are the ops on complex numbers made of two Parts.
func complexOps[T kernelutil.Complex, Part kernelutil.Float]() []kernelutil.Row {
	return slices.Concat(
		numberOps[T](), fieldDivision[T](8), complexFunctions[T](), complexGradients[T](), complexParts[T, Part](), complexReductions[T](),
		[]kernelutil.Row{clipOp(6, byParts[T](atMost), byParts[T](atLeast))},
	)
}
