package gemm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/race"
)

func newContext(threads int) *op.Context {
	return &op.Context{Env: &op.Env{Pool: new(tensor.Pool), Threads: parallel.NewPool(threads)}}
}

func eachPath(t *testing.T, test func(t *testing.T, path simd.Path, random *rand.Rand)) {
	for _, path := range simd.Supported() {
		t.Run(path.String(), func(t *testing.T) { test(t, path, rand.New(rand.NewPCG(1, 2))) })
	}
}

// guard lies round each matrix and between its rows. It spoils any sum that reads it.
const guard = 1e30

// example is a product of unaligned matrices among guards.
type example struct {
	Product[float32]
	aroundC []float32
}

func newExample(random *rand.Rand, m, n, k int, transposeA, transposeB bool, value func() float32) example {
	matrix := func(rows, cols int, transposed bool) (Matrix[float32], []float32) {
		if transposed {
			rows, cols = cols, rows
		}
		stride, start := max(cols, 1)+random.IntN(2)*random.IntN(40), 32+random.IntN(16)
		end := start + max((rows-1)*stride+cols, 0)
		around := slices.Repeat([]float32{guard}, end+64)
		for i := range rows {
			for j := range cols {
				around[start+i*stride+j] = value()
			}
		}
		return Matrix[float32]{around[start:end:end], stride, transposed}, around
	}
	e := example{Product: Product[float32]{M: m, N: n, K: k}}
	e.A, _ = matrix(m, k, transposeA)
	e.B, _ = matrix(k, n, transposeB)
	c, around := matrix(m, n, false)
	e.C, e.CStride, e.aroundC = c.Data, c.Stride, around
	return e
}

func (e example) String() string {
	return fmt.Sprintf("%d×%d×%d, transposed %v and %v, strides %d, %d and %d",
		e.M, e.N, e.K, e.A.Transposed, e.B.Transposed, e.A.Stride, e.B.Stride, e.CStride)
}

// after returns C and its guards as compute leaves them, and then restores them.
func (e example) after(compute func()) []float32 {
	defer copy(e.aroundC, slices.Clone(e.aroundC))
	compute()
	return slices.Clone(e.aroundC)
}

func (e example) result(t *testing.T, c *op.Context, path simd.Path) []float32 {
	return e.after(func() {
		if err := Multiply(c, path, e.Product); err != nil {
			t.Fatal(err)
		}
	})
}

func (e example) byGonum() []float32 {
	flag := map[bool]blas.Transpose{false: blas.NoTrans, true: blas.Trans}
	return e.after(func() {
		gonum.Implementation{}.Sgemm(flag[e.A.Transposed], flag[e.B.Transposed], e.M, e.N, e.K,
			1, e.A.Data, e.A.Stride, e.B.Data, e.B.Stride, 0, e.C, e.CStride)
	})
}

func (e example) mustMatch(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if near := g == w || math.Abs(g-w) <= tolerance || math.IsNaN(g) && math.IsNaN(w); !near {
			t.Fatalf("%v: element %d of C and its guards is %v, not %v", e, i, g, w)
		}
	}
}

// integers are summed exactly, in any order.
func integers(random *rand.Rand) func() float32 {
	return func() float32 { return float32(random.IntN(17) - 8) }
}

func fractions(random *rand.Rand) func() float32 {
	return func() float32 { return 2*random.Float32() - 1 }
}

// randomExample has sizes of every magnitude, but not all large at once.
func randomExample(random *rand.Rand, value func() float32) example {
	for {
		size := func() int { return 1 + random.IntN(1<<random.IntN(14)) }
		if m, n, k := size(), size(), size(); (m+8)*(n+8)*(k+8) < 1<<22 {
			return newExample(random, m, n, k, random.IntN(2) == 0, random.IntN(2) == 0, value)
		}
	}
}

func TestEveryTileAgreesWithGonum(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		c, tile := newContext(1), tilingOf[float32](path)
		for m := 1; m <= tile.rows+1; m++ {
			for n := 1; n <= 5*tile.cols+1; n++ {
				for _, k := range []int{1 + random.IntN(9), blockDepth + 1 + random.IntN(9)} {
					e := newExample(random, m, n, k, random.IntN(3) == 0, random.IntN(3) == 0, integers(random))
					e.mustMatch(t, e.result(t, c, path), e.byGonum(), 0)
				}
			}
		}
	})
}

func TestRandomProductsAgreeWithGonum(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		c := newContext(3)
		for range 300 {
			e := randomExample(random, integers(random))
			e.mustMatch(t, e.result(t, c, path), e.byGonum(), 0)
		}
	})
}

func TestRowsThatCollideInTheCacheAgreeWithGonum(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for _, k := range []int{3, 100, cacheWay, 2 * cacheWay} {
			e := newExample(random, 29, 70, 2*cacheWay, false, false, integers(random))
			e.K, e.A.Stride = k, 2*cacheWay
			e.A.Data = slices.DeleteFunc(e.A.Data, func(x float32) bool { return x == guard })
			e.mustMatch(t, e.result(t, newContext(1), path), e.byGonum(), 0)
		}
	})
}

// planned returns the plan for an example on two threads.
func (e example) planned(path simd.Path) *job[float32] {
	j := &job[float32]{Product: e.Product, path: path, count: 1}
	j.plan(newContext(2), 2)
	return j
}

func TestARearrangedProductHasTheBitsOfThePlannedOne(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		examples := []example{newExample(random, 16, 67, 1030, false, true, fractions(random)), newExample(random, 48, 203, 197, false, true, fractions(random))}
		if tilingOf[float32](path).rows > cacheWays {
			e := newExample(random, tallRows+5, 4*tilingOf[float32](path).tallBlock/cacheWay-3, cacheWay, false, false, fractions(random))
			e.A = Matrix[float32]{Data: slices.DeleteFunc(e.A.Data, func(x float32) bool { return x == guard }), Stride: cacheWay}
			examples = append(examples, e)
		}
		for _, e := range examples {
			c, j := newContext(2), e.planned(path)
			if j.aborted = &c.Aborted; !j.isBetterTransposed() && !j.isBetterPadded() {
				t.Fatalf("%v is not rearranged", e)
			}
			want := e.after(func() {
				if err := j.performAsPlanned(c); err != nil {
					t.Fatal(err)
				}
			})
			mustBeIdentical(t, e.result(t, c, path), want)
		}
	})
}

func TestSeveralStripsMayReadBWhereItLies(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		e := newExample(random, 3*tilingOf[float32](path).rows-1, 5*cacheLine, 300, false, false, integers(random))
		e.B = Matrix[float32]{Data: slices.DeleteFunc(e.B.Data, func(x float32) bool { return x == guard }), Stride: e.N}
		if j := e.planned(path); j.method != inPanelsIfCached {
			t.Fatalf("the plan is %+v", j.layout)
		}
		e.mustMatch(t, e.result(t, newContext(2), path), e.byGonum(), 0)
	})
}

// Gonum skips zeros in A, so it is no oracle for zero times infinity.
func TestNaNAndInfinitySpreadAsInTheReference(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		c, ordinary := newContext(2), integers(random)
		specials := []float64{math.NaN(), math.Inf(1), math.Inf(-1)}
		for range 100 {
			e := randomExample(random, func() float32 {
				if random.IntN(200) == 0 {
					return float32(specials[random.IntN(len(specials))])
				}
				return ordinary()
			})
			want := e.after(func() {
				for i := range e.M {
					for j := range e.N {
						e.C[i*e.CStride+j] = dot(e.A.Data[e.A.index(i, 0):], e.A.index(0, 1), e.B.Data[e.B.index(0, j):], e.B.index(1, 0), e.K)
					}
				}
			})
			e.mustMatch(t, e.result(t, c, path), want, 0)
		}
	})
}

func TestThreadsDoNotChangeTheBits(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for _, size := range [][3]int{{131, 150, 300}, {1, 1100, 700}, {3, 901, 530}, {1100, 1, 700}, {1700, 20, 70}, {19, 21, 6500}} {
			for flips := range 4 {
				e := newExample(random, size[0], size[1], size[2], flips&1 != 0, flips&2 != 0, fractions(random))
				alone := e.result(t, newContext(1), path)
				e.mustMatch(t, alone, e.byGonum(), 1e-3)
				for _, threads := range []int{2, 7} {
					e.mustMatch(t, e.result(t, newContext(threads), path), alone, 0)
				}
			}
		}
	})
}

func TestGatherStandsForA(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		c := newContext(3)
		for range 60 {
			e := randomExample(random, integers(random))
			want, a := e.byGonum(), e.A
			e.A = Matrix[float32]{Transposed: a.Transposed}
			e.Gather = func(to []float32, b Block) {
				vector.CopyRows(to, b.Cols, a.Data[b.Row*a.Stride+b.Col:], a.Stride, b.Rows, b.Cols)
			}
			e.mustMatch(t, e.result(t, c, path), want, 0)
		}
	})
}

func TestALongSumMayGatherA(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		e := newExample(random, 27, 9, 3*minPartDepth+5, true, false, integers(random))
		want, a := e.byGonum(), e.A
		e.A = Matrix[float32]{Transposed: true}
		e.Gather = func(to []float32, b Block) {
			vector.CopyRows(to, b.Cols, a.Data[b.Row*a.Stride+b.Col:], a.Stride, b.Rows, b.Cols)
		}
		e.mustMatch(t, e.result(t, newContext(2), path), want, 0)
	})
}

func TestFewRowsHaveTheBitsOfEachAlone(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for _, size := range [][2]int{{2, 700}, {37, 50}, {70, 600}, {cachedOperand/700 + 1, 700}} {
			c, e := newContext(2), newExample(random, FewRows, size[0], size[1], false, false, fractions(random))
			alone := e.after(func() {
				for i := range e.M {
					row := e.Product
					row.M, row.A.Data, row.C = 1, e.A.Data[i*e.A.Stride:], e.C[i*e.CStride:]
					if err := Multiply(c, path, row); err != nil {
						t.Fatal(err)
					}
				}
			})
			mustBeIdentical(t, e.result(t, c, path), alone)
		}
	})
}

func TestNoTermsGiveZeros(t *testing.T) {
	p := Product[float32]{M: 2, N: 2, C: []float32{1, 2, 3, 4, 5}, CStride: 3}
	if err := Multiply(newContext(1), simd.Go, p); err != nil || !slices.Equal(p.C, []float32{0, 0, 3, 0, 0}) {
		t.Errorf("got %v, %v", p.C, err)
	}
}

func TestAShortOperandNeverReachesAssembly(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for i := range 3 {
			e := newExample(random, 5, 6, 7, false, false, integers(random))
			short := []*[]float32{&e.A.Data, &e.B.Data, &e.C}[i]
			*short = (*short)[:len(*short)-1]
			func() {
				defer func() { _ = recover() }()
				t.Errorf("matrix %d is short, but got %v", i, Multiply(newContext(1), path, e.Product))
			}()
		}
	})
}

func TestAbortStopsWithinABand(t *testing.T) {
	for _, threads := range []int{1, 3} {
		random, c := rand.New(rand.NewPCG(1, 2)), newContext(threads)
		e := newExample(random, 300, 300, 300, false, false, integers(random))
		var bands atomic.Int32
		e.Gather = func([]float32, Block) {
			c.Aborted.Store(true)
			bands.Add(1)
		}
		if err := Multiply(c, simd.Go, e.Product); !errors.Is(err, op.ErrAborted) || int(bands.Load()) > threads {
			t.Errorf("%d threads began %d bands, and gave %v", threads, bands.Load(), err)
		}
	}
}

func TestOneRowNeverPacksB(t *testing.T) {
	for _, transposed := range []bool{false, true} {
		j := job[float32]{Product: Product[float32]{M: 1, N: 4096, K: 4096, B: Matrix[float32]{Stride: 4096, Transposed: transposed}}, count: 1}
		if j.plan(newContext(2), 2); j.scratchB != 0 {
			t.Errorf("the plan is %+v", j.layout)
		}
	}
}

func TestOneThreadMakesNoGarbage(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop memory")
	}
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		c, e := newContext(1), newExample(random, 100, 100, 100, true, true, integers(random))
		if allocations := testing.AllocsPerRun(10, func() { _ = Multiply(c, path, e.Product) }); allocations > 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}

func dot[T Element](x []T, xStep int, y []T, yStep, depth int) (sum T) {
	for k := range depth {
		sum += x[k*xStep] * y[k*yStep]
	}
	return sum
}

func checkType[T Element, Narrow tensor.Element](t *testing.T, path simd.Path, random *rand.Rand, narrow func(T) Narrow) {
	for range 60 {
		p := Product[T]{M: 1 + random.IntN(1<<random.IntN(6)), N: 1 + random.IntN(1<<random.IntN(8)), K: 1 + random.IntN(1<<random.IntN(12))}
		matrix := func(rows, cols int) Matrix[T] {
			m := Matrix[T]{Data: make([]T, rows*cols), Stride: cols, Transposed: random.IntN(2) == 0}
			for i := range m.Data {
				m.Data[i] = T(random.IntN(99) - 49)
			}
			if m.Transposed {
				m.Stride = rows
			}
			return m
		}
		a, b := matrix(p.M, p.K), matrix(p.K, p.N)
		if p.A, p.B, p.C, p.CStride = a, b, make([]T, p.M*p.N), p.N; narrow != nil {
			elements := make([]Narrow, len(b.Data))
			for i, value := range b.Data {
				elements[i] = narrow(value)
			}
			p.B.Data, p.Narrow = nil, tensor.Of(elements)
		}
		if err := Multiply(newContext(2), path, p); err != nil {
			t.Fatal(err)
		}
		for i, got := range p.C {
			if want := dot(a.Data[a.index(i/p.N, 0):], a.index(0, 1), b.Data[b.index(0, i%p.N):], b.index(1, 0), p.K); got != want {
				t.Fatalf("%T from %T, %d×%d×%d: element %d is %v, not %v", got, narrow, p.M, p.N, p.K, i, got, want)
			}
		}
	}
}

func TestEveryTypeAgreesWithALoop(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		checkType[float64, float64](t, path, random, nil)
		checkType[int32, int32](t, path, random, nil)
		checkType[int64, int64](t, path, random, nil)
		checkType(t, path, random, func(x int32) int8 { return int8(x) })
		checkType(t, path, random, tensor.ToF16)
		checkType(t, path, random, tensor.ToBF16)
	})
}
