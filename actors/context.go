package actors

import (
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Messages to a context.
type (
	// register hands over a program of the client in this process.
	register struct {
		program    *programActor
		registered *promise[*actor.PID]
	}
	leaseEnded struct{ of *peer }
)

// contextActor owns one client's programs on this task, and its variables here end
// with it. On the client's own task it lives until it is closed. On any other, the
// first Open frame makes it, and it outlives the client's link by a lease.
type contextActor struct {
	task        *Task
	id          uint64
	incarnation uint64
	programs    map[uint64]*actor.PID
	gone        chan struct{}

	// On the client's own task.
	guests guests

	// On any other.
	client      *peer
	cancelLease func()
}

func newContext(t *Task, id uint64) *contextActor {
	return &contextActor{
		task: t, id: id, incarnation: t.scheduler.Random(), programs: map[uint64]*actor.PID{},
		gone: make(chan struct{}), cancelLease: func() {},
	}
}

func (c *contextActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *arrival:
		c.route(ctx, m)
	case register:
		c.programs[m.program.id] = spawn(ctx, "program", m.program)
		m.registered.settle(c.programs[m.program.id], nil)
	case programStopped:
		delete(c.programs, m.id)
	case *actor.Terminated:
		if client := c.client; client != nil && m.Who.Equal(client.pid) {
			self := ctx.Self()
			c.cancelLease = c.task.scheduler.After(c.task.timeouts.Lease, func() { c.task.root.Send(self, leaseEnded{client}) })
		}
	case leaseEnded:
		if m.of == c.client {
			ctx.Stop(ctx.Self())
		}
	case *actor.Stopped:
		c.cancelLease()
		if c.client != nil {
			ctx.Unwatch(c.client.pid)
		}
		c.guests.drop(c.id, 0)
		ctx.Send(c.task.pid, forget{c.id, ctx.Self()})
		close(c.gone)
	}
}

func (c *contextActor) route(ctx actor.Context, m *arrival) {
	id := m.GetProgram()
	if m.GetOpen() != nil {
		c.attach(ctx, m.from)
		if c.programs[id] == nil {
			c.programs[id] = spawn(ctx, "program", newProgram(c, id, nil))
		}
	}
	switch pid := c.programs[id]; {
	case m.GetDrop() != nil && id == 0:
		ctx.Stop(ctx.Self())
	case pid == nil:
		m.Release()
	case m.GetDrop() != nil:
		ctx.Stop(pid)
	default:
		ctx.Send(pid, m)
	}
}

// attach renews the lease, which lasts as long as the client's newest link.
func (c *contextActor) attach(ctx actor.Context, client *peer) {
	if c.client != client {
		c.cancelLease()
		c.client = client
		ctx.Watch(client.pid)
	}
}

// guests records the other tasks on which a client has a context. Its steps share it.
type guests struct {
	mu    sync.Mutex
	tasks []guest
}

type guest struct {
	task        device.Name
	link        *peer
	incarnation uint64 // zero until it has said
}

func (g *guests) find(task device.Name) *guest {
	i := slices.IndexFunc(g.tasks, func(other guest) bool { return other.task == task })
	if i < 0 {
		i, g.tasks = len(g.tasks), append(g.tasks, guest{task: task})
	}
	return &g.tasks[i]
}

func (g *guests) visit(task device.Name, link *peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.find(task).link = link
}

// confirm returns an error, once, if the client's context on a task is not the one that it was.
func (g *guests) confirm(task device.Name, incarnation uint64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	known := g.find(task)
	before := known.incarnation
	if known.incarnation = incarnation; before == 0 || before == incarnation {
		return nil
	}
	return &errs.Error{
		Code: codes.Aborted, Task: task.String(),
		Message: "task " + task.String() + " restarted, or gave up on this client, and has lost its variables; later steps will run",
	}
}

// drop tells each task to forget a program or, for 0, the whole context.
func (g *guests) drop(context, program uint64) {
	g.mu.Lock()
	tasks := slices.Clone(g.tasks)
	g.mu.Unlock()
	for _, task := range tasks {
		task.link.send(network.Frame{Frame: &wire.Frame{Context: context, Program: program, Body: &wire.Frame_Drop{Drop: &wire.Drop{}}}})
	}
}
