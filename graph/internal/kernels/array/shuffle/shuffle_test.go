package shuffle

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

func TestPlansMakeTheRowsThatTheyReport(t *testing.T) {
	defer func(chosen simd.Path) { path = chosen }(path)
	for _, path = range simd.Supported() {
		random, made := rand.New(rand.NewPCG(1, 2)), 0
		for range 3000 {
			made += checkPlan(t, random)
		}
		if (made == 0) != (path == simd.Go) {
			t.Errorf("%v made %d rows", path, made)
		}
	}
}

func checkPlan(t *testing.T, random *rand.Rand) (made int) {
	t.Helper()
	size, rows, sources := 1<<random.IntN(5), 1+random.IntN(100), make([]Source, 1+random.IntN(2)*random.IntN(4))
	start := 0
	for i := range sources {
		sources[i] = Source{Columns: 1 + random.IntN(3), Row: random.IntN(9) - 4, Step: []int{-1, 0, 1, 2, 150}[random.IntN(5)]}
		start = max(start, max(-sources[i].Row*(rows-1), 0)+max(-sources[i].Step*(sources[i].Columns-1), 0))
	}
	for i, s := range sources {
		sources[i].Data = make([]byte, (start+max(s.Row*(rows-1), 0)+max(s.Step*(s.Columns-1), 0)+1)*size)
		for j := range sources[i].Data {
			sources[i].Data[j] = byte(random.Int())
		}
	}
	var want []byte
	firstRow := random.IntN(rows)
	for row := firstRow; row < rows; row++ {
		for _, s := range sources {
			for column := range s.Columns {
				want = append(want, s.Data[(start+row*s.Row+column*s.Step)*size:][:size]...)
			}
		}
	}
	var p Plan
	if !p.Prepare(size, sources...) {
		return 0
	}
	guard := make([]byte, maxLanes*laneSize)
	got := make([]byte, len(want)+len(guard))
	made = p.Run(got[:len(want)], firstRow, start)
	if !bytes.Equal(got[:made*p.rowSize], want[:made*p.rowSize]) || !bytes.Equal(got[len(want):], guard) {
		t.Fatalf("%v: %d rows of %d-byte elements differ, from %v", path, made, size, sources)
	}
	return made
}
