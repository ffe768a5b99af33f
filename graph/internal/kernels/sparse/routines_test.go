package sparse

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
)

func TestProductRoutinesMatchThePlainLoop(t *testing.T) {
	for _, path := range simd.Supported() {
		compareProducts[float32](t, path, productFloat32)
		compareProducts[float64](t, path, productFloat64)
	}
}

func compareProducts[T kernelutil.Float](t *testing.T, path simd.Path, routine int) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	wholeNumbers := func(n int) (values []T) { // Their sums are exact, however they are rounded.
		for range n {
			values = append(values, T(random.IntN(200)-100))
		}
		return values
	}
	coordinates := []int64{1, 0, 3, 2, 1, 2, 1, 1}
	for width := 1; width < 70; width++ {
		got := multiples[T]{wholeNumbers(5 * width), wholeNumbers(3 * width), wholeNumbers(4), coordinates, coordinates[1:], width}
		want := got
		want.sums = slices.Clone(got.sums)
		inVectors[T](routine)(path, got)
		if addMultiples(path, want); !slices.Equal(got.sums, want.sums) {
			t.Fatalf("%v, width %d: got %v, want %v", path, width, got.sums, want.sums)
		}
	}
}
