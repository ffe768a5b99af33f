package state

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestScatterRoutinesMatchPlainLoops(t *testing.T) {
	for _, path := range simd.Supported() {
		compareScatters(t, path, func(x float64) float64 { return x }, func(x float64) float64 { return x })
		compareScatters(t, path, func(x float64) float32 { return float32(x) }, func(x float32) float64 { return float64(x) })
		compareScatters(t, path, func(x float64) tensor.F16 { return tensor.ToF16(float32(x)) }, func(x tensor.F16) float64 { return float64(x.Float32()) })
		compareScatters(t, path, func(x float64) tensor.BF16 { return tensor.ToBF16(float32(x)) }, func(x tensor.BF16) float64 { return float64(x.Float32()) })
	}
}

func compareScatters[T tensor.Element](t *testing.T, path simd.Path, round func(float64) T, widen func(T) float64) {
	t.Helper()
	random := rand.New(rand.NewPCG(3, 4))
	numbers := func(n int) (values []T) {
		for range n {
			values = append(values, round(random.NormFloat64()))
		}
		return values
	}
	choosing := func(prefers func(x, u float64) bool) func(x, u float64) float64 {
		return func(x, u float64) float64 { return map[bool]float64{true: u, false: x}[prefers(x, u)] }
	}
	for how, combine := range map[combination]func(x, u float64) float64{
		add: func(x, u float64) float64 { return x + u }, subtract: func(x, u float64) float64 { return x - u },
		multiply: func(x, u float64) float64 { return x * u }, divide: func(x, u float64) float64 { return x / u },
		least: choosing(func(x, u float64) bool { return u < x }), greatest: choosing(func(x, u float64) bool { return u > x }),
	} {
		for width := 1; width < 40; width++ {
			target := selection{offsets: []int{3 * width, skipped, width, 3 * width}, width: width}
			got, updates := tensor.Of(numbers(5*width)), numbers(4*width)
			updates[0] = round(math.NaN())
			want := tensor.MustData[T](got.Clone())
			for i, u := range updates {
				if offset := target.offsets[i/width]; offset != skipped {
					want[offset+i%width] = round(combine(widen(want[offset+i%width]), widen(u)))
				}
			}
			if err := how.loopFor(path, got.DType())(got, tensor.Of(updates), target); err != nil {
				t.Fatal(err)
			}
			kerneltest.Near(t, got, tensor.Of(want), 0)
		}
	}
}
