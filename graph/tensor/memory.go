package tensor

import (
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/packed"
	"github.com/tensortroupe/troupe/graph/internal/pages"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/messages/errs"
)

// block is memory whose owners are counted, so that it can be written in place
// when there is one and reused when there is none. Views share their tensor's.
type block struct {
	refs     atomic.Int32
	sweeps   atomic.Int32 // until it counts as idle; 0 if no sweep looks at it
	frozen   bool         // the memory never changes, and its owners are not counted
	freeList *freeList    // nil if the memory is left to the garbage collector
	memory   unsafe.Pointer
	tensor   Tensor
	packed   packed.Set
}

// smallFrozen stands for all frozen memory that is too small to be worth packing.
var smallFrozen = &block{frozen: true}

const (
	minBlockBytes = 64
	poisonByte    = 0xA5

	// From this size, new memory costs enough to be worth avoiding, or at least not clearing.
	largeBlockBytes = 64 << 10
)

// allocateUnset spares a large result a pass of one thread over all its memory. A Builder
// is the one way to have Go not clear what it allocates, and so much is aligned to a page.
func allocateUnset(dtype DType, size int) unsafe.Pointer {
	if !dtype.IsPlain() || size*dtype.Size() < largeBlockBytes {
		return allocate(dtype, size)
	}
	var memory strings.Builder
	memory.Grow(size * dtype.Size())
	memory.WriteByte(0) // An empty string need not point anywhere.
	data := unsafe.Pointer(unsafe.StringData(memory.String()))
	pages.PreferHuge(data, size*dtype.Size())
	return data
}

func newCounted(dtype DType, shape Shape) *Tensor {
	b := &block{memory: allocateUnset(dtype, shape.Size())}
	b.refs.Store(1)
	return b.tensor.init(dtype, shape, b.memory, b)
}

// poison makes a read of unset or released memory show in tests.
func (t *Tensor) poison() {
	if race.Enabled {
		fill(t.Bytes(), poisonByte)
	}
}

func fill[T any](data []T, value T) {
	if len(data) == 0 {
		return
	}
	data[0] = value
	for done := 1; done < len(data); done *= 2 {
		copy(data[done:], data[:done])
	}
}

func (t *Tensor) counted() bool { return t.block != nil && !t.block.frozen }

// Retain adds owners for the length of a step. To hold t for longer, see [Tensor.Keep].
func (t *Tensor) Retain(owners int) {
	if t.counted() {
		t.block.refs.Add(int32(owners))
	}
}

// Release removes a owner, which must not use t again.
func (t *Tensor) Release() {
	if !t.counted() {
		return
	}
	b := t.block
	switch left := b.refs.Add(-1); {
	case left < 0:
		panic("tensor: released more often than held")
	case left == 0 && b.freeList != nil:
		t.poison()
		b.packed.Clear()
		b.freeList.put(b)
	}
}

// Exclusive reports whether t has just one owner, which may then write to it.
// If so, it drops what kernels have packed from t, which a write would make stale.
func (t *Tensor) Exclusive() bool {
	if !t.counted() || t.block.refs.Load() != 1 {
		return false
	}
	t.block.packed.Clear()
	return true
}

// Packed is for the built-in kernels. It returns what they have packed from t's memory, and how many elements
// that memory has. The set is nil if t is a small constant, or may change unnoticed, as a feed may.
func (t *Tensor) Packed() (set *packed.Set, size int) {
	if t.block == nil || t.block == smallFrozen {
		return nil, 0
	}
	return &t.block.packed, t.block.tensor.size
}

// Borrowed reports whether t's memory is someone else's to change, so that [Tensor.Keep] would copy it.
func (t *Tensor) Borrowed() bool { return t.block == nil }

// Keep returns t's value in a tensor that the caller may hold for any time. That
// is t itself, unless its memory is someone else's to change, as a feed's is.
func (t *Tensor) Keep() *Tensor {
	if t.block != nil {
		t.Retain(1)
		return t
	}
	kept := newCounted(t.dtype, t.shape)
	Copy(kept, 0, t, 0, t.size)
	return kept
}

// Detach releases t and returns its value in a tensor that is the caller's alone,
// and is reused only after [Tensor.Recycle]. It copies only if t has other owners.
func (t *Tensor) Detach() *Tensor {
	if t.Exclusive() {
		t.home, t.block = t.block, nil
		return t
	}
	defer t.Release()
	return t.Clone()
}

var errRecycled = errs.Invalid("the tensor was recycled, and can't be used again")

// Recycle gives a step's result back, so that a later step can reuse its memory. That is optional,
// and saves garbage collections when results are large.
//
// Afterwards t is invalid: [Tensor.Err] says so, as does any call that is given it. The caller must
// also be done with every view of t and slice of its elements, since a later step overwrites those.
// Recycle may be called again. It never reuses memory that the caller provided or has frozen.
func (t *Tensor) Recycle() {
	if t.Err() != nil || t.block != nil {
		return
	}
	if home := t.home; home != nil && home.freeList != nil && home.freeList.capacity >= largeBlockBytes {
		t.poison()
		home.freeList.put(&block{freeList: home.freeList, memory: home.memory}) // The old block may contain t, which must stay invalid.
		home.memory = nil
	}
	*t = Tensor{err: errRecycled}
}

// Freeze promises that nobody will write to t's memory again, which lets Troupe
// keep it without a copy. The caller must be its only user. It returns t.
func (t *Tensor) Freeze() *Tensor {
	t.Retain(1) // Never released, so never recycled.
	switch {
	case t.block != nil && t.block.frozen:
	case len(t.Bytes()) <= minBlockBytes:
		t.block = smallFrozen
	default:
		t.block = &block{frozen: true, tensor: Tensor{size: t.size}}
	}
	return t
}
