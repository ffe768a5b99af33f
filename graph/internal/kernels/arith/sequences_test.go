package arith

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestALongRangeOfIntegersHasEveryStep(t *testing.T) {
	for _, length := range []int{513, 2049, 9001} {
		wide, narrow := make([]int64, length), make([]int16, length)
		countUp(wide, 5, 1<<40, -3)
		countUp(narrow, 0, -30000, 7)
		for i := range length {
			if wide[i] != 1<<40-3*int64(5+i) || narrow[i] != int16(7*i-30000) {
				t.Fatalf("step %d of %d is %d and %d", i, length, wide[i], narrow[i])
			}
		}
	}
}

func TestLogsOfSumsInVectorsAgreeWithALoop(t *testing.T) {
	random, edges := rand.New(rand.NewPCG(1, 2)), []float64{math.Inf(-1), math.Inf(-1), math.Inf(1), math.NaN(), 1000}
	for _, stride := range []int{4, 19, 700} {
		for _, reverse := range []bool{false, true} {
			got := make([]float64, 5*stride+3)
			for i := range got {
				if got[i] = 9 * random.NormFloat64(); random.IntN(8) == 0 {
					got[i] = edges[random.IntN(len(edges))]
				}
			}
			want := slices.Clone(got)
			running(logOfSum[float64])(want, stride, reverse)
			runningLogOfSum(got, stride, reverse)
			kerneltest.Near(t, tensor.Of(got), tensor.Of(want), 1e-13)
		}
	}
}
