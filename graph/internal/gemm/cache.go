package gemm

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/pages"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Cache holds what one kernel has made from its weights, for as long as they don't change.
// The zero value is ready, and it is safe for concurrent use.
//
// It is a holder of the weights, so their memory is neither written nor recycled, and its
// address stands for their value. That makes the next update of a variable copy it. So the
// cache first waits to see the same [sighting] several times, and longer after each entry that didn't pay.
type Cache struct {
	entry atomic.Pointer[entry]

	mutex     sync.Mutex
	candidate sighting
	sightings int
	letdowns  int
}

// sighting is a glance at some weights. Training changes them where they lie, but that nearly always shows in a sample.
type sighting struct {
	address uintptr // only compared, so that it holds nothing
	sample  [8]byte
}

func glanceAt(weights *tensor.Tensor) sighting {
	s, data, width := sighting{address: addressOf(weights)}, weights.Bytes(), weights.DType().Size()
	for i := range s.sample {
		s.sample[i] = data[i*weights.Size()/len(s.sample)*width] // A number's first byte is its finest.
	}
	return s
}

type entry struct {
	weights *tensor.Tensor
	form    Form
	made    []float32
	uses    atomic.Int32 // up to worthwhileUses
}

// Form tells apart the things that can be made from the same memory.
type Form [4]int

const (
	worthwhileUses = 8
	maxLetdowns    = 5 // Each makes the wait four times as long.
)

func addressOf(t *tensor.Tensor) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(t.Bytes()))) }

// Get returns what build makes from the weights, or nil if that is not worth keeping yet.
func (c *Cache) Get(weights *tensor.Tensor, form Form, size int, build func(to []float32)) []float32 {
	if e := c.entry.Load(); e != nil && addressOf(e.weights) == addressOf(weights) && e.form == form {
		if e.uses.Load() < worthwhileUses {
			e.uses.Add(1)
		}
		return e.made
	}
	if !c.mutex.TryLock() {
		return nil
	}
	defer c.mutex.Unlock()
	c.evict()
	if !c.seenEnough(weights) {
		return nil
	}
	kept := weights.Keep()
	if kept != weights { // A feed can change where it lies.
		c.letdowns = maxLetdowns
		return nil
	}
	e := &entry{weights: kept, form: form, made: aligned(size)}
	build(e.made)
	c.entry.Store(e)
	return e.made
}

// aligned returns a slice that starts a cache line.
func aligned(size int) []float32 {
	data := make([]float32, size+cacheLine)
	pages.PreferHuge(unsafe.Pointer(&data[0]), size*int(unsafe.Sizeof(data[0])))
	start := uintptr(unsafe.Pointer(&data[0])) / unsafe.Sizeof(data[0])
	return data[-start%cacheLine:][:size]
}

// evict leaves the old weights to the garbage collector, since another call may be looking at them.
func (c *Cache) evict() {
	switch e := c.entry.Swap(nil); {
	case e == nil:
	case e.uses.Load() < worthwhileUses:
		c.letdowns = min(c.letdowns+1, maxLetdowns)
	default:
		c.letdowns = 0
	}
}

func (c *Cache) seenEnough(weights *tensor.Tensor) bool {
	if seen := glanceAt(weights); seen != c.candidate || weights.Exclusive() {
		c.candidate, c.sightings = seen, 0
	}
	if c.sightings++; c.sightings < 2<<(2*c.letdowns) {
		return false
	}
	c.sightings = 0
	return true
}
