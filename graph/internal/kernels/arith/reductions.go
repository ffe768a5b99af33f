package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func products[T kit.Number]() []kit.Row { return []kit.Row{plainReducer(1, product[T]).named("Prod")} }

func realReductions[T, Wide kit.Real]() []kit.Row {
	least, greatest := kit.Extremes[T]()
	sum := summing(sumReals[T, Wide], sumReals[Wide, Wide], narrowReals[T, Wide])
	return []kit.Row{
		sum.named("Sum"),
		biasGradientOp(sum),
		summing(sumReals[T, Wide], sumReals[Wide, Wide], averageReals[T, Wide]).named("Mean"),
		plainReducer(least, largest[T]).named("Max"),
		plainReducer(greatest, smallest[T]).named("Min"),
		norm(sumSquares[T], func(squares float64) T { return T(math.Sqrt(squares)) }).named("EuclideanNorm"),
	}
}

func floatReductions[T kit.Float]() []kit.Row {
	loss := norm(sumSquares[T], func(squares float64) T { return T(squares / 2) })
	return []kit.Row{kit.RowOf[T]("L2Loss(t: T) -> (output: T)", op.ScalarShape, kit.Linear, kit.Plain(func(c *op.Context) error {
		var reduced axisSet
		kit.SetAll(reduced[:c.Inputs[0].Rank()], true)
		return loss.reduce(c, &reduced, false)
	}))}
}

func complexReductions[T kit.Complex]() []kit.Row {
	sum := summing(sumComplex[T], sumComplex[complex128], narrowComplex[T])
	return []kit.Row{
		sum.named("Sum"),
		biasGradientOp(sum),
		summing(sumComplex[T], sumComplex[complex128], averageComplex[T]).named("Mean"),
		norm(sumSquaredModuli[T], func(squares float64) T { return T(complex(math.Sqrt(squares), 0)) }).named("EuclideanNorm"),
	}
}

// plainReducer returns a reducer whose totals are its results.
func plainReducer[T tensor.Element](identity T, loop foldLoop[T, T]) reducer[T, T] {
	return reducer[T, T]{identity: identity, elements: loop, partials: loop, finish: func(out, totals []T, _ int) { copy(out, totals) }}
}

func summing[T, Total kit.Number](elements foldLoop[T, Total], partials foldLoop[Total, Total], finish func([]T, []Total, int)) reducer[T, Total] {
	return reducer[T, Total]{elements: elements, partials: partials, finish: finish}
}

// norm returns a reducer that gives a function of a sum of squares.
func norm[T kit.Number](squares foldLoop[T, float64], f func(float64) T) reducer[T, float64] {
	r := summing(squares, sumReals[float64, float64], func(out []T, totals []float64, _ int) { each(f)(out, totals) })
	r.norm = true
	return r
}

func product[T kit.Number](totals, x []T) {
	fold(func(a T) T { return a }, func(a, b T) T { return a * b })(totals, x)
}

func largest[T kit.Real](totals, x []T) {
	fold(func(a T) T { return a }, func(a, b T) T { return max(a, b) })(totals, x)
}

func smallest[T kit.Real](totals, x []T) {
	fold(func(a T) T { return a }, func(a, b T) T { return min(a, b) })(totals, x)
}

func sumSquares[T kit.Real](totals []float64, x []T) {
	fold(func(a T) float64 { return float64(a) * float64(a) }, func(a, b float64) float64 { return a + b })(totals, x)
}

func sumSquaredModuli[T kit.Complex](totals []float64, x []T) {
	fold(func(a T) float64 { return squaredModulus(complex128(a)) }, func(a, b float64) float64 { return a + b })(totals, x)
}

func sumReals[T, Wide kit.Real](totals []Wide, x []T) {
	fold(func(a T) Wide { return Wide(a) }, func(a, b Wide) Wide { return a + b })(totals, x)
}

func sumComplex[T kit.Complex](totals []complex128, x []T) {
	fold(func(a T) complex128 { return complex128(a) }, func(a, b complex128) complex128 { return a + b })(totals, x)
}

func narrowReals[T, Wide kit.Real](out []T, totals []Wide, _ int)      { convertReals(out, totals) }
func narrowComplex[T kit.Complex](out []T, totals []complex128, _ int) { convertComplex(out, totals) }

// averageReals makes the mean of no floats NaN, and that of no integers 0.
func averageReals[T, Wide kit.Real](out []T, totals []Wide, count int) {
	if _, float := any(Wide(0)).(float64); !float {
		count = max(count, 1)
	}
	each(func(total Wide) T { return T(total / Wide(count)) })(out, totals)
}

func averageComplex[T kit.Complex](out []T, totals []complex128, count int) {
	n := float64(count)
	each(func(total complex128) T { return T(complex(real(total)/n, imag(total)/n)) })(out, totals)
}
