// Package budget keeps a process's heap under a limit, by refusing allocations.
//
// It measures the heap rather than counting tensors, so all that a node holds counts:
// variables, programs, queued frames, and what a failed step left to the collector.
package budget

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The heap is measured again after each share of the limit, and at least every maxCredit bytes.
const (
	creditShares = 32
	maxCredit    = 4 << 20
)

// Budget is a limit on the heap. It is safe for concurrent use.
type Budget struct {
	owner  string
	given  int64
	system func() int64

	credit  atomic.Int64      // what may be allocated before the next measurement
	pending atomic.Int64      // what has been allowed, and may not be on the heap yet
	mu      subnormal.RWMutex // read-locked while an allocation is pending
}

// New returns a budget of so many bytes, whose errors name its owner. For 0 it is what the system allows.
func New(owner string, limit int64) *Budget {
	b := &Budget{owner: owner, given: limit, system: sync.OnceValue(systemLimit)}
	if limit == 0 {
		b.credit.Store(maxCredit) // So a small model never asks the system.
	}
	return b
}

// Limit returns the budget in bytes.
func (b *Budget) Limit() int64 {
	if b.given != 0 {
		return b.given
	}
	return b.system()
}

// Allocate calls allocate if the heap has room for so many more bytes, and otherwise
// returns RESOURCE_EXHAUSTED. Allocate must not use the budget itself.
func (b *Budget) Allocate(bytes int, allocate func()) error {
	if b.credit.Add(-int64(bytes)) >= 0 {
		allocate()
		return nil
	}
	if b.allocateBesideOthers(int64(bytes), allocate) {
		return nil
	}
	return b.allocateAlone(int64(bytes), allocate)
}

// allocateBesideOthers is for when there is plenty of room. It reports whether there was.
func (b *Budget) allocateBesideOthers(bytes int64, allocate func()) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	pending := b.pending.Add(bytes)
	defer b.pending.Add(-bytes)
	used, free := measure()
	if used+pending > b.Limit() || used+free+pending > b.system() && free > maxCredit {
		return false
	}
	idle.note(bytes+b.renewCredit(used+pending), b.Limit())
	allocate()
	return true
}

func (b *Budget) allocateAlone(bytes int64, allocate func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.Limit()
	used, free := measure()
	// Garbage is no reason to refuse. Pooled memory is freed only by a second collection.
	for tries := 0; used+bytes > limit && bytes <= limit && tries < 2; tries++ {
		Collect()
		used, free = measure()
	}
	credit := b.renewCredit(used + bytes)
	if used+bytes > limit {
		return errs.New(codes.ResourceExhausted, "%d more bytes would go over the memory budget of %s, which is %d, with %d in use", bytes, b.owner, limit, used)
	}
	// The system counts Go's free pages too, and a large object may not fit in them.
	if used+free+bytes > b.system() && free > maxCredit {
		debug.FreeOSMemory()
	}
	idle.note(bytes+credit, limit)
	allocate()
	return nil
}

func (b *Budget) renewCredit(used int64) int64 {
	credit := max(min(b.Limit()-used, b.Limit()/creditShares, maxCredit), 0)
	b.credit.Store(credit)
	return credit
}

// measure returns the bytes of the heap's objects, and of the free pages that Go has not given back.
func measure() (used, free int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
}
