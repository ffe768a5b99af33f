package wait

import (
	"sync"
)

// InlineWorker lets a goroutine take on the work that its own message causes, so that small work never changes thread.
type InlineWorker[Work any] struct {
	mu        sync.Mutex
	available bool
	offered   *Work
}

// During makes the caller available while it does something, and returns any work that it was offered.
func (w *InlineWorker[Work]) During(action func()) *Work {
	w.swap(true)
	action()
	return w.swap(false)
}

func (w *InlineWorker[Work]) swap(available bool) *Work {
	w.mu.Lock()
	defer w.mu.Unlock()
	offered := w.offered
	w.available, w.offered = available, nil
	return offered
}

// Offer reports whether the worker, which may be nil, will do the work.
func (w *InlineWorker[Work]) Offer(work *Work) bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.available
	if taken {
		w.available, w.offered = false, work
	}
	return taken
}
