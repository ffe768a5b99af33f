package vector

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/op"
)

var inf, nan = float32(math.Inf(1)), float32(math.NaN())

// plainly runs f on the references.
func plainly(f func()) {
	defer func(before bool) { hasAVX2 = before }(hasAVX2)
	hasAVX2 = false
	f()
}

func onBothPaths(t *testing.T, test func(*testing.T)) {
	t.Run("chosen", test)
	plainly(func() { t.Run("go", test) })
}

// sample returns unaligned numbers, of which about one in oneIn is awkward.
func sample(r *rand.Rand, n, oneIn int) []float32 {
	awkward := []float32{nan, inf, -inf, 0, float32(math.Copysign(0, -1)), 1e-42, math.MaxFloat32, -1e30, 88.5, -100}
	offset := r.IntN(8)
	x := make([]float32, offset+n)[offset:]
	for i := range x {
		if x[i] = float32(3 * r.NormFloat64()); r.IntN(oneIn) == 0 {
			x[i] = awkward[r.IntN(len(awkward))]
		}
	}
	return x
}

func same(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

// guarded returns what fill makes of n elements, and checks that it touches no others.
func guarded[T float32 | float64](t *testing.T, n int, fill func([]T)) []T {
	t.Helper()
	const margin, guard = 33, 12345
	all := slices.Repeat([]T{guard}, n+2*margin)
	fill(all[margin : margin+n])
	if slices.ContainsFunc(slices.Concat(all[:margin], all[margin+n:]), func(v T) bool { return v != guard }) {
		t.Fatalf("a loop over %d elements wrote outside them", n)
	}
	return all[margin : margin+n]
}

var loops = map[string]op.Loop{
	"Add": {Binary: Add}, "AddV2": {Binary: Add}, "Sub": {Binary: Subtract}, "Mul": {Binary: Multiply},
	"Div": {Binary: Divide}, "RealDiv": {Binary: Divide}, "SquaredDifference": {Binary: SquaredDifference},
	"Minimum": {Binary: Minimum}, "Maximum": {Binary: Maximum},
	"Neg": {Unary: Negate}, "Abs": {Unary: Abs}, "Square": {Unary: Square}, "Sqrt": {Unary: Sqrt}, "Rsqrt": {Unary: Rsqrt},
	"Reciprocal": {Unary: Reciprocal}, "Inv": {Unary: Reciprocal}, "Relu": {Unary: Relu}, "Relu6": {Unary: Relu6},
	"Exp": {Unary: Exp}, "Sigmoid": {Unary: Sigmoid}, "Tanh": {Unary: Tanh}, "Erf": {Unary: Erf}, "Erfc": {Unary: Erfc},
}

func apply(f op.Loop, z, x, y []float32) {
	if f.Unary != nil {
		f.Unary(z, x)
	} else {
		f.Binary(z, x, y)
	}
}

func TestRoutinesAgreeWithTheirTwinsAtEveryPosition(t *testing.T) {
	functions := maps.Clone(loops)
	maps.Copy(functions, map[string]op.Loop{"ReluGrad": {Binary: ReluGradient}, "TanhGrad": {Binary: TanhGradient}, "SigmoidGrad": {Binary: SigmoidGradient}})
	for name, f := range functions {
		r, rounds := rand.New(rand.NewPCG(1, 2)), slices.Contains([]string{"Exp", "Sigmoid", "Tanh", "Erf", "Erfc"}, name)
		for trial := range 300 {
			n := trial/3 + 1
			sizes := [][2]int{{n, n}, {n, 1}, {1, n}}[trial%3]
			if f.Unary != nil {
				sizes[0] = n
			}
			x, y, want := sample(r, sizes[0], 4), sample(r, sizes[1], 4), make([]float32, n)
			plainly(func() { apply(f, want, x, y) })
			for i, got := range guarded(t, n, func(z []float32) { apply(f, z, x, y) }) {
				a, b, alone := x[i%len(x)], y[i%len(y)], []float32{0}
				apply(f, alone, []float32{a}, []float32{b})
				near := rounds && math.Abs(float64(got-want[i])) <= 1e-6*math.Abs(float64(want[i]))+1e-44
				if !same(got, alone[0]) || !same(got, want[i]) && !near {
					t.Fatalf("%s(%v, %v) is %v at %d of %d, %v alone and %v in Go", name, a, b, got, i, n, alone[0], want[i])
				}
			}
			if apply(f, want, x, y); len(x) == n {
				if apply(f, x, x, y); !slices.EqualFunc(x, want, same) {
					t.Fatalf("%s gives %v in place, and otherwise %v", name, x, want)
				}
			}
		}
	}
}

func TestReductionsAgreeWithTheirTwins(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for n := range 300 {
		x := sample(r, n+40, 100)[:n]
		results := func() (float32, float32, []float64) {
			return float32(Sum(x)), Largest(x), guarded(t, n, func(totals []float64) { Accumulate(totals, x) })
		}
		sum, largest, totals := results()
		plainly(func() {
			wantSum, wantLargest, wantTotals := results()
			if !same(sum, wantSum) || largest != wantLargest || slices.Compare(totals, wantTotals) != 0 {
				t.Fatalf("%v gives %v, %v and %v; want %v, %v and %v", x, sum, largest, totals, wantSum, wantLargest, wantTotals)
			}
		})
	}
}

func TestFunctionsKeepTheirRelativeAccuracy(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		for name, test := range map[string]struct {
			exact         func(float64) float64
			limit         float32
			error, growth float64 // Erfc's exponential magnifies the rounding of x².
		}{
			"Exp": {math.Exp, 87, 3e-7, 0}, "Tanh": {math.Tanh, 87, 3e-7, 0}, "Erf": {math.Erf, 9, 5e-7, 0}, "Erfc": {math.Erfc, 9, 6e-7, 6e-8},
			"Sigmoid": {func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, 87, 3e-7, 0},
		} {
			for size := float32(1e-30); size < test.limit; size *= 1.001 {
				x, y := []float32{size, -size}, make([]float32, 2)
				loops[name].Unary(y, x)
				for i, got := range y {
					if want := test.exact(float64(x[i])); !(math.Abs(float64(got)/want-1) < test.error+test.growth*float64(size*size)) {
						t.Fatalf("%s %v = %v, want %v", name, x[i], got, want)
					}
				}
			}
		}
	})
}

func TestExpAtTheEdgesOfFloat32(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		y := []float32{-inf, -1e30, -105, -103, 0, 89, 1e30, inf, nan}
		if Exp(y, y); !slices.EqualFunc(y, []float32{0, 0, 0, math.SmallestNonzeroFloat32, 1, inf, inf, inf, nan}, same) {
			t.Errorf("got %v", y)
		}
	})
}

func BenchmarkFunctions(b *testing.B) {
	x, z := sample(rand.New(rand.NewPCG(5, 6)), 2048, math.MaxInt32), make([]float32, 2048)
	for _, name := range []string{"Add", "Maximum", "Rsqrt", "Exp", "Sigmoid", "Tanh", "Erf", "Erfc"} {
		b.Run(name, func(b *testing.B) {
			for f := loops[name]; b.Loop(); {
				apply(f, z, x, x)
			}
		})
	}
}
