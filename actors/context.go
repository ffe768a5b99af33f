package actors

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

var errMalformed = errs.New(codes.Internal, "another task sent a malformed message")

// Messages to a context.
type (
	// adoptChild hands over an actor that was made outside the tree.
	adoptChild struct {
		name    string
		child   behaviour
		adopted func(*actor.PID)
	}
	leaseEnded struct{ of *peer }
)

// contextActor owns all that one client has on this task, and its variables here end
// with it. On the client's own task it lives until it is closed. On any other, the
// client's first frame makes it, and it outlives the client's link by a lease.
type contextActor struct {
	task        *Task
	id          uint64
	incarnation uint64
	pid         *actor.PID
	gone        chan struct{}
	lifetime    context.Context // ends as it stops
	end         context.CancelFunc
	session     *Session             // nil on any task but the client's
	client      atomic.Pointer[peer] // the newest link to the client's task
	links       []*peer              // those from the client that have not been seen to end
	cancelLease func()
	guests      guests
	losses      lossTracker                // the client's own
	loss        atomic.Pointer[errs.Error] // set if the client had an earlier context here
	components  components
	recorder    atomic.Pointer[recorder] // nil until a profiled program comes
	tenancy

	programs  map[uint64]*actor.PID
	opens     map[uint64]int      // the Open frames passed to each
	delegated map[uint64]*Program // those that it coordinates for the client
	handles   handleTable
	streams   map[string]*actor.PID
	kernels   kernelCache
	buffers   map[uint64]*Buffers // by ticket
	rounds    rounds
}

func newContext(t *Task, id uint64, session *Session) *contextActor {
	c := &contextActor{
		task: t, id: id, incarnation: t.scheduler.Random(), session: session, gone: make(chan struct{}), cancelLease: func() {},
		programs: map[uint64]*actor.PID{}, opens: map[uint64]int{}, delegated: map[uint64]*Program{},
		streams: map[string]*actor.PID{}, buffers: map[uint64]*Buffers{},
	}
	c.handles, c.rounds = handleTable{task: t, client: c.shortID(), live: map[handleID]*handleActor{}}, rounds{context: c, expected: map[int64][]string{}}
	c.lifetime, c.end = context.WithCancel(context.Background())
	if session != nil {
		c.client.Store(t.self)
	}
	return c
}

func (c *contextActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *item:
		ctx.Send(c.stream(ctx, m.stream), m)
	case *arrival:
		c.route(ctx, m)
	case cancelItem:
		c.cancel(ctx, m)
	case handleMessage:
		m.apply(ctx, &c.handles)
	case roundMessage:
		m.apply(&c.rounds)
	case openBuffers:
		m.buffers.pid = c.task.spawn(ctx, "buffers", &buffersActor{Buffers: m.buffers})
		c.buffers[m.buffers.ticket] = m.buffers
		m.opened.settle(struct{}{}, nil)
	case closeBuffers:
		delete(c.buffers, m.buffers.ticket)
		ctx.Send(m.buffers.pid, m)
	case adoptChild:
		c.adopt(ctx, m)
	case deserted:
		// An Open from a new link may be on its way to the program, which only this actor knows.
		if isSought := m.pid.Equal(c.programs[m.id]) && c.opens[m.id] > m.opens; !isSought {
			c.forgetProgram(m.id, m.pid)
			ctx.Stop(m.pid)
		}
	case programStopped:
		c.forgetProgram(m.id, m.pid)
	default:
		c.live(ctx, m)
	}
}

// live deals with the context's own start, lease and end.
func (c *contextActor) live(ctx actor.Context, message any) {
	client := c.client.Load()
	switch m := message.(type) {
	case *actor.Started:
		c.pid = ctx.Self()
	case *actor.Terminated:
		c.noticeLostLinks(ctx)
		if c.session != nil {
			c.renewLeases(m.Who)
		} else if m.Who.Equal(client.pid) {
			c.cancelLease = c.task.scheduler.After(c.task.timeouts.Lease, func() { c.task.root.Send(c.pid, leaseEnded{client}) })
		}
	case visited:
		ctx.Watch(m.link.pid)
	case drain:
		for _, id := range slices.Sorted(maps.Keys(c.programs)) {
			ctx.Send(c.programs[id], m)
		}
	case leaseEnded:
		if m.of == client {
			ctx.Stop(c.pid)
		}
	case *actor.Stopped:
		c.cancelLease()
		c.rounds.close()
		c.end()
		if c.session != nil {
			for _, g := range c.guests.all() {
				ctx.Unwatch(g.link.pid)
			}
			c.guests.depart(c.task, c.id)
		} else if client != nil {
			ctx.Unwatch(client.pid)
		}
		ctx.Send(c.task.pid, forget{c.id, c.pid})
		close(c.gone)
	}
}

func (c *contextActor) adopt(ctx actor.Context, m adoptChild) {
	pid := c.task.spawn(ctx, m.name, m.child)
	if p, ok := m.child.(*programActor); ok {
		c.programs[p.id] = pid
	}
	m.adopted(pid)
}

// forgetProgram spares a newer program with the same id.
func (c *contextActor) forgetProgram(id uint64, pid *actor.PID) {
	if pid.Equal(c.programs[id]) {
		delete(c.programs, id)
		delete(c.opens, id)
		delete(c.delegated, id)
	}
}

// spawnChild is how those outside the tree add to it.
func (c *contextActor) spawnChild(name string, child behaviour, then func(*actor.PID)) error {
	adopted := new(promise[struct{}])
	c.task.root.Send(c.pid, adoptChild{name, child, func(pid *actor.PID) {
		then(pid)
		adopted.settle(struct{}{}, nil)
	}})
	_, err := await(context.Background(), c.task, adopted, c.gone) // It is prompt, and the child must not be orphaned.
	return err
}

func (c *contextActor) route(ctx actor.Context, m *arrival) {
	if m.isFromClient() && c.session == nil && c.client.Swap(m.from) != m.from {
		c.cancelLease()
		ctx.Watch(m.from.pid)
		c.links = append(c.links, m.from)
	}
	c.noteOrigin(cmp.Or(m.GetOpen().GetOrigin(), m.GetAttach().GetOrigin()))
	if m.Refused != nil && (m.GetOperation() != nil || m.GetDelegate() != nil) {
		m.refuse(c.task.at(m.Refused))
		return
	}
	switch body := m.GetBody().(type) {
	case *wire.Frame_Operation:
		c.accept(ctx, m, body.Operation)
	case *wire.Frame_Release:
		for _, h := range body.Release.GetHandles() {
			c.handles.delete(ctx, idOf(h))
			c.handles.newest = max(c.handles.newest, h.GetOp())
		}
		m.answer(new(wire.Frame))
	case *wire.Frame_Read:
		c.read(ctx, m, body.Read)
	case *wire.Frame_Cancel:
		c.cancel(ctx, cancelItem{body.Cancel.GetStream(), body.Cancel.GetId(), body.Cancel.GetCause().Err()})
	case *wire.Frame_Attach:
		m.answer(&wire.Frame{Body: &wire.Frame_Ready{Ready: c.readiness()}})
	case *wire.Frame_Delegate:
		c.acceptDelegation(m, body.Delegate)
	case *wire.Frame_Join:
		c.rounds.join(m, body.Join)
	case *wire.Frame_Leave:
		c.rounds.leave(body.Leave)
	case *wire.Frame_Borrow:
		c.lend(m, body.Borrow)
	case *wire.Frame_Trace:
		c.answerTrace(m, body.Trace)
	default:
		c.routeToProgram(ctx, m)
	}
}

func (c *contextActor) read(ctx actor.Context, m *arrival, read *wire.Read) {
	switch id := idOf(read.GetHandle()); {
	case read.GetContextIncarnation() != c.incarnation:
		m.refuse(contextUnknown(c.task.name))
	case c.session != nil && c.handles.live[id] == nil: // A client publishes a handle before it names it.
		m.refuse(errs.New(codes.NotFound, "%v has no handle (%d, %d)", c.task.name, id.op, id.output))
	case c.handles.isPast(id.op) && c.handles.live[id] == nil:
		m.refuse(errReleased)
	default:
		ctx.Send(c.handles.await(ctx, id).pid, m)
	}
}

func (c *contextActor) routeToProgram(ctx actor.Context, m *arrival) {
	id := m.GetProgram()
	if m.GetOpen() != nil {
		if c.opens[id]++; c.programs[id] == nil {
			c.programs[id] = c.task.spawn(ctx, "program", newProgram(c, id, nil))
		}
	}
	switch pid := c.programs[id]; {
	case m.GetDrop() != nil && id == 0:
		m.answer(new(wire.Frame))
		ctx.Stop(c.pid)
	case pid == nil:
		m.refuse(errAborted)
	case m.GetDrop() != nil:
		ctx.Stop(pid)
	default:
		ctx.Send(pid, m)
	}
}

// childFailed lets a handle's failure be that handle's error. Any other is the context's.
func (c *contextActor) childFailed(ctx actor.Context, child *actor.PID, cause error) {
	if !c.handles.replaceFailed(ctx, child, cause) {
		fail(ctx, cause)
	}
}

// linkTo returns the link to a task that holds some of the client's state. Workers call it.
func (c *contextActor) linkTo(ctx context.Context, task device.Name, address string) (*peer, error) {
	switch client := c.client.Load(); {
	case task == c.task.name:
		return c.task.self, nil
	case c.session == nil && client.up.value.GetTask() == task.String(): // It may have no address.
		return client, nil
	}
	return c.task.connect(ctx, task, address)
}
