// Package lease keeps a client's contexts alive. [Lease] is a task's side, and [Tasks] is the client's.
package lease

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

const (
	// renewalPause lies between the end of a link and a client's attempt to make another.
	renewalPause = 100 * time.Millisecond
	// closePatience is how long a closing client waits for other tasks to confirm. Their leases do the rest.
	closePatience = 100 * time.Millisecond
)

// Tasks records the other tasks on which a context has had something made. It is safe for concurrent use.
type Tasks struct {
	Losses Losses
	Closed wait.Promise[struct{}] // settled when the tasks have heard of [Tasks.Close]

	context  *taskenv.Context
	links    *link.Table
	lifetime context.Context
	end      context.CancelFunc

	mu    sync.Mutex
	tasks []Task
}

// Task is one of those tasks, and the newest link to it.
type Task struct {
	Name  device.Name
	Link  *link.Peer
	watch uint64 // a request that only the end of the link answers
}

// NewTasks returns an empty record. Only on the client's own task does it renew leases.
func NewTasks(c *taskenv.Context, links *link.Table) *Tasks {
	t := &Tasks{context: c, links: links}
	t.lifetime, t.end = context.WithCancel(context.Background())
	return t
}

// All returns the tasks.
func (t *Tasks) All() []Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.tasks)
}

// Add records the link by which the context is about to have something made on a task.
func (t *Tasks) Add(name device.Name, peer *link.Peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.tasks, func(task Task) bool { return task.Name == name })
	switch {
	case i < 0:
		i, t.tasks = len(t.tasks), append(t.tasks, Task{})
	case t.tasks[i].Link == peer:
		return
	default:
		t.tasks[i].Link.Requests.Forget(t.tasks[i].watch)
	}
	if t.tasks[i] = (Task{Name: name, Link: peer}); t.context.IsClient() && t.lifetime.Err() == nil {
		t.tasks[i].watch = peer.Requests.Expect(func(*link.Inbound, error) { t.context.Scheduler.Go(func() { t.renew(name, peer) }) })
	}
}

// Attach makes the client's context on a task, if need be, and has a link hold its lease.
func (t *Tasks) Attach(ctx context.Context, name device.Name, peer *link.Peer) (*wire.Ready, error) {
	return t.attach(ctx, name, peer, &wire.Attach{Origin: t.Losses.Origin(name)})
}

func (t *Tasks) attach(ctx context.Context, name device.Name, peer *link.Peer, attach *wire.Attach) (*wire.Ready, error) {
	t.Add(name, peer)
	answer, err := peer.RoundTrip(ctx, &wire.Frame{Context: t.context.ID, Body: &wire.Frame_Attach{Attach: attach}})
	if err != nil {
		return nil, err
	}
	return answer.GetReady(), nil
}

// renew keeps an idle client's state on a task. It tries for as long as the client lives
// and has no newer link, since a task that was paused starts to count only when it resumes.
func (t *Tasks) renew(name device.Name, lost *link.Peer) {
	for {
		sched.Sleep(t.lifetime, t.context.Scheduler, renewalPause)
		if t.lifetime.Err() != nil || !slices.ContainsFunc(t.All(), func(task Task) bool { return task.Link == lost }) {
			return
		}
		peer, err := t.links.Connect(t.lifetime, link.Target{Task: name, Address: t.context.Addresses()[name], IsRenewal: true})
		if err == nil {
			_, err = t.attach(t.lifetime, name, peer, &wire.Attach{Renew: true})
		}
		if errs.Code(err) != codes.Unavailable { // If the context is gone, the next step will say so.
			return
		}
	}
}

// DropFrame tells a task to forget a program or, for program 0, the whole context.
func DropFrame(context, program uint64) network.Frame {
	return network.Frame{Frame: &wire.Frame{Context: context, Program: program, Body: &wire.Frame_Drop{Drop: &wire.Drop{}}}}
}

// Close tells each task to forget the client's context. A link that ends before Closed is settled could lose the news.
func (t *Tasks) Close() {
	t.end()
	cancel := t.context.Scheduler.After(closePatience, func() { t.Closed.Finish(nil) })
	heard := &wait.Latch{Open: func() {
		cancel()
		t.Closed.Finish(nil)
	}}
	defer heard.Done()
	for _, task := range t.All() {
		heard.Add()
		task.Link.Requests.Forget(task.watch)
		task.Link.Ask(DropFrame(t.context.ID, 0), func(*link.Inbound, error) { heard.Done() })
	}
}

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
