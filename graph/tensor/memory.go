package tensor

import (
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/packed"
	"github.com/tensortroupe/troupe/graph/internal/pages"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/messages/errs"
)

// block is memory whose holders are counted, so that it can be written in place
// when there is one and reused when there is none. Views share their tensor's.
type block struct {
	holders atomic.Int32
	frozen  bool       // the memory never changes, and its holders are not counted
	home    *sync.Pool // nil if the memory is left to the garbage collector
	memory  unsafe.Pointer
	tensor  Tensor
	packed  packed.Set
}

// smallFrozen stands for all frozen memory that is too small to be worth packing.
var smallFrozen = &block{frozen: true}

const (
	smallestBlock     = 64
	classesPerOctave  = 4 // so at most a fifth of a block is wasted
	sizeClassCount    = 30 * classesPerOctave
	poisonForUnsetUse = 0xA5

	// From this size, new memory costs enough to be worth avoiding, or at least not clearing.
	largeBlock = 64 << 10
)

// Pool recycles the memory of tensors. Only the runtime and its kernels need one.
// The zero value is ready, and it is safe for concurrent use.
//
// A tensor from a pool counts its holders. Each calls [Tensor.Release] when done,
// or never does and leaves the memory to the garbage collector. For tensors from
// elsewhere, counting does nothing.
type Pool struct {
	// Limit, if set, is asked whenever the pool needs new memory. It either calls allocate or refuses.
	Limit func(bytes int, allocate func()) error

	// They lie apart, since package sync keeps a used pool alive for two collections, with whatever it is part of.
	classes atomic.Pointer[[sizeClassCount]sync.Pool]
}

func (p *Pool) class(i int) *sync.Pool {
	if p.classes.Load() == nil {
		p.classes.CompareAndSwap(nil, new([sizeClassCount]sync.Pool))
	}
	return &p.classes.Load()[i]
}

// sizeClass returns the smallest class that holds so many bytes, and its capacity.
func sizeClass(bytes int) (class, capacity int) {
	if bytes <= smallestBlock {
		return 0, smallestBlock
	}
	shift := bits.Len(uint(bytes-1)) - 3
	steps := (bytes-1)>>shift + 1 // from 5 to 8
	return (shift-4)*classesPerOctave + steps - 4, steps << shift
}

// Get returns a tensor whose one holder is the caller. If its type is plain,
// its elements are unset and may be anything.
func (p *Pool) Get(dtype DType, shape Shape) (*Tensor, error) {
	if err := checkAllocation(dtype, shape); err != nil {
		return nil, err
	}
	var b *block
	class, capacity := sizeClass(shape.Size() * dtype.Size())
	if dtype.IsPlain() {
		b, _ = p.class(class).Get().(*block)
		if b == nil && capacity >= largeBlock {
			b = p.borrow(class)
		}
	}
	if b == nil {
		var err error
		if b, err = p.newBlock(dtype, shape.Size(), class, capacity); err != nil {
			return nil, err
		}
	}
	b.holders.Store(1)
	t := b.tensor.init(dtype, shape, b.memory, b)
	t.poison()
	return t, nil
}

// Take calls allocate, which takes memory for n items of a size outside the pool, if [Pool.Limit]
// allows it. Otherwise, or if that is more than a tensor may have, it returns RESOURCE_EXHAUSTED.
func (p *Pool) Take(n, size int, allocate func()) error {
	switch {
	case n < 0 || size > 0 && int64(n) > MaxBytes/int64(size):
		return errs.New(codes.ResourceExhausted, "%d items of %d bytes are over the limit of %d bytes for one allocation", n, size, int64(MaxBytes))
	case p.Limit != nil:
		return p.Limit(n*size, allocate)
	}
	allocate()
	return nil
}

// borrow returns an idle block that is up to twice as large as a class's own, or nil.
// Layers of many sizes then need little more memory than the largest do.
func (p *Pool) borrow(class int) *block {
	for larger := class + 1; larger <= class+classesPerOctave && larger < sizeClassCount; larger++ {
		if b, ok := p.class(larger).Get().(*block); ok {
			return b
		}
	}
	return nil
}

func (p *Pool) newBlock(dtype DType, size, class, capacity int) (*block, error) {
	b := new(block)
	if dtype.IsPlain() {
		b.home, dtype, size = p.class(class), Uint8, capacity
	}
	if p.Limit == nil {
		b.memory = allocateUnset(dtype, size)
		return b, nil
	}
	return b, p.Limit(capacity, func() { b.memory = allocateUnset(dtype, size) })
}

// allocateUnset spares a large result a pass of one thread over all its memory. A Builder
// is the one way to have Go not clear what it allocates, and so much is aligned to a page.
func allocateUnset(dtype DType, size int) unsafe.Pointer {
	if !dtype.IsPlain() || size*dtype.Size() < largeBlock {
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
	b.holders.Store(1)
	return b.tensor.init(dtype, shape, b.memory, b)
}

// poison makes a read of unset or released memory show in tests.
func (t *Tensor) poison() {
	if race.Enabled {
		fill(t.Bytes(), poisonForUnsetUse)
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

// Retain adds holders for the length of a step. To hold t for longer, see [Tensor.Keep].
func (t *Tensor) Retain(holders int) {
	if t.counted() {
		t.block.holders.Add(int32(holders))
	}
}

// Release removes a holder, which must not use t again.
func (t *Tensor) Release() {
	if !t.counted() {
		return
	}
	b := t.block
	switch left := b.holders.Add(-1); {
	case left < 0:
		panic("tensor: released more often than held")
	case left == 0 && b.home != nil:
		t.poison()
		b.packed.Clear()
		b.home.Put(b)
	}
}

// Exclusive reports whether t has just one holder, which may then write to it.
// If so, it drops what kernels have packed from t, which a write would make stale.
func (t *Tensor) Exclusive() bool {
	if !t.counted() || t.block.holders.Load() != 1 {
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
// and is never recycled. It copies only if t has other holders.
func (t *Tensor) Detach() *Tensor {
	if t.Exclusive() {
		t.block = nil
		return t
	}
	defer t.Release()
	return t.Clone()
}

// Freeze promises that nobody will write to t's memory again, which lets Troupe
// keep it without a copy. The caller must be its only user. It returns t.
func (t *Tensor) Freeze() *Tensor {
	t.Retain(1) // Never released, so never recycled.
	switch {
	case t.block != nil && t.block.frozen:
	case len(t.Bytes()) <= smallestBlock:
		t.block = smallFrozen
	default:
		t.block = &block{frozen: true, tensor: Tensor{size: t.size}}
	}
	return t
}
