package gemm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// awkward values are mostly integers, which are summed exactly.
func awkward(random *rand.Rand) func() float32 {
	ordinary, specials := integers(random), []float64{math.NaN(), math.Inf(1), math.Inf(-1)}
	return func() float32 {
		if random.IntN(100) == 0 {
			return float32(specials[random.IntN(len(specials))])
		}
		return ordinary()
	}
}

// filled returns unaligned values, with guards after them.
func filled(random *rand.Rand, size int, value func() float32) []float32 {
	data := slices.Repeat([]float32{guard}, size+48)[random.IntN(16):][:size]
	for i := range data {
		data[i] = value()
	}
	return data
}

func randomEpilogue(random *rand.Rand, size, cols int) (e Epilogue) {
	for range random.IntN(5) {
		s := Step{Action: Action(random.IntN(4)), Whole: random.IntN(2) == 0, Limit: 6}
		if s.Data = filled(random, cols, awkward(random)); s.Whole {
			s.Data = filled(random, size, awkward(random))
		}
		e = append(e, s)
	}
	return e
}

func mustBeIdentical(t *testing.T, got, want []float32) {
	t.Helper()
	for i, w := range want {
		if g := got[i]; math.Float32bits(g) != math.Float32bits(w) && (!math.IsNaN(float64(g)) || !math.IsNaN(float64(w))) {
			t.Fatalf("element %d of %d is %v, not %v", i, len(want), g, w)
		}
	}
}

func TestAnEpilogueIsAsIfAppliedAfterwards(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		c, tile := newContext(2), tilings[path]
		check := func(e example) {
			e.Epilogue = randomEpilogue(random, len(e.C), e.N)
			plain := e.Product
			plain.Epilogue = nil
			mustBeIdentical(t, e.result(t, c, path), e.after(func() {
				if err := Multiply(c, path, plain); err != nil {
					t.Fatal(err)
				}
				(&output[float32]{c: e.C, cRow: e.CStride, rows: e.M, cols: e.N, steps: e.Epilogue}).finishGo()
			}))
		}
		for m := 1; m <= tile.rows+1; m++ {
			for n := 1; n <= 5*tile.cols+1; n += 1 + random.IntN(4) {
				check(newExample(random, m, n, random.IntN(7), false, random.IntN(5) == 0, integers(random)))
			}
		}
		for range 30 {
			check(randomExample(random, integers(random)))
		}
	})
}

func randomTaps(random *rand.Rand, count int) (taps []Tap) {
	for range count {
		taps = append(taps, Tap{random.IntN(50), random.IntN(50)})
	}
	return taps
}

func TestStencilsAgreeWithTheirReference(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for range 900 {
			rows, cols, offset := 1+random.IntN(stencilRows+3), 1+random.IntN(170), random.IntN(20)
			s := Stencil{Reduction: Reduction(random.IntN(3)), Cols: cols, InStride: random.IntN(2 * cols), OutStride: cols + random.IntN(2)*random.IntN(9)}
			size, taps := offset+(rows-1)*s.OutStride+cols, randomTaps(random, random.IntN(6))
			s.In, s.Weights = filled(random, (rows-1)*s.InStride+cols+49, awkward(random)), filled(random, cols+49, integers(random))
			s.Epilogue = randomEpilogue(random, size, cols)
			on := func(path simd.Path) []float32 {
				s.Path, s.Out = path, slices.Repeat([]float32{guard}, size+64)
				s.Apply(offset, rows, taps)
				return s.Out
			}
			mustBeIdentical(t, on(path), on(simd.Go))
		}
	})
}

func TestEachReduction(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, _ *rand.Rand) {
		for reduction, want := range map[Reduction][]float32{ByColumn: {302, 4006}, ByTap: {302, 404}, Largest: {3, 4}} {
			s := Stencil{Path: path, Reduction: reduction, Cols: 2, In: []float32{1, 2, 3, 4}, Out: make([]float32, 2), Weights: []float32{2, 3, 100, 1000}}
			s.Apply(0, 1, []Tap{{0, 0}, {2, 2}})
			mustBeIdentical(t, s.Out, want)
		}
	})
}

func TestRouteAgreesWithItsReference(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for range 200 {
			cols, taps := 1+random.IntN(40), randomTaps(random, 1+random.IntN(9))
			for i := range taps {
				taps[i].Input = taps[i].Input % 10 * cols
			}
			rows, stride := 1+random.IntN(3), (1+random.IntN(3))*cols
			in, gradient, before := filled(random, 16*cols, awkward(random)), filled(random, rows*cols, awkward(random)), filled(random, 18*cols, integers(random))
			on := func(path simd.Path) []float32 {
				s := Stencil{Path: path, Cols: cols, In: in, InStride: stride, Out: slices.Clone(before)}
				s.Route(gradient, taps)
				return s.Out
			}
			mustBeIdentical(t, on(path), on(simd.Go))
		}
	})
}

func TestWinogradTransformsAgreeWithTheirReference(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for trial := range 300 {
			squares, cols, side := 1+random.IntN(3), 1+random.IntN(80), 4-trial%2*2
			present := Block{Row: random.IntN(side), Col: random.IntN(side)}
			present.Rows, present.Cols = 1+random.IntN(side-present.Row), 1+random.IntN(side-present.Col)
			if trial%5 == 0 {
				present = Block{Rows: side, Cols: side}
			}
			l := WinogradTransform{Gradient: side == 2, Cols: cols, InSquare: 2 * cols, InRow: 9 * cols, OutSquare: cols + random.IntN(9)}
			l.OutPoint = squares*l.OutSquare + random.IntN(9)
			l.In = filled(random, (squares-1)*l.InSquare+(present.Rows-1)*l.InRow+present.Cols*cols, awkward(random))
			on := func(path simd.Path) []float32 {
				l.Path, l.Out = path, slices.Repeat([]float32{guard}, 16*l.OutPoint+64)
				l.Apply(3, -present.Row*l.InRow-present.Col*cols, squares, present)
				return l.Out
			}
			mustBeIdentical(t, on(path), on(simd.Go))
		}
	})
}

func TestCopyRowsCopiesJustItsBlock(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for cols := 1; cols < 40; cols++ {
			rows, toRow, fromRow := 1+random.IntN(4), cols+random.IntN(3), random.IntN(2*cols)
			from, got := filled(random, (rows-1)*fromRow+cols, awkward(random)), slices.Repeat([]float32{guard}, rows*toRow+16)
			want := slices.Clone(got)
			for i := range rows {
				copy(want[1+i*toRow:], from[i*fromRow:][:cols])
			}
			CopyRows(path, got[1:], toRow, from, fromRow, rows, cols)
			mustBeIdentical(t, got, want)
		}
	})
}
