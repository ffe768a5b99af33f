package actors

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

const deviceRestarted = "the device has restarted, and has lost its variables"

// describeLoss says why a task no longer has a client's context.
func describeLoss(task device.Name, hasRestarted bool) string {
	if hasRestarted {
		return "task " + task.String() + " restarted"
	}
	return "this client's lease on task " + task.String() + " expired"
}

// contextLost is the error for what a client had in such a context.
func contextLost(task device.Name, hasRestarted bool) error {
	return lostState(task, describeLoss(task, hasRestarted))
}

// contextUnknown is contextLost as the task itself must put it, since it can't tell which happened.
func contextUnknown(task device.Name) error {
	return lostState(task, describeLoss(task, true)+", or this client's lease on it expired")
}

func lostState(task device.Name, why string) error {
	return &errs.Error{Code: codes.Aborted, Task: task.String(), Message: why + ": the client's variables and handles there are lost, but new work will run"}
}

// lossTracker is what a client has been told of the state that it has lost. Its steps share it.
type lossTracker struct {
	hasLost atomic.Bool

	mu    sync.Mutex
	tasks map[device.Name]*taskHistory
}

type taskHistory struct {
	origin *wire.Origin
	newest *wire.Origin
	losses map[string]uint64 // by device, in the newest context
}

// origin returns nil for a task that has not answered yet.
func (l *lossTracker) origin(task device.Name) *wire.Origin {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.tasks[task]; known != nil {
		return known.origin
	}
	return nil
}

// newLoss returns an error, once, for each time that a task or a device has lost the client's state.
// So the caller must see that the error reaches the client, and is not hidden behind another.
func (l *lossTracker) newLoss(task device.Name, ready *wire.Ready) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := &wire.Origin{ContextIncarnation: ready.GetContextIncarnation(), TaskIncarnation: ready.GetTaskIncarnation()}
	if l.tasks == nil {
		l.tasks = map[device.Name]*taskHistory{}
	}
	if l.tasks[task] == nil {
		l.tasks[task] = &taskHistory{found, found, map[string]uint64{}}
	}
	known := l.tasks[task]
	if before := known.newest; before.GetContextIncarnation() != found.GetContextIncarnation() {
		known.newest, known.losses = found, map[string]uint64{}
		l.hasLost.Store(true)
		return contextLost(task, before.GetTaskIncarnation() != found.GetTaskIncarnation())
	}
	for _, name := range slices.Sorted(maps.Keys(ready.GetLosses())) {
		if losses := ready.GetLosses()[name]; losses > known.losses[name] {
			known.losses[name] = losses
			l.hasLost.Store(true)
			return &errs.Error{Code: codes.Aborted, Task: task.String(), Device: name, Message: deviceRestarted + ", but new work will run"}
		}
	}
	return nil
}

// HasLostState reports whether a step has found that a task or a device lost some of the session's state.
func (s *Session) HasLostState() bool { return s.context.losses.hasLost.Load() }

// noteOrigin finds out from a client's frame whether the context takes the place of an earlier one.
func (c *contextActor) noteOrigin(origin *wire.Origin) {
	hasRestarted := origin.GetTaskIncarnation() != c.task.Incarnation()
	isLoss := hasRestarted || !c.isShared // Shared state outlives a lease.
	if origin != nil && origin.GetContextIncarnation() != c.incarnation && isLoss && c.loss.Load() == nil {
		c.loss.Store(&errs.Error{Code: codes.FailedPrecondition, Message: describeLoss(c.task.name, hasRestarted)})
	}
}

func (c *contextActor) readiness() *wire.Ready {
	return &wire.Ready{ContextIncarnation: c.incarnation, TaskIncarnation: c.task.Incarnation()}
}

// readiness says what state a tree has found, once its partitions have their resources.
func (s *stepActor) readiness() *wire.Ready {
	ready := s.program.context.readiness()
	for _, p := range s.partitions {
		if losses := p.workplace.grant.losses; losses > 0 {
			if ready.Losses == nil {
				ready.Losses = map[string]uint64{}
			}
			ready.Losses[p.plan.device] = losses
		}
	}
	return ready
}
