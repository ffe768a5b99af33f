package indexed

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func onEveryPath(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	t.Helper()
	defer func(chosen simd.Path) { path = chosen }(path)
	for _, path = range simd.Supported() {
		t.Run(path.String(), func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
	}
}

func drawn[T any](n int, draw func() T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = draw()
	}
	return values
}

func TestGatherCopiesRowsOfEverySize(t *testing.T) {
	onEveryPath(t, func(t *testing.T, random *rand.Rand) {
		const rows = 9
		for _, size := range []int{1, 2, 3, 4, 7, 8, 12, 16, 31, 32, 33, 63, 64, 65, 200, 2048} {
			source := drawn(rows*size, func() byte { return byte(random.Int()) })
			indices := drawn(random.IntN(3*batchSize), func() int64 { return random.Int64N(rows) })
			var want []byte
			for _, index := range indices {
				want = append(want, source[int(index)*size:][:size]...)
			}
			got := make([]byte, len(want)+1)
			if Gather(got, source, indices, size); !bytes.Equal(got, append(want, 0)) {
				t.Errorf("rows of %d bytes differ", size)
			}
		}
	})
}

func TestLoopsMatchTheirDefinitions(t *testing.T) {
	onEveryPath(t, func(t *testing.T, random *rand.Rand) {
		float := func() float64 {
			if random.IntN(500) == 0 {
				return math.NaN()
			}
			return random.NormFloat64()
		}
		checkLoops(t, random, func() float32 { return float32(float()) })
		checkLoops(t, random, float)
		checkLoops(t, random, random.Int32)
		checkLoops(t, random, random.Int64)
		checkLoops(t, random, func() uint8 { return uint8(random.Int()) })
	})
}

func TestSumsOfHalvesRoundAfterEachRow(t *testing.T) {
	onEveryPath(t, func(t *testing.T, random *rand.Rand) {
		const rows, width = 50, 83
		for _, half := range kernelutil.Halves() {
			data, want := drawn(rows*width, func() float32 { return half.Round(random.Float32()) }), make([]float32, width)
			for i, value := range data {
				want[i%width] = half.Round(want[i%width] + value)
			}
			r := Routes[float32]{Out: make([]float32, width), Data: data, To: make([]int64, rows), Width: width}
			if r.RunHere(&op.Context{Env: kerneltest.New(t).Env}, Rounding(Add, half)); !slices.Equal(r.Out, want) {
				t.Errorf("sums of %v are %v, not %v", half.DType, r.Out, want)
			}
		}
	})
}

func checkLoops[T kernelutil.Real](t *testing.T, random *rand.Rand, draw func() T) {
	t.Helper()
	c := &op.Context{Env: kerneltest.New(t).Env}
	const rows, count = 40, 2*batchSize + 3
	for operation := Add; operation <= Lower; operation++ {
		loop := Comparison[T]
		if operation <= Mul {
			loop = Arithmetic[T]
		}
		for _, width := range []int{1, 3, 8, 21, 150} {
			r := Routes[T]{Out: drawn(rows*width, draw), Data: drawn(count*width, draw), Width: width}
			if r.To = drawn(count, func() int64 { return random.Int64N(rows+2) - 1 }); random.IntN(2) == 0 {
				slices.Sort(r.To)
			}
			if random.IntN(2) == 0 {
				r.From = drawn(count, func() int64 { return random.Int64N(count) })
			}
			want := byDefinition(r, operation)
			expect.OK(t, r.Run(c, loop(operation)))
			if !slices.EqualFunc(r.Out, want, func(a, b T) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }) {
				t.Errorf("operation %d differs on rows of %d %T", operation, width, want[0])
			}
		}
	}
}

func byDefinition[T kernelutil.Real](r Routes[T], operation Operation) []T {
	out := slices.Clone(r.Out)
	for i, row := range r.To {
		if r.From != nil {
			i = int(r.From[i])
		}
		for j := 0; j < r.Width && row >= 0 && int(row) < len(out)/r.Width; j++ {
			old, given := &out[int(row)*r.Width+j], r.Data[i*r.Width+j]
			switch {
			case operation <= Min:
				*old = [...]T{*old + given, *old - given, *old * given, max(*old, given), min(*old, given)}[operation]
			case operation == Raise && given > *old, operation == Lower && given < *old:
				*old = given
			}
		}
	}
	return out
}
