package actors

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// restarted is the error for what a client had on a task that no longer knows it.
func restarted(task device.Name) error {
	return &errs.Error{
		Code: codes.Aborted, Task: task.String(),
		Message: "task " + task.String() + " restarted, or gave up on this client: its variables and handles are lost, but new work will run",
	}
}

const deviceRestarted = "the device has restarted, and has lost its variables"

// ledger is what a client has been told of the state that it has lost. Its steps share it.
type ledger struct {
	mu    sync.Mutex
	tasks map[device.Name]*account
}

type account struct {
	incarnation uint64            // of the client's context there
	losses      map[string]uint64 // by device
}

// news returns an error, once, for each time that a task or a device has lost the client's state.
// So the caller must see that the error reaches the client, and is not hidden behind another.
func (l *ledger) news(task device.Name, ready *wire.Ready) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.tasks[task]
	if known == nil || known.incarnation != ready.GetContextIncarnation() {
		if l.tasks == nil {
			l.tasks = map[device.Name]*account{}
		}
		l.tasks[task] = &account{ready.GetContextIncarnation(), map[string]uint64{}}
		if known != nil {
			return restarted(task)
		}
		known = l.tasks[task]
	}
	for _, name := range slices.Sorted(maps.Keys(ready.GetLosses())) {
		if losses := ready.GetLosses()[name]; losses > known.losses[name] {
			known.losses[name] = losses
			return &errs.Error{Code: codes.Aborted, Task: task.String(), Device: name, Message: deviceRestarted + ", but new work will run"}
		}
	}
	return nil
}

// readiness says what state a tree has found, once its partitions have their leases.
func (s *stepActor) readiness() *wire.Ready {
	ready := &wire.Ready{ContextIncarnation: s.program.context.incarnation}
	for _, p := range s.partitions {
		if p.lease.losses > 0 {
			if ready.Losses == nil {
				ready.Losses = map[string]uint64{}
			}
			ready.Losses[p.plan.device] = p.lease.losses
		}
	}
	return ready
}

// explain gives the likely reason why a kernel found a resource to be missing.
func (l lease) explain(err error) error {
	if code := errs.Code(err); l.losses == 0 || code != codes.NotFound && code != codes.FailedPrecondition {
		return err
	}
	cause := errs.From(err)
	cause.Code, cause.Message = codes.Aborted, fmt.Sprintf("%s: %s", deviceRestarted, cause.Message)
	return cause
}
