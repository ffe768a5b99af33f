package step

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/sched"
)

// bySize has an entry for each size of a step's feeds, to within a factor of two.
type bySize[T any] [bits.UintSize + 1]T

func (b *bySize[T]) of(feeds []*tensor.Tensor) *T {
	elements := 0
	for _, feed := range feeds {
		elements += feed.Size()
	}
	return &b[bits.Len(uint(elements))]
}

const (
	// bulkBytes is what a step must send between tasks to need admission.
	bulkBytes = 64 << 10
	// windowBytes is what the admitted steps may send in all, though never fewer are admitted than keep the threads busy.
	windowBytes = 32 << 20

	firstWindow  = 8
	minWindow    = 2
	windowGrowth = 1.0 / 8 // for each success

	// minStall is the least time with no step ending after which waiting steps run anyway. The running ones may be waiting for them.
	minStall = time.Second
)

// admission bounds a program's steps that send much data between tasks. Threads can't: a cheap first task would run every
// step at once, and flood the link with tensors for steps that then miss their deadlines. Each such miss halves the window.
type admission struct {
	slots *parallel.Pool
	queue parallel.Queue
	steps bySize[stepHistory]
	ended atomic.Uint64

	mu     sync.Mutex
	window float64
}

type stepHistory struct {
	runTime parallel.Estimate
	isSmall atomic.Bool
}

func newAdmission() *admission {
	a := &admission{window: firstWindow}
	a.slots = parallel.NewFollowingPool(func() int {
		a.mu.Lock()
		defer a.mu.Unlock()
		return int(a.window)
	})
	return a
}

// admit waits in order for a slot, and returns the claim to release. It returns with none if ctx ends or the program stalls.
func (a *admission) admit(ctx context.Context, s sched.Scheduler, h *stepHistory) *parallel.Claim {
	claim := a.slots.NewClaim(&a.queue, s)
	startBy, hasDeadline := ctx.Deadline()
	if hasDeadline {
		startBy = h.runTime.StartBy(s.Now(), startBy)
	}
	if claim.Begin(startBy); claim.TryAcquire() {
		return claim
	}
	defer s.OnDone(ctx, claim.Cancel)()
	var isOver atomic.Bool
	defer isOver.Store(true)
	var watch func()
	watch = func() {
		before := a.ended.Load()
		s.After(max(minStall, 4*h.runTime.Get()), func() {
			if a.ended.Load() == before {
				claim.Cancel()
			} else if !isOver.Load() {
				watch()
			}
		})
	}
	watch()
	claim.Acquire()
	return claim
}

// observe takes the outcome of a step that has begun. Took is 0 if it was not admitted.
func (a *admission) observe(h *stepHistory, r *request, took time.Duration, err error) {
	if isSmall := r.sentBytes < bulkBytes; err == nil && isSmall != h.isSmall.Load() {
		h.isSmall.Store(isSmall)
	}
	if took == 0 {
		return
	}
	a.ended.Add(1)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil:
		h.runTime.Observe(took)
		a.window = min(a.window+windowGrowth, float64(max(2*r.threads, windowBytes/max(r.sentBytes, bulkBytes), minWindow)))
	case errors.Is(err, context.DeadlineExceeded):
		h.runTime.Observe(took)
		a.window = max(a.window/2, minWindow)
	}
}
