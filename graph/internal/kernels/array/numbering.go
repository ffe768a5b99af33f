package array

import (
	"hash/maphash"
	"math"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// hashCost is about how many nanoseconds it takes to look up an element.
const hashCost = 8

// numbering gives each element of the parts a number: that of an equal one before it, or else the next from 0.
type numbering func(c *op.Context, parts []*tensor.Tensor) []int64

// The seeds keep chosen inputs from colliding. No result depends on them.
var (
	stringSeed = maphash.MakeSeed()
	mixSeed    = maphash.String(stringSeed, "")
)

// numberer is a hash table of the distinct elements so far. An element's first slot is the low bits of its key,
// so that a range of ids has no collisions. The step to its next slots depends on all the bits.
type numberer[T comparable] struct {
	slots  []int64 // each is a number plus 1, or else 0
	values []T
	keys   []uint64
}

// numberBy returns the numbering of a type, for which setKeys gives equal elements equal keys.
func numberBy[T kernelutil.Real | string](setKeys func(c *op.Context, keys []int64, values []T)) numbering {
	return func(c *op.Context, parts []*tensor.Tensor) []int64 {
		const likelyDistinct = 1 << 12
		numbers := kernelutil.TempSlice[int64](c, kernelutil.Linear(parts))
		n := numberer[T]{values: kernelutil.TempSlice[T](c, len(numbers))[:0], keys: kernelutil.TempSlice[uint64](c, len(numbers))[:0]}
		n.resize(c, 4<<bits.Len(uint(min(len(numbers), likelyDistinct))))
		rest := numbers
		for _, part := range parts {
			values := elements[T](part)
			for first, end := range c.Chunks(len(values), hashCost) {
				if 2*(len(n.keys)+end-first) > len(n.slots) {
					n.resize(c, 4*len(n.slots))
				}
				setKeys(c, rest[first:end], values[first:end])
				n.number(rest[first:end], values[first:end])
			}
			rest = rest[len(values):]
		}
		return numbers
	}
}

// mix returns bits that each depend on all those of x.
func mix(x uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(x^mixSeed, golden)
	return high ^ low
}

func nextSlot(slot, key uint64) uint64 { return slot + (mix(key) | 1) }

// number replaces each element's key with its number.
func (n *numberer[T]) number(keys []int64, values []T) {
	slots, mask := n.slots, uint64(len(n.slots)-1)
	for i, value := range values {
		key := uint64(keys[i])
		slot := key & mask
		for slots[slot] != 0 && n.values[slots[slot]-1] != value {
			slot = nextSlot(slot, key) & mask
		}
		if slots[slot] == 0 {
			n.values, n.keys = append(n.values, value), append(n.keys, key)
			slots[slot] = int64(len(n.keys))
		}
		keys[i] = slots[slot] - 1
	}
}

// resize makes room for so many slots, which is a power of 2.
func (n *numberer[T]) resize(c *op.Context, size int) {
	n.slots = kernelutil.TempSlice[int64](c, size)
	kernelutil.Clear(c, n.slots)
	mask := uint64(size - 1)
	for number, key := range n.keys {
		c.Poll()
		slot := key & mask
		for n.slots[slot] != 0 {
			slot = nextSlot(slot, key) & mask
		}
		n.slots[slot] = int64(number + 1)
	}
}

func integerKeys[T kernelutil.Unsigned](_ *op.Context, keys []int64, values []T) {
	for i, value := range values {
		keys[i] = int64(value)
	}
}

// floatKeys gives both zeros one key. Each NaN, which equals nothing, has a key of its own, so that many don't collide.
func floatKeys[T kernelutil.Float](_ *op.Context, keys []int64, values []T) {
	for i, value := range values {
		switch wide := float64(value); {
		case value == 0:
			keys[i] = 0
		case math.IsNaN(wide):
			keys[i] = int64(maphash.Comparable(stringSeed, wide))
		default:
			keys[i] = int64(mix(math.Float64bits(wide)))
		}
	}
}

func stringKeys(c *op.Context, keys []int64, values []string) {
	for i, value := range values {
		c.Poll()
		keys[i] = int64(maphash.String(stringSeed, value))
	}
}
