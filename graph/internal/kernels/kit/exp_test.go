package kit

import (
	"math"
	"slices"
	"testing"
)

func TestFloat32FunctionsKeepTheirRelativeAccuracy(t *testing.T) {
	for name, test := range map[string]struct {
		loop  func(y, x []float32)
		exact func(float64) float64
	}{"exp": {Exp[float32], math.Exp}, "tanh": {TanhFloat32, math.Tanh}} {
		for size := float32(1e-30); size < 87; size *= 1.001 {
			x, y := []float32{size, -size}, make([]float32, 2)
			test.loop(y, x)
			for i, got := range y {
				if want := test.exact(float64(x[i])); !(math.Abs(float64(got)/want-1) < 3e-7) {
					t.Fatalf("%s %v = %v, want %v", name, x[i], got, want)
				}
			}
		}
	}
}

func TestExpAtTheEdgesOfFloat32(t *testing.T) {
	inf := float32(math.Inf(1))
	y := []float32{-inf, -1e30, -105, -103, 0, 89, 1e30, inf, float32(math.NaN())}
	Exp(y, y)
	if !slices.Equal(y[:8], []float32{0, 0, 0, math.SmallestNonzeroFloat32, 1, inf, inf, inf}) || !math.IsNaN(float64(y[8])) {
		t.Errorf("got %v", y)
	}
}
