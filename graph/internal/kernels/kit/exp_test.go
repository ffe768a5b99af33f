package kit

import (
	"math"
	"slices"
	"testing"
)

func TestCoarseExpKeepsItsErrorBound(t *testing.T) {
	for x := -110.0; x < 110; x += 0.003 {
		if got, want := CoarseExp(x), math.Exp(x); math.Abs(got/want-1) > 1e-8 {
			t.Fatalf("CoarseExp(%v) = %v, want %v", x, got, want)
		}
	}
}

func TestExpAtTheEdgesOfFloat32(t *testing.T) {
	inf := float32(math.Inf(1))
	y := []float32{-inf, -1e30, -110, 0, 89, 1e30, inf, float32(math.NaN())}
	Exp(y, y)
	if !slices.Equal(y[:7], []float32{0, 0, 0, 1, inf, inf, inf}) || !math.IsNaN(float64(y[7])) {
		t.Errorf("got %v", y)
	}
}
