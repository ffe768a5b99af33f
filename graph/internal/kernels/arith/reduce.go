package arith

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// reducer combines the elements along some axes, and leaves each of those with size 1.
type reducer func(x value, isReduced []bool) value

func reductions() []*entry {
	const args = "(input: T, reduction_indices: Tidx) -> (output: T)"
	const boolArgs = "(input: bool, reduction_indices: Tidx) -> (output: bool)"
	return []*entry{
		reduction("Sum"+args, numbers, sum), reduction("Mean"+args, numbers, mean), reduction("Prod"+args, numbers, product),
		reduction("Max"+args, reals, extreme("Max")), reduction("Min"+args, reals, extreme("Min")),
		reduction("Any"+boolArgs, 0, extreme("Max")), reduction("All"+boolArgs, 0, extreme("Min")),
		reduction("EuclideanNorm"+args, numbers, func(x value, isReduced []bool) value {
			return sumOfSquares(x, isReduced).Apply("Sqrt").Cast(x.DType)
		}),
		{signature: "L2Loss(t: T) -> (output: T)", types: floats, shape: op.ScalarShape, cost: kernelutil.Linear, compute: func(_ *op.Node, x []value) value {
			squares := sumOfSquares(x[0], slices.Repeat([]bool{true}, len(x[0].Shape)))
			return squares.Mul(squares.Number(0.5)).Cast(x[0].DType).Reshape()
		}},
	}
}

func reduction(signature string, types typeSet, reduce reducer) *entry {
	return &entry{
		signature: signature + " {keep_dims: bool = false, Tidx: int32|int64 = int32}", types: types, shape: inferReduction, cost: reductionCost, readsInts: true,
		compute: func(n *op.Node, x []value) value {
			var reduced axisSet
			axes, err := kernelutil.AppendPerAxis(nil, x[1].Read(), "reduction_indices")
			formula.Check(cmp.Or(err, reduced.add(axes, len(x[0].Shape))))
			return reduce(x[0], reduced[:len(x[0].Shape)]).Reshape(reduced.appendShape(nil, x[0].Shape, n.Bool("keep_dims"))...)
		},
	}
}

// countOf returns how many elements go into each total.
func countOf(x value, isReduced []bool) int {
	count := 1
	for axis, size := range x.Shape {
		count *= either(isReduced[axis], size, 1)
	}
	return count
}

// totalling sums in a wide type, and finishes each total of so many elements.
func totalling(x value, isReduced []bool, finish func(total value, count int) value) value {
	count := countOf(x, isReduced)
	switch {
	case count == 1:
		return x
	case complexes.has(x.DType):
		return totalling(x.Apply("Real"), isReduced, finish).Apply("Complex", totalling(x.Apply("Imag"), isReduced, finish))
	case x.DType == tensor.Uint64:
		return finish(x.Bitcast(tensor.Int64).Reduce("Sum", isReduced).Bitcast(x.DType), count)
	}
	return finish(x.Widened().Reduce("Sum", isReduced), count).Cast(x.DType)
}

func sum(x value, isReduced []bool) value {
	return totalling(x, isReduced, func(total value, _ int) value { return total })
}

// mean makes that of no floats NaN, and that of no integers 0.
func mean(x value, isReduced []bool) value {
	return totalling(x, isReduced, func(total value, count int) value {
		return total.Div(total.Number(float64(either(integers.has(x.DType), max(count, 1), count))))
	})
}

func product(x value, isReduced []bool) value {
	return either(x.DType == tensor.Uint64, x.Bitcast(tensor.Int64), x).Widened().Reduce("Prod", isReduced).Cast(x.DType)
}

func sumOfSquares(x value, isReduced []bool) value {
	switch {
	case complexes.has(x.DType):
		return squaredModulus(x.Apply("Real"), x.Apply("Imag")).Reduce("Sum", isReduced)
	case integers.has(x.DType):
		x = x.Cast(tensor.Float64)
	}
	return x.Widened().Reduce("SumOfSquares", isReduced)
}

func extreme(name string) reducer {
	return func(x value, isReduced []bool) value {
		switch x.DType {
		case tensor.Bool:
			bytes := x.Bitcast(tensor.Uint8).Reduce(name, isReduced)
			return bytes.Apply("AtMost", bytes.Number(1)).Bitcast(tensor.Bool) // The least of no bytes is 255.
		case tensor.Uint8:
			return x.Reduce(name, isReduced)
		case tensor.Uint64: // With the top bit flipped, they are in the order of int64s.
			flip := func(x value) value { return x.Apply("BitwiseXor", x.Number(math.MinInt64)) }
			return flip(flip(x.Bitcast(tensor.Int64)).Reduce(name, isReduced)).Bitcast(x.DType)
		}
		wide := x.Widened().Reduce(name, isReduced)
		if bits := 8 * x.DType.Size(); x.Shape.Size() == 0 && integers.has(x.DType) && wide.DType != x.DType { // The wide type's limit would wrap.
			least := either(signedIntegers.has(x.DType), -math.Ldexp(1, bits-1), 0)
			wide = wide.Apply("AtLeast", wide.Number(least)).Apply("AtMost", wide.Number(least+math.Ldexp(1, bits)-1))
		}
		return wide.Cast(x.DType)
	}
}

// reductionCost allows for an input with no elements, whose output may have any number.
func reductionCost(inputs []*tensor.Tensor) int {
	if size := inputs[0].Size(); size > 0 {
		return size
	}
	size := 1
	for _, dim := range inputs[0].Shape() {
		size = kernelutil.Product(size, max(dim, 1))
	}
	return size
}
