//go:build !purego

package state

import "github.com/tensortroupe/troupe/graph/internal/simd"

//go:generate go run -tags generator ./generate -out routines_amd64.s -stubs routines_amd64.go -pkg state

const lanes = 8

// vectorized returns a float32 formula that does whole vectors in assembly, if the optimizer has any.
// These loops wait for memory, so wider vectors than AVX2's aren't used.
func vectorized(optimizer string, path simd.Path, plain formula[float32]) formula[float32] {
	var routine func(r run[float32], s settings, n int)
	switch optimizer {
	case "GradientDescent":
		routine = func(r run[float32], s settings, n int) {
			descendAVX2(&r.variable(0)[0], &r.gradient[0], n, float32(s.scalars[0]))
		}
	case "Momentum":
		routine = func(r run[float32], s settings, n int) {
			rate, keep, _ := scalars[float32](&s)
			momentumAVX2(&r.variable(0)[0], &r.variable(1)[0], &r.gradient[0], n, rate, keep)
		}
	case "Adam":
		routine = func(r run[float32], s settings, n int) {
			rate, beta1, beta2, epsilon := adamScalars[float32](&s)
			adamAVX2(&r.variable(0)[0], &r.variable(1)[0], &r.variable(2)[0], &r.gradient[0], n, rate, 1-beta1, 1-beta2, epsilon)
		}
	}
	if routine == nil || path < simd.AVX2 {
		return plain
	}
	return func(r run[float32], s settings) {
		if whole := len(r.gradient) / lanes * lanes; whole > 0 && !s.option {
			routine(r, s, whole)
			r = r.part(whole, whole, len(r.gradient)-whole)
		}
		plain(r, s)
	}
}
