package tensor

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	classesPerOctave = 4 // so at most a fifth of a block is wasted
	sizeClassCount   = 30 * classesPerOctave
)

// Pool recycles the memory of tensors. Only the runtime and its kernels need one.
// The zero value is ready, and it is safe for concurrent use.
//
// A tensor from a pool counts its owners. Each calls [Tensor.Release] when done,
// or never does and leaves the memory to the garbage collector. For tensors from
// elsewhere, counting does nothing.
type Pool struct {
	// Limit, if set, is asked whenever the pool needs new memory. It either calls allocate or refuses.
	Limit func(bytes int, allocate func()) error

	// Allocated separately, since package sync keeps a used pool alive for two collections, with whatever it is part of.
	classes atomic.Pointer[[sizeClassCount]freeList]
}

// freeList holds the released blocks of one size class.
type freeList struct {
	blocks   sync.Pool
	capacity int      // of each block
	sweeper  *sweeper // nil if they are small
}

func (p *Pool) class(i int) *freeList {
	if p.classes.Load() == nil {
		p.classes.CompareAndSwap(nil, newFreeLists())
	}
	return &p.classes.Load()[i]
}

func newFreeLists() *[sizeClassCount]freeList {
	lists, shared := new([sizeClassCount]freeList), new(sweeper)
	for bytes := largeBlockBytes; bytes > 0 && int64(bytes) <= MaxBytes; {
		class, capacity := sizeClass(bytes)
		lists[class].capacity, lists[class].sweeper, bytes = capacity, shared, capacity+1
	}
	return lists
}

// filler takes the slot of a sync.Pool that other processors can't reach. A large block
// that waited there would make a kernel on another processor allocate a second one.
var filler = new(block)

func (l *freeList) put(b *block) {
	if l.sweeper != nil {
		l.sweeper.watch(b)
		l.blocks.Put(filler)
	}
	l.blocks.Put(b)
}

// take returns a block whose one owner is the caller, or nil. It drops one that a sweep has at that moment.
func (l *freeList) take() *block {
	for {
		b, ok := l.blocks.Get().(*block)
		if !ok || b != filler && b.refs.CompareAndSwap(0, 1) {
			return b
		}
	}
}

// sizeClass returns the smallest class that holds so many bytes, and its capacity.
func sizeClass(bytes int) (class, capacity int) {
	if bytes <= minBlockBytes {
		return 0, minBlockBytes
	}
	shift := bits.Len(uint(bytes-1)) - 3
	steps := (bytes-1)>>shift + 1 // from 5 to 8
	return (shift-4)*classesPerOctave + steps - 4, steps << shift
}

// Get returns a tensor whose one owner is the caller. If its type is plain,
// its elements are unset and may be anything.
func (p *Pool) Get(dtype DType, shape Shape) (*Tensor, error) {
	if err := checkAllocation(dtype, shape); err != nil {
		return nil, err
	}
	var b *block
	class, capacity := sizeClass(shape.Size() * dtype.Size())
	if dtype.IsPlain() {
		b = p.class(class).take()
		if b == nil && capacity >= largeBlockBytes {
			b = p.takeLarger(class)
		}
	}
	if b == nil {
		var err error
		if b, err = p.newBlock(dtype, shape.Size(), class, capacity); err != nil {
			return nil, err
		}
	}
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

// CheckCopy returns RESOURCE_EXHAUSTED if [Pool.Limit] leaves no room for a copy of t.
func (p *Pool) CheckCopy(t *Tensor) error { return p.Take(t.size, t.dtype.Size(), func() {}) }

// takeLarger returns an idle block that is up to twice as large as a class's own, or nil.
// Layers of many sizes then need little more memory than the largest do.
func (p *Pool) takeLarger(class int) *block {
	for larger := class + 1; larger <= class+classesPerOctave && larger < sizeClassCount; larger++ {
		if b := p.class(larger).take(); b != nil {
			return b
		}
	}
	return nil
}

func (p *Pool) newBlock(dtype DType, size, class, capacity int) (b *block, err error) {
	var list *freeList
	if dtype.IsPlain() {
		list, dtype, size = p.class(class), Uint8, capacity
	}
	switch {
	case p.Limit != nil && capacity >= largeBlockBytes:
		large := new(block)
		b, err = large, p.Limit(capacity, func() { large.memory = allocateUnset(dtype, size) })
	case p.Limit != nil: // A closure would be another allocation for each small result.
		err = p.Limit(capacity, func() {})
	}
	switch {
	case err != nil:
		return nil, err
	case b != nil:
	case list != nil && class == 0:
		both := new(struct {
			block
			words [minBlockBytes / 8]uint64
		})
		b, both.memory = &both.block, unsafe.Pointer(&both.words)
	default:
		b = &block{memory: allocateUnset(dtype, size)}
	}
	b.freeList = list
	b.refs.Store(1)
	return b, nil
}
