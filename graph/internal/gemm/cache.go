package gemm

import (
	"sync/atomic"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/packed"
	"github.com/tensortroupe/troupe/graph/internal/pages"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Cache decides when one kernel's weights are worth packing for later calls. What it packs is kept
// with their memory, in a [packed.Set]. The zero value is ready, and it is safe for concurrent use.
//
// It packs the first weights that it sees, so one call warms a model. If those change soon, as they
// do in training, it packs later ones only when they have been read often enough to repay it.
type Cache struct {
	hitsOwed atomic.Int32 // before it again packs new weights at first sight
}

// Layout tells apart the things that can be made from the same weights.
type Layout = [5]int

const (
	worthwhileUses = 8
	// A form is kept only if it leaves this many elements of the budget (64 MiB) for activations.
	headroom = 16 << 20
	// A refusal costs garbage collections, so the budget is asked again only after this many uses.
	usesAfterRefusal = 1024
)

// Get returns what build makes from the weights, or nil if that is not worth keeping, there is no
// room for it, or build fails. The caller then works from the weights themselves. A nil Cache keeps nothing.
func (k *Cache) Get(c *op.Context, weights *tensor.Tensor, layout Layout, size int, build func(to []float32) error) []float32 {
	if k == nil || c.SkipsPacking {
		return nil
	}
	set, blockSize := weights.Packed()
	if set == nil {
		return nil
	}
	key := packed.Key{Data: unsafe.SliceData(weights.Bytes()), Size: weights.Size(), Layout: layout}
	if found := set.Find(key); found != nil {
		if k.hitsOwed.Load() > 0 {
			k.hitsOwed.Add(-1)
		}
		return found
	}
	// Exclusive weights end with this call.
	if weights.Exclusive() || !k.shouldPack(set, weights.Size() == blockSize) {
		return nil
	}
	return set.Add(key, blockSize, func() (form []float32) {
		if c.Pool.Take(size+headroom, int(unsafe.Sizeof(form[0])), func() { form = aligned(size) }) != nil {
			set.Misses.Store(-usesAfterRefusal)
			return nil
		}
		if build(form) != nil {
			k.hitsOwed.Store(0) // An aborted call says nothing about the weights.
			return nil
		}
		return form
	})
}

// shouldPack notes a miss. A set counts those of all its views together, which says little about any one.
func (k *Cache) shouldPack(set *packed.Set, isWholeBlock bool) bool {
	misses, owed := set.Misses.Add(1), k.hitsOwed.Swap(worthwhileUses)
	return misses > 0 && (owed <= 0 || isWholeBlock && (misses >= worthwhileUses || !set.IsEmpty()))
}

// aligned returns a slice that starts a cache line.
func aligned(size int) []float32 {
	data := make([]float32, size+cacheLine)
	pages.PreferHuge(unsafe.Pointer(&data[0]), size*int(unsafe.Sizeof(data[0])))
	start := uintptr(unsafe.Pointer(&data[0])) / unsafe.Sizeof(data[0])
	return data[-start%cacheLine:][:size]
}
