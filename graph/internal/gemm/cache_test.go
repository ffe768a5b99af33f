package gemm

import (
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestCachedPanelsDoNotChangeTheBits(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for i, size := range [][3]int{{13, 300, 270}, {40, 65, 530}, {25, 1100, 20}, {30, 33, 7}, {1, 200, 300}, {530, 40, 1100}, {20, 70, 2100}, {49, 330, 160}, {75, 200, 96}} {
			e := newExample(random, size[0], size[1], size[2], false, i%2 == 1, fractions(random))
			want := e.result(t, newContext(1), path)
			e.Cache, e.Weights = new(Cache), tensor.Of(e.B.Data).Freeze()
			for threads := 1; threads <= 3; threads++ {
				mustBeIdentical(t, e.result(t, newContext(threads), path), want)
			}
			if e.Cache.entry.Load() == nil {
				t.Errorf("%v: nothing was kept", e)
			}
		}
	})
}

// variable is updated as a real one is: in place, unless its value has other holders.
type variable struct {
	value          *tensor.Tensor
	cache          Cache
	copies, builds int
}

func newVariable() *variable { return &variable{value: tensor.Of([]float32{0}).Keep()} }

func (v *variable) update() {
	if !v.value.Exclusive() {
		v.value, v.copies = v.value.Clone().Keep(), v.copies+1
	}
	tensor.MustData[float32](v.value)[0]++
}

// use reports whether the cache served the variable.
func (v *variable) use(t *testing.T) bool {
	t.Helper()
	v.value.Retain(1)
	defer v.value.Release()
	now := tensor.MustData[float32](v.value)
	made := v.cache.Get(v.value, Form{}, 1, func(to []float32) { v.builds += copy(to, now) })
	if made != nil && made[0] != now[0] {
		t.Fatalf("the cache gave %v for %v", made, now)
	}
	return made != nil
}

func TestWeightsAreBuiltOnceForEachLastingValue(t *testing.T) {
	v := newVariable()
	for value := 1; value <= 5; value++ {
		v.update()
		for use := range 20 {
			if served := v.use(t); use > 0 && !served {
				t.Fatalf("use %d of value %d was not served", use, value)
			}
		}
		if v.builds != value {
			t.Fatalf("%d builds for %d values", v.builds, value)
		}
	}
}

func TestTrainingSeldomCopiesAVariable(t *testing.T) {
	v := newVariable()
	for range 10000 {
		v.use(t)
		v.update()
	}
	if v.copies > 10 {
		t.Errorf("%d copies", v.copies)
	}
}

func TestAFeedIsNeverKept(t *testing.T) {
	v := &variable{value: tensor.Of([]float32{0})}
	for range 5000 {
		if v.use(t) {
			t.Fatal("a feed was served")
		}
	}
}
