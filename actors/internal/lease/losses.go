package lease

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Losses is what a client has been told of the state that it has lost. It is safe for concurrent use.
type Losses struct {
	count atomic.Uint64

	mu    sync.Mutex
	tasks map[device.Name]*history
}

type history struct {
	first, newest *wire.Origin
	losses        map[string]uint64 // by device, in the newest context
}

// Count returns how many losses there have been.
func (l *Losses) Count() uint64 { return l.count.Load() }

// Origin returns the client's first context on a task, or nil if that has not answered yet.
func (l *Losses) Origin(task device.Name) *wire.Origin {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.tasks[task]; known != nil {
		return known.first
	}
	return nil
}

// NewLoss returns an error, once, for each time that a task or a device has lost the client's state.
// So the caller must see that the error reaches the client, and is not hidden behind another.
func (l *Losses) NewLoss(task device.Name, ready *wire.Ready) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := &wire.Origin{ContextIncarnation: ready.GetContextIncarnation(), TaskIncarnation: ready.GetTaskIncarnation()}
	if l.tasks == nil {
		l.tasks = map[device.Name]*history{}
	}
	if l.tasks[task] == nil {
		l.tasks[task] = &history{found, found, map[string]uint64{}}
	}
	known := l.tasks[task]
	if before := known.newest; before.GetContextIncarnation() != found.GetContextIncarnation() {
		known.newest, known.losses = found, map[string]uint64{}
		l.count.Add(1)
		return resources.ContextLost(task, before.GetTaskIncarnation() != found.GetTaskIncarnation())
	}
	for _, name := range slices.Sorted(maps.Keys(ready.GetLosses())) {
		if losses := ready.GetLosses()[name]; losses > known.losses[name] {
			known.losses[name] = losses
			l.count.Add(1)
			cause := resources.OnDevice(name, resources.ErrDeviceRestarted)
			cause.Task, cause.Message = task.String(), cause.Message+", but new work will run"
			return cause
		}
	}
	return nil
}
