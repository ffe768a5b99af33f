// Package arith holds the element-wise ops, casts, reductions and scans.
//
// All but the scans and ranges are formulas. An op's entry says which types it takes and what
// its shapes must be, and names a function from package vector or has a body that combines some.
package arith

import (
	"math"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	ops := kernelutil.MergeRows(slices.Concat(
		realRows[int8](), realRows[int16](), realRows[int32](), realRows[int64](),
		realRows[uint8](), realRows[uint16](), realRows[uint32](), realRows[uint64](),
		floatRows[float32](), floatRows[float64](), halfRows(), scans[complex64](), scans[complex128](),
	))
	for _, e := range entries() {
		ops = append(ops, e.op())
	}
	return ops
}

func realRows[T kernelutil.Real]() []kernelutil.Row {
	return append(scans[T](), rangeOp[T](rangeKernel[T]))
}

func floatRows[T kernelutil.Float]() []kernelutil.Row {
	return slices.Concat(realRows[T](), numericsChecks[T](),
		[]kernelutil.Row{scanOp("CumulativeLogsumexp", 40, T(math.Inf(-1)), runningLogOfSum[T]), linSpaceOp[T]()})
}

var entries = sync.OnceValue(func() map[string]*entry {
	byName := map[string]*entry{}
	for _, e := range slices.Concat(
		arithmetic(), divisions(), functions(), bitwise(), comparisons(), selections(), activations(), gradients(),
		complexParts(), biases(), reductions(), []*entry{addNEntry(), castEntry()},
	) {
		byName[e.name()] = e
	}
	return byName
})

// Lower returns nil for a node that is not of this family, or that can't be fused.
func Lower(n *op.Node) *formula.Lowered {
	e := entries()[n.Def.Proto.GetName()]
	if e == nil || e.check(n) != nil || e.failsFor.has(n.InputTypes[0]) || isLenient(n) {
		return nil
	}
	return &formula.Lowered{Body: e.body(n), Cost: e.elementCost(n), ReadsInts: e.readsInts, Reduces: e.readsInts}
}
