package wait

import (
	"sync/atomic"
	"unsafe"
)

// InlineWorker lets a goroutine take on the work that its own message causes, so that small work never changes thread.
type InlineWorker[Work any] struct {
	offered unsafe.Pointer // nil, &available or a *Work
}

// During makes the caller available while it does something, and returns any work that it was offered.
func (w *InlineWorker[Work]) During(action func()) *Work {
	atomic.StorePointer(&w.offered, unsafe.Pointer(&available))
	action()
	if offered := atomic.SwapPointer(&w.offered, nil); offered != unsafe.Pointer(&available) {
		return (*Work)(offered)
	}
	return nil
}

// Offer reports whether the worker, which may be nil, will do the work.
func (w *InlineWorker[Work]) Offer(work *Work) bool {
	return w != nil && atomic.CompareAndSwapPointer(&w.offered, unsafe.Pointer(&available), unsafe.Pointer(work))
}

// available has an address that no work has.
var available byte
