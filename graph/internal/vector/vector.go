// Package vector holds loops over float32s, in assembly where the processor allows.
//
// A function of one operand sets y from x, and one of two sets z from x and y. An operand
// is as long as the result, and may be the same slice. One of two may instead be a single
// element that stands for all. An element's result doesn't depend on its position.
//
// Each function ends with its plain reference. Arithmetic gives the reference's bits; the functions
// that are built on Exp, and Sum, may round differently. The AVX2 routines serve AVX-512
// processors too.
package vector

import "github.com/tensortroupe/troupe/graph/internal/simd"

//go:generate go run -tags generator ./generate -out routines_amd64.s -stubs routines_amd64.go -pkg vector

var hasAVX2 = func() bool {
	path, _ := simd.Chosen() // A bad setting gives plain Go here, and an error from the first product.
	return path >= simd.AVX2
}()

// fast reports whether assembly may set y from x. It checks no bounds, so misuse is left to the reference's panic.
func fast(y, x []float32) bool { return hasAVX2 && len(y) >= len(x) }

// fastPair is [fast] for two operands.
func fastPair(z, x, y []float32) bool {
	return hasAVX2 && max(len(x), len(y)) >= len(z) && min(len(x), len(y)) > 0
}

// each and zip must be called where they are made, so that f is inlined.
func each(f func(float32) float32) func(y, x []float32) {
	return func(y, x []float32) {
		y = y[:len(x)]
		for i := range y {
			y[i] = f(x[i])
		}
	}
}

func zip(f func(a, b float32) float32) func(z, x, y []float32) {
	return func(z, x, y []float32) {
		if n := len(z); len(x) >= n && len(y) >= n {
			for i := range z {
				z[i] = f(x[i], y[i])
			}
		} else if a, b := x[0], y[0]; len(x) >= n {
			for i := range z {
				z[i] = f(x[i], b)
			}
		} else {
			for i := range z {
				z[i] = f(a, y[i])
			}
		}
	}
}
