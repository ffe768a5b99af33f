package arith

// The functions here turn arithmetic on elements into loops on slices. Use them in
// just this form, a named function that calls the result at once:
//
//	func subtract[T kernelutil.Number](z, x, y []T) { zip(func(a, b T) T { return a - b })(z, x, y) }
//
// The compiler then makes a loop for each type, with the arithmetic inline. If the
// result is stored instead, each element costs a call. No loop is given empty slices.

// unaryLoop sets y from x, which is as long and may be the same slice.
type unaryLoop[T, R any] = func(y []R, x []T)

func each[T, R any](f func(T) R) unaryLoop[T, R] {
	return func(y []R, x []T) {
		y = y[:len(x)]
		for i, a := range x {
			y[i] = f(a)
		}
	}
}

// binaryLoop sets z from x and y. Either may be the same slice as z, and one of
// them may be a single element that stands for all.
type binaryLoop[T, R any] = func(z []R, x, y []T)

func zip[T, R any](f func(a, b T) R) binaryLoop[T, R] {
	return func(z []R, x, y []T) {
		switch {
		case len(x) < len(z):
			a := x[0]
			for i, b := range y[:len(z)] {
				z[i] = f(a, b)
			}
		case len(y) < len(z):
			b := y[0]
			for i, a := range x[:len(z)] {
				z[i] = f(a, b)
			}
		default:
			for i, a := range x[:len(z)] {
				z[i] = f(a, y[i])
			}
		}
	}
}

// foldLoop combines each element of x into its own total, or all of them into
// the one total if there is only one.
type foldLoop[T, Total any] = func(totals []Total, x []T)

// fold needs a combine that is associative and commutative, but for rounding.
func fold[T, Total any](widen func(T) Total, combine func(a, b Total) Total) foldLoop[T, Total] {
	return func(totals []Total, x []T) {
		if len(totals) > 1 {
			for i, value := range x[:len(totals)] {
				totals[i] = combine(totals[i], widen(value))
			}
			return
		}
		a := totals[0]
		if len(x) >= 8 { // Four chains, so that no step waits for the one before.
			b, c, d := widen(x[0]), widen(x[1]), widen(x[2])
			for x = x[3:]; len(x) >= 4; x = x[4:] {
				a, b = combine(a, widen(x[0])), combine(b, widen(x[1]))
				c, d = combine(c, widen(x[2])), combine(d, widen(x[3]))
			}
			a = combine(combine(a, b), combine(c, d))
		}
		for _, value := range x {
			a = combine(a, widen(value))
		}
		totals[0] = a
	}
}

// scanLoop combines each element, in turn, with the one that is stride before it,
// or in reverse with the one that is stride after it.
type scanLoop[T any] = func(y []T, stride int, reverse bool)

func running[T any](combine func(a, b T) T) scanLoop[T] {
	return func(y []T, stride int, reverse bool) {
		later := y[stride:]
		earlier := y[:len(later)]
		if reverse {
			for i := len(later) - 1; i >= 0; i-- {
				earlier[i] = combine(later[i], earlier[i])
			}
			return
		}
		for i := range later {
			later[i] = combine(earlier[i], later[i])
		}
	}
}

// either chooses without a branch, which on data would be mispredicted half the time.
func either[T any](condition bool, ifTrue, ifFalse T) T {
	choices := [2]T{ifFalse, ifTrue}
	return choices[bit(condition)]
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
