package arith

import "github.com/tensortroupe/troupe/graph/internal/kernels/kit"

func realReductions[T, Wide kit.Real]() []row {
	return []row{
		reducer[T, Wide]{0, sumReals[T, Wide], sumReals[Wide, Wide], narrowReals[T, Wide]}.row("Sum"),
		reducer[T, Wide]{0, sumReals[T, Wide], sumReals[Wide, Wide], averageReals[T, Wide]}.row("Mean"),
	}
}

func complexReductions[T kit.Complex]() []row {
	return []row{
		reducer[T, complex128]{0, sumComplex[T], sumComplex[complex128], narrowComplex[T]}.row("Sum"),
		reducer[T, complex128]{0, sumComplex[T], sumComplex[complex128], averageComplex[T]}.row("Mean"),
	}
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
