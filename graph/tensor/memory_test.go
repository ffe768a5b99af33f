package tensor

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/tensortroupe/troupe/internal/race"
)

// pooled returns a vector from a pool, with all its elements set to value.
func pooled(pool *Pool, value int32) *Tensor {
	t := must(pool.Get(Int32, Shape{2}))
	fill(MustData[int32](t), value)
	return t
}

// churn overwrites whatever the pool has been given back.
func churn(pool *Pool) {
	for range 4 {
		pooled(pool, -1)
	}
}

func TestSizeClassesAreTightAndContiguous(t *testing.T) {
	for class, first := 0, 0; first <= MaxBytes; class++ {
		got, capacity := sizeClass(first)
		last, lastCapacity := sizeClass(capacity)
		if got != class || last != class || lastCapacity != capacity || capacity < first || class >= sizeClassCount {
			t.Fatalf("class %d should start at %d bytes, which get class %d of %d", class, first, got, capacity)
		}
		if class > 0 && capacity-first > capacity/5 {
			t.Errorf("%d bytes take a block of %d", first, capacity)
		}
		first = capacity + 1
	}
}

func TestAWarmPoolDoesNotAllocate(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	var pool Pool
	if allocations := testing.AllocsPerRun(100, func() { must(pool.Get(Float32, Shape{8, 100})).Release() }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestPooledStringsStartEmpty(t *testing.T) {
	var pool Pool
	used := must(pool.Get(String, Shape{1}))
	MustData[string](used)[0] = "old"
	used.Release()
	printsAs(t, must(pool.Get(String, Shape{1})), `string[1] [""]`)
}

func TestViewsShareTheirTensorsOwners(t *testing.T) {
	var pool Pool
	whole := pooled(&pool, 7)
	view := must(whole.View(1, Shape{1}))
	view.Retain(1)
	if whole.Exclusive() || view.Exclusive() {
		t.Error("two owners are exclusive")
	}
	whole.Release()
	churn(&pool)
	if !view.Exclusive() {
		t.Error("the last owner is not exclusive")
	}
	printsAs(t, view, "int32[1] [7]")
	view.Release()
	if !panics(view.Release) {
		t.Error("a release too many went unnoticed")
	}
}

func TestKeepCopiesOnlyAFeed(t *testing.T) {
	data := []int32{1, 2}
	feed := Of(data)
	feed.Retain(1)
	feed.Release()
	kept := feed.Keep()
	data[0] = 9
	printsAs(t, kept, "int32[2] [1 2]")
	if feed.Exclusive() || !kept.Exclusive() {
		t.Error("only the copy may be written to")
	}

	var pool Pool
	output := pooled(&pool, 7)
	if output.Keep() != output || output.Exclusive() {
		t.Error("a pooled tensor was copied, or gained no owner")
	}
	output.Release()
	churn(&pool)
	printsAs(t, output, "int32[2] [7 7]")
}

func TestDetachCopiesOnlyWhatIsShared(t *testing.T) {
	var pool Pool
	alone := pooled(&pool, 7)
	if alone.Detach() != alone || alone.Exclusive() {
		t.Error("an exclusive tensor was copied, or is still counted")
	}
	alone.Release()
	churn(&pool)
	printsAs(t, alone, "int32[2] [7 7]")

	shared := pooled(&pool, 7).Keep()
	for _, other := range []*Tensor{shared, Of([]int32{7, 7}), Of([]int32{7, 7}).Freeze()} {
		detached := other.Detach()
		MustData[int32](detached)[0] = 1
		printsAs(t, []*Tensor{detached, other}, "[int32[2] [1 7] int32[2] [7 7]]")
	}
	if !shared.Exclusive() {
		t.Error("Detach didn't release its owner")
	}
}

func TestFrozenTensorsAreNeverCopiedWrittenOrRecycled(t *testing.T) {
	var pool Pool
	for _, constant := range []*Tensor{Of([]int32{7, 7}).Freeze(), pooled(&pool, 7).Freeze()} {
		view := must(constant.Reshape(Shape{1, 2}))
		if constant.Keep() != constant || view.Keep() != view || constant.Exclusive() {
			t.Error("a frozen tensor was copied, or may be written to")
		}
		for range 4 {
			constant.Release()
		}
		churn(&pool)
		printsAs(t, constant, "int32[2] [7 7]")
	}
}

func TestGoroutinesNeverShareABlock(t *testing.T) {
	var pool Pool
	var group sync.WaitGroup
	for id := range int32(4) {
		group.Go(func() {
			for range 1000 {
				first, second := pooled(&pool, id), pooled(&pool, -1)
				second.Release()
				if !slices.Equal(MustData[int32](first), []int32{id, id}) {
					t.Errorf("goroutine %d read %v", id, first)
				}
				first.Release()
			}
		})
	}
	group.Wait()
}

func TestAUsedPoolDoesNotKeepItsOwnerAlive(t *testing.T) {
	type owner struct{ pool Pool }
	use := func() weak.Pointer[owner] {
		o := new(owner)
		x, err := o.pool.Get(Float32, Shape{4})
		if err != nil {
			t.Fatal(err)
		}
		x.Release()
		return weak.Make(o)
	}
	left := use()
	if runtime.GC(); left.Value() != nil {
		t.Error("the owner outlived a collection")
	}
}
