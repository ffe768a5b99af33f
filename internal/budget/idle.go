package budget

import (
	"runtime/debug"
	"sync"
	"time"
)

const (
	idleInterval = 2 * time.Second

	// A collection is worth its time after so many new bytes, if they are also this share of the heap.
	minReclaimed   = 64 << 20
	reclaimedShare = 4
)

// reclaimer collects garbage once large allocations have stopped. Go collects an idle process only every
// two minutes, and until then a failed step's tensors, and any that no pool recycles, would stay resident.
type reclaimer struct {
	after func(time.Duration, func()) *time.Timer

	mu        sync.Mutex
	taken     int64 // since it last collected
	isWaiting bool
	ballast   ballast // held only while it waits
}

// idle serves every budget, since they share the heap.
var idle = reclaimer{after: time.AfterFunc}

// note counts bytes that a budget with this limit has allowed.
func (r *reclaimer) note(bytes, limit int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken += bytes; r.taken < minReclaimed {
		return
	}
	if limit >= minBallastLimit {
		r.ballast.adjust(liveBytes())
	}
	if !r.isWaiting {
		r.wait()
	}
}

// wait is called with the lock held.
func (r *reclaimer) wait() {
	before := r.taken
	r.isWaiting = true
	r.after(idleInterval, func() {
		if r.shouldCollect(before) {
			debug.FreeOSMemory()
		}
	})
}

func (r *reclaimer) shouldCollect(takenBefore int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken != takenBefore {
		r.wait()
		return false
	}
	r.isWaiting = false
	r.ballast.drop()
	if used, _ := measure(); r.taken < used/reclaimedShare {
		return false
	}
	r.taken = 0
	return true
}
