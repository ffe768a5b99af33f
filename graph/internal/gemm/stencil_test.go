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

func randomEpilogue(random *rand.Rand, size, cols int) *Epilogue {
	e := new(Epilogue)
	for range random.IntN(5) {
		s := Step{Action: Action(random.IntN(4)), Whole: random.IntN(2) == 0, Limit: 6}
		if s.Data = filled(random, cols, awkward(random)); s.Whole {
			s.Data = filled(random, size, awkward(random))
		}
		e.Steps = append(e.Steps, s)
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
		c, tile := newContext(2), tilingOf[float32](path)
		check := func(e example) {
			e.Epilogue = randomEpilogue(random, len(e.C), e.N)
			plain := e.Product
			plain.Epilogue = nil
			mustBeIdentical(t, e.result(t, c, path), e.after(func() {
				if err := Multiply(c, path, plain); err != nil {
					t.Fatal(err)
				}
				for i := range e.M * e.N {
					at := i/e.N*e.CStride + i%e.N
					e.C[at] = finished(e.Epilogue, e.C[at], at, i%e.N)
				}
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

func TestRoutesAgreeOnEveryPath(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for range 200 {
			cols, taps := 1+random.IntN(40), randomTaps(random, 1+random.IntN(9))
			for i := range taps {
				taps[i].Input = taps[i].Input % 10 * cols
			}
			rows, stride := 1+random.IntN(3), (1+random.IntN(3))*cols
			in, gradient, before := filled(random, 16*cols, awkward(random)), filled(random, rows*cols, awkward(random)), filled(random, 18*cols, integers(random))
			on := func(path simd.Path) []float32 {
				s := Stencil[float32]{Path: path, Cols: cols, In: in, InStride: stride, Out: slices.Clone(before)}
				Route(&s, gradient, taps)
				return s.Out
			}
			mustBeIdentical(t, on(path), on(simd.Go))
		}
	})
}

func TestWinogradTransformsAgreeOnEveryPath(t *testing.T) {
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

func finished(e *Epilogue, sum float32, offset, col int) float32 {
	for _, s := range e.Steps {
		operand := s.Data[col]
		if s.Whole {
			operand = s.Data[offset]
		}
		sum = [...]float32{Add: sum + operand, Scale: sum * operand, Rectify: max(sum, 0), Cap: min(sum, s.Limit)}[s.Action]
	}
	return sum
}

// reduced says what a stencil gives for one element.
func reduced(s *Stencil[float32], row, col int, taps []Tap) (total float32) {
	if s.Reduction == Largest {
		total = s.Weights[0]
	}
	for _, t := range taps {
		switch in, weights := s.In[row*s.InStride+t.Input:], s.Weights[t.Weight:]; s.Reduction {
		case ByColumn:
			total += in[col] * weights[col]
		case ByTap:
			total += in[col] * weights[0]
		case Largest:
			if in[col] > total {
				total = in[col]
			}
		case ByMatrix:
			total += dot(in, s.InStep, weights[col:], s.WeightStride, s.Depth)
		case ByRows:
			total += dot(in, 1, weights[col*s.WeightStride:], 1, s.Depth)
		}
	}
	return total
}

func TestStencilsAgreeWithTheirReference(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for range 700 {
			rows, cols, offset := 1+random.IntN(15), 1+random.IntN(170), random.IntN(20)
			s := Stencil[float32]{
				Path: path, Reduction: Reduction(random.IntN(5)), Cols: cols, InStride: random.IntN(2 * cols), OutStride: cols + random.IntN(2)*random.IntN(9),
				Depth: 1 + random.IntN(20), InStep: 1 + random.IntN(2), WeightStride: random.IntN(40), Col: random.IntN(3),
			}
			size, taps := offset+(rows-1)*s.OutStride+cols, randomTaps(random, random.IntN(6))
			s.In, s.Weights = filled(random, (rows-1)*s.InStride+cols+90, awkward(random)), filled(random, 40*max(cols, 20)+220, integers(random))
			s.Epilogue, s.Out = randomEpilogue(random, size+s.Col, s.Col+cols), slices.Repeat([]float32{guard}, size+64)
			want := slices.Clone(s.Out)
			for i := range rows * cols {
				at := offset + i/cols*s.OutStride + i%cols
				want[at] = finished(s.Epilogue, reduced(&s, i/cols, i%cols, taps), at, s.Col+i%cols)
			}
			s.Apply(offset, rows, taps)
			mustBeIdentical(t, s.Out, want)
		}
	})
}
