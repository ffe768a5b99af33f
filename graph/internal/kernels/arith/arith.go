// Package arith holds the element-wise ops, casts, reductions and scans.
//
// A simple op is a loop, made from its arithmetic as loops.go shows, and a row in
// the table for the widest class of types that the loop serves. Where two rows give
// an op for one type the later wins, which is how a tuned loop replaces a plain one.
package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return append(merge(slices.Concat(
		integerOps[int8, int64](), integerOps[int16, int64](), integerOps[int32, int64](), integerOps[int64, int64](),
		integerOps[uint8, uint64](), integerOps[uint16, uint64](), integerOps[uint32, uint64](), integerOps[uint64, uint64](),
		floatOps[float32](), floatOps[float64](),
		complexOps[complex64](), complexOps[complex128](),
		float32Functions(), equalities[bool](), equalities[string](), logic(), stringArithmetic(), variantArithmetic(),
	)), castOp())
}

func numberOps[T kit.Number]() []row {
	return slices.Concat(arithmetic[T](), equalities[T](), scans[T]())
}

// realOps are the ops on ordered numbers. Wide is the type in which they are summed.
func realOps[T, Wide kit.Real]() []row {
	return slices.Concat(numberOps[T](), orderings[T](), rectifiers[T](), realReductions[T, Wide](), ranges[T]())
}

func integerOps[T, Wide kit.Integer]() []row {
	return slices.Concat(realOps[T, Wide](), integerDivision[T]())
}

func floatOps[T kit.Float]() []row {
	return slices.Concat(realOps[T, float64](), floatDivision[T](), floatFunctions[T](), leakyRectifiers[T]())
}

func complexOps[T kit.Complex]() []row {
	return slices.Concat(numberOps[T](), complexDivision[T](), complexFunctions[T](), complexReductions[T]())
}

// row is an op with a kernel for one element type.
type row struct {
	op.Op
	dtype tensor.DType
	attr  string // the attribute that gives the type, if the op has one
}

// rowOf returns the row for an op whose attribute "T" is T.
func rowOf[T tensor.Element](signature string, shape op.ShapeFunc, cost func([]*tensor.Tensor) int, kernel kit.Factory) row {
	return row{op.Op{Signature: signature, Shape: shape, Kernel: kernel, Cost: cost}, tensor.DTypeOf[T](), "T"}
}

// merge makes one op of all the rows that have one signature. The first gives its shape function and cost.
func merge(rows []row) []op.Op {
	var ops []op.Op
	kernels := make(map[string]kit.Factories)
	for _, r := range rows {
		if kernels[r.Signature] == nil {
			kernels[r.Signature] = make(kit.Factories)
			merged := r.Op
			if r.attr != "" {
				merged.Kernel = kit.ByType(r.attr, kernels[r.Signature])
			}
			ops = append(ops, merged)
		}
		kernels[r.Signature][r.dtype] = r.Kernel
	}
	return ops
}

// worthSharing reports whether [op.Context.Parallel] might split some work. A kernel
// asks first, because the closure that Parallel takes costs an allocation.
func worthSharing(items, cost int) bool { return items*cost > op.ChunkCost }
