package kernelutil

import (
	"math"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Row is an op with a kernel for one element type. A generic function lists the
// rows of a type, and [MergeRows] joins the lists.
type Row struct {
	op.Op
	DType tensor.DType
	Attr  string // the attribute that gives the type
}

// RowOf returns the row for an op whose attribute "T" is T.
func RowOf[T tensor.Element](signature string, shape op.ShapeFunc, cost CostFunc, kernel Factory) Row {
	return Row{Op: op.Op{Signature: signature, Shape: shape, Kernel: kernel, Cost: cost}, DType: tensor.DTypeOf[T](), Attr: "T"}
}

// MergeRows makes one op of all the rows that have one signature. The first gives its
// shape function. Of two kernels for one type the later wins, with its cost.
func MergeRows(rows []Row) []op.Op {
	var ops []op.Op
	kernels, costs := make(map[string]Factories), make(map[string]map[tensor.DType]CostFunc)
	for _, r := range rows {
		if kernels[r.Signature] == nil {
			kernels[r.Signature], costs[r.Signature] = make(Factories), make(map[tensor.DType]CostFunc)
			merged := r.Op
			merged.Kernel, merged.NodeCost = ByType(r.Attr, kernels[r.Signature]), costByType(r.Attr, costs[r.Signature])
			ops = append(ops, merged)
		}
		kernels[r.Signature][r.DType], costs[r.Signature][r.DType] = r.Kernel, r.Cost
	}
	return ops
}

// costByType chooses as [ByType] does.
func costByType(attr string, costs map[tensor.DType]CostFunc) func(*op.Node) CostFunc {
	return func(n *op.Node) CostFunc {
		dtype := n.Type(attr)
		if costs[dtype] == nil && isHalf(dtype) && costs[tensor.Float32] != nil {
			return viaFloat32Cost(costs[tensor.Float32])
		}
		return costs[dtype]
	}
}

// WorthSharing reports whether [op.Context.Parallel] might split some work. A kernel
// asks first, because the closure that Parallel takes costs an allocation.
func WorthSharing(items, cost int) bool { return items*cost > op.ChunkCost }

// TempSlice is [op.Context.Temp] for a kernel that wants only so many elements.
func TempSlice[T tensor.Element](c *op.Context, size int) []T {
	return tensor.MustData[T](c.Temp(tensor.DTypeOf[T](), tensor.Shape{size}))
}

// SetAll sets every element to value.
func SetAll[T any](data []T, value T) {
	for i := range data {
		data[i] = value
	}
}

// Extremes returns the least and the greatest value of a type, which for a float are the infinities.
func Extremes[T Real]() (least, greatest T) {
	switch any(least).(type) {
	case float32, float64:
		return T(math.Inf(-1)), T(math.Inf(1))
	}
	for greatest*2+1 > greatest {
		greatest = greatest*2 + 1
	}
	return greatest + 1, greatest // It wraps.
}
