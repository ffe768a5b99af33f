package gemm

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestCachedPanelsDoNotChangeTheBits(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		for i, size := range [][3]int{{13, 300, 270}, {40, 65, 530}, {25, 1100, 20}, {30, 33, 7}, {1, 200, 300}, {530, 40, 1100}, {20, 70, 2100}, {49, 330, 160}, {75, 200, 96}, {14, 1100, 30}} {
			e := newExample(random, size[0], size[1], size[2], false, i%2 == 1, fractions(random))
			want := e.result(t, newContext(1), path)
			e.Cache, e.Weights = new(Cache), tensor.Of(e.B.Data).Freeze()
			for threads := 3; threads >= 1; threads-- {
				mustBeIdentical(t, e.result(t, newContext(threads), path), want)
				if set, _ := e.Weights.Packed(); set.IsEmpty() {
					t.Errorf("%v: nothing was kept", e)
				}
			}
		}
	})
}

func TestEveryBatchSizeReadsTheSamePanels(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		const n, k = 80, 2100
		c, packs := newContext(1), 0
		weights := newExample(random, 1, n, k, false, false, fractions(random)).B
		frozen := tensor.Of(weights.Data).Freeze()
		c.Pool.Limit = func(bytes int, allocate func()) error {
			if bytes > headroom {
				packs++
			}
			allocate()
			return nil
		}
		for _, m := range []int{1, 12, 13, 40, 100} {
			e := newExample(random, m, n, k, false, false, fractions(random))
			e.B = weights
			want := e.result(t, c, path)
			e.Cache, e.Weights = new(Cache), frozen
			mustBeIdentical(t, e.result(t, c, path), want)
		}
		if packs != 1 {
			t.Errorf("the weights were packed %d times", packs)
		}
	})
}

func TestARowHasTheSameBitsInEveryBatch(t *testing.T) {
	eachPath(t, func(t *testing.T, path simd.Path, random *rand.Rand) {
		e := newExample(random, 100, 80, 2100, false, false, fractions(random))
		firstRow := func(rows int) []float32 {
			e.M, e.C = rows, make([]float32, rows*e.CStride)
			if err := Multiply(newContext(2), path, e.Product); err != nil {
				t.Fatal(err)
			}
			return e.C[:e.N]
		}
		for _, rows := range []int{12, 13, 40, 100} {
			mustBeIdentical(t, firstRow(rows), firstRow(1))
		}
	})
}

// variable is updated as a real one is: in place, unless its value has other owners.
type variable struct {
	*testing.T
	c              *op.Context
	value          *tensor.Tensor
	copies, builds int
	buildErr       error
}

func newVariable(t *testing.T) *variable {
	v := &variable{T: t, c: newContext(1)}
	v.assign(0)
	return v
}

// assign releases the old value first, so the new one is likely to have its memory.
func (v *variable) assign(x float32) {
	if v.value != nil {
		v.value.Release()
	}
	v.value, _ = v.c.Pool.Get(tensor.Float32, tensor.Shape{64})
	tensor.MustData[float32](v.value)[0] = x
}

func (v *variable) update() {
	if !v.value.Exclusive() {
		v.value, v.copies = v.value.Clone().Keep(), v.copies+1
	}
	tensor.MustData[float32](v.value)[0]++
}

// use reports whether a kernel's cache served the variable.
func (v *variable) use(cache *Cache) bool { return v.useView(cache, v.value) }

func (v *variable) useView(cache *Cache, view *tensor.Tensor) bool {
	v.Helper()
	view.Retain(1)
	defer view.Release()
	now := tensor.MustData[float32](view)
	made := cache.Get(v.c, view, Layout{}, 1, func(to []float32) error {
		v.builds += copy(to, now)
		return v.buildErr
	})
	if made != nil && made[0] != now[0] {
		v.Fatalf("the cache gave %v for %v", made, now[0])
	}
	return made != nil
}

func TestEachLastingValueIsPackedOnceForAllKernelsAtItsFirstUse(t *testing.T) {
	v, kernels := newVariable(t), make([]Cache, 3)
	for value := 1; value <= 6; value++ {
		if value%2 == 0 {
			v.update()
		} else {
			v.assign(float32(-value))
		}
		for use := range 30 {
			if !v.use(&kernels[use%3]) {
				t.Fatalf("use %d of value %d was not served", use, value)
			}
		}
		if v.builds != value || v.copies > 0 {
			t.Fatalf("%d builds and %d copies for %d values", v.builds, v.copies, value)
		}
	}
}

func TestTrainingPacksOnceAndThenOnlyWeightsThatLast(t *testing.T) {
	v, cache := newVariable(t), new(Cache)
	for step := range 1000 {
		v.use(cache)
		v.use(cache)
		if step%2 == 0 {
			v.update()
		} else {
			v.assign(float32(step))
		}
	}
	if v.builds != 1 || v.copies > 0 {
		t.Errorf("%d builds and %d copies", v.builds, v.copies)
	}
	for range worthwhileUses {
		v.use(cache)
	}
	if !v.use(cache) {
		t.Error("weights that stopped changing were not packed")
	}
}

func TestAFeedIsNeverPacked(t *testing.T) {
	v, cache := newVariable(t), new(Cache)
	v.value = tensor.Of(make([]float32, 64))
	for range 100 {
		if v.use(cache) {
			t.Fatal("a feed was served")
		}
	}
}

func TestOverlappingViewsTakeBoundedMemory(t *testing.T) {
	v := newVariable(t)
	for i := range tensor.MustData[float32](v.value) {
		tensor.MustData[float32](v.value)[i] = float32(i)
	}
	for offset := range 32 {
		view, _ := v.value.View(offset, tensor.Shape{32})
		v.useView(new(Cache), view)
	}
	if v.builds < 2 || v.builds > 12 {
		t.Errorf("%d of 32 views were packed", v.builds)
	}
}

func TestWeightsAreNotPackedWithoutRoom(t *testing.T) {
	v, cache, asked := newVariable(t), new(Cache), 0
	v.c.Pool.Limit = func(int, func()) error { asked++; return errors.New("full") }
	for range 100 {
		v.use(cache)
	}
	if v.builds > 0 || asked != 1 {
		t.Errorf("%d builds, after asking %d times", v.builds, asked)
	}
	v.c.Pool.Limit = nil
	for range usesAfterRefusal {
		v.use(cache)
	}
	if v.builds != 1 {
		t.Errorf("%d builds once there was room", v.builds)
	}
}

func TestAnAbortedPackIsNotKept(t *testing.T) {
	v, cache := newVariable(t), new(Cache)
	if v.buildErr = op.ErrAborted; v.use(cache) {
		t.Error("half a form was served")
	}
	if v.buildErr = nil; !v.use(cache) || v.builds != 2 {
		t.Errorf("%d builds", v.builds)
	}
}
