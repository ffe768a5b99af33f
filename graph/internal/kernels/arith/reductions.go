package arith

import (
	"math"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func realReductions[T, Wide kernelutil.Real]() []kernelutil.Row {
	least, greatest := kernelutil.Extremes[T]()
	sum := summing(sumReals[T, Wide], sumReals[Wide, Wide], narrowReals[T, Wide])
	return []kernelutil.Row{
		sum.named("Sum"),
		biasGradientOp(sum),
		summing(sumReals[T, Wide], sumReals[Wide, Wide], averageReals[T, Wide]).named("Mean"),
		plainReducer(least, largest[T]).named("Max"),
		plainReducer(greatest, smallest[T]).named("Min"),
		norm(sumSquares[T], func(squares float64) T { return T(math.Sqrt(squares)) }).named("EuclideanNorm"),
	}
}

func floatReductions[T kernelutil.Float]() []kernelutil.Row {
	loss := norm(sumSquares[T], func(squares float64) T { return T(squares / 2) })
	return []kernelutil.Row{kernelutil.RowOf[T]("L2Loss(t: T) -> (output: T)", op.ScalarShape, kernelutil.Linear, kernelutil.Plain(func(c *op.Context) error {
		var reduced axisSet
		kernelutil.SetAll(reduced[:c.Inputs[0].Rank()], true)
		return loss.reduce(c, &reduced, false)
	}))}
}

func complexReductions[T kernelutil.Complex]() []kernelutil.Row {
	sum := summing(sumComplex[T], sumComplex[complex128], narrowComplex[T])
	return []kernelutil.Row{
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

func summing[T, Total kernelutil.Number](elements foldLoop[T, Total], partials foldLoop[Total, Total], finish func([]T, []Total, int)) reducer[T, Total] {
	return reducer[T, Total]{elements: elements, partials: partials, finish: finish}
}

// norm returns a reducer that gives a function of a sum of squares.
func norm[T kernelutil.Number](squares foldLoop[T, float64], f func(float64) T) reducer[T, float64] {
	r := summing(squares, sumReals[float64, float64], func(out []T, totals []float64, _ int) { each(f)(out, totals) })
	r.norm = true
	return r
}

func product[T kernelutil.Number](totals, x []T) {
	fold(func(a T) T { return a }, func(a, b T) T { return a * b })(totals, x)
}

func largest[T kernelutil.Real](totals, x []T) {
	fold(func(a T) T { return a }, func(a, b T) T { return max(a, b) })(totals, x)
}

func smallest[T kernelutil.Real](totals, x []T) {
	fold(func(a T) T { return a }, func(a, b T) T { return min(a, b) })(totals, x)
}

func sumSquares[T kernelutil.Real](totals []float64, x []T) {
	fold(func(a T) float64 { return float64(a) * float64(a) }, func(a, b float64) float64 { return a + b })(totals, x)
}

func sumSquaredModuli[T kernelutil.Complex](totals []float64, x []T) {
	fold(func(a T) float64 { return squaredModulus(complex128(a)) }, func(a, b float64) float64 { return a + b })(totals, x)
}

func sumReals[T, Wide kernelutil.Real](totals []Wide, x []T) {
	fold(func(a T) Wide { return Wide(a) }, func(a, b Wide) Wide { return a + b })(totals, x)
}

func sumComplex[T kernelutil.Complex](totals []complex128, x []T) {
	fold(func(a T) complex128 { return complex128(a) }, func(a, b complex128) complex128 { return a + b })(totals, x)
}

func narrowReals[T, Wide kernelutil.Real](out []T, totals []Wide, _ int) { convertReals(out, totals) }
func narrowComplex[T kernelutil.Complex](out []T, totals []complex128, _ int) {
	convertComplex(out, totals)
}

// averageReals makes the mean of no floats NaN, and that of no integers 0.
func averageReals[T, Wide kernelutil.Real](out []T, totals []Wide, count int) {
	if _, float := any(Wide(0)).(float64); !float {
		count = max(count, 1)
	}
	each(func(total Wide) T { return T(total / Wide(count)) })(out, totals)
}

func averageComplex[T kernelutil.Complex](out []T, totals []complex128, count int) {
	n := float64(count)
	each(func(total complex128) T { return T(complex(real(total)/n, imag(total)/n)) })(out, totals)
}
