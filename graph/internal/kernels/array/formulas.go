package array

import (
	"cmp"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Lower returns nil for a node that is not of this family, or that can't be fused.
func Lower(n *op.Node) *formula.Lowered {
	one := func(f func(x []formula.Value) formula.Value) formula.Body {
		return func(x []formula.Value) []formula.Value { return []formula.Value{f(x)} }
	}
	switch n.Def.Proto.GetName() {
	case "Reshape":
		return &formula.Lowered{Body: one(reshapedValue), ReadsInts: true, IsView: true}
	case "ExpandDims":
		return &formula.Lowered{Body: one(expandedValue), ReadsInts: true, IsView: true}
	case "Squeeze":
		return &formula.Lowered{IsView: true, Body: one(func(x []formula.Value) formula.Value {
			shape, err := squeezed(nil, x[0].Shape, n.Ints("squeeze_dims"))
			formula.Check(err)
			return x[0].Reshape(shape...)
		})}
	case "BroadcastTo":
		return &formula.Lowered{Body: one(broadcastedValue), ReadsInts: true}
	case "Tile":
		return &formula.Lowered{Body: one(tiledValue), ReadsInts: true}
	}
	return nil
}

func reshapedValue(x []formula.Value) formula.Value {
	sizes, err := readSizes(nil, x[1].Read(), "shape")
	formula.Check(err)
	formula.Check(completeShape(sizes, x[0].Shape))
	return x[0].Reshape(sizes...)
}

func expandedValue(x []formula.Value) formula.Value {
	shape, err := expanded(nil, x[0].Shape, x[1].Read())
	formula.Check(err)
	return x[0].Reshape(shape...)
}

func broadcastedValue(x []formula.Value) formula.Value {
	shape, err := readVector(nil, x[1].Read(), "shape")
	formula.Check(err)
	_, err = broadcastMove(nil, x[0].Shape, shape)
	formula.Check(err)
	return x[0].Broadcast(shape)
}

// tiledValue broadcasts along a new axis before each old one, unless it tiles only axes of size 1.
func tiledValue(x []formula.Value) formula.Value {
	multiples, err := readVector(nil, x[1].Read(), "multiples")
	formula.Check(err)
	shape, err := tiled(nil, x[0].Shape, multiples)
	formula.Check(cmp.Or(err, tensor.Shape(shape).Check()))
	if joined, ok := kernelutil.Broadcast(nil, x[0].Shape, shape); ok && joined.Equal(shape) {
		return x[0].Broadcast(shape)
	}
	var once, repeated tensor.Shape
	for axis, size := range x[0].Shape {
		once, repeated = append(once, 1, size), append(repeated, multiples[axis], size)
	}
	return x[0].Reshape(once...).Broadcast(repeated).Reshape(shape...)
}
