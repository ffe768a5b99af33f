package random

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

func TestGroupedDrawsAgreeWithALoop(t *testing.T) {
	random, c, p := rand.New(rand.NewPCG(1, 2)), &op.Context{Env: kernelutil.CompileTimeEnv()}, philox{key: 7}
	for _, size := range [][4]int{{150, 9, 3, 0}, {1, 2500, 5, 1}, {7, 2, 901, 3}} {
		rows, classes, samples, earlier := size[0], size[1], size[2], size[3]
		logits, totals, drawn := make([]float64, rows*classes), make([]float64, rows*classes), make([]int64, rows*samples)
		for i := range logits {
			logits[i] = random.NormFloat64()
		}
		accumulate(c, totals, logits, classes)
		drawClasses(c, drawn, totals, classes, p, earlier)
		for i, got := range drawn {
			row, sum := logits[i/samples*classes:][:classes], 0.0
			for _, logit := range row {
				sum += math.Exp(logit)
			}
			words := new(p.skipped(uint64((earlier + i) / 2))).next()
			half := words[(earlier+i)%2*2:]
			left := unitDouble(half[0], half[1]) * sum
			want := slices.IndexFunc(row, func(logit float64) bool {
				left -= math.Exp(logit)
				return left < 0
			})
			if int(got) != want {
				t.Fatalf("%v: sample %d is class %d, not %d", size, i, got, want)
			}
		}
	}
}
