// Package budget keeps a process's heap under a limit, by refusing allocations.
//
// It measures the heap rather than counting tensors, so all that a node holds counts:
// variables, programs, queued frames, and what a failed step left to the collector.
package budget

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The heap is measured again each time that this share of the limit has been allocated.
const measurements = 32

type budget struct {
	owner  string
	limit  int64
	credit atomic.Int64 // what may be allocated before the next measurement
	mu     subnormal.RWMutex
}

// New returns a function that calls allocate if the heap has room for so many more bytes,
// and otherwise returns RESOURCE_EXHAUSTED, naming the owner. For a limit of 0 it returns nil.
func New(owner string, limit int64) func(bytes int, allocate func()) error {
	if limit == 0 {
		return nil
	}
	return (&budget{owner: owner, limit: limit}).allocate
}

func (b *budget) allocate(bytes int, allocate func()) error {
	if b.credit.Add(-int64(bytes)) >= 0 {
		allocate()
		return nil
	}
	b.mu.Lock() // Held while allocating, so that two large requests can't both be given the same room.
	defer b.mu.Unlock()
	room := b.limit - heapBytes()
	// Garbage is no reason to refuse. Pooled memory is freed only by a second collection.
	for tries := 0; room < int64(bytes) && int64(bytes) <= b.limit && tries < 2; tries++ {
		runtime.GC()
		room = b.limit - heapBytes()
	}
	if room < int64(bytes) {
		b.credit.Store(0)
		return errs.New(codes.ResourceExhausted, "%d more bytes would go over the memory budget of %s, which is %d, with %d in use", bytes, b.owner, b.limit, b.limit-room)
	}
	allocate()
	b.credit.Store(min(room-int64(bytes), b.limit/measurements))
	return nil
}

func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
