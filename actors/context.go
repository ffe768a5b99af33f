package actors

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/collective"
	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/wire"
)

// contextActor owns all that one client has on this task, and its variables here end
// with it. On the client's own task it lives until it is closed. On any other, the
// client's first frame makes it, and it outlives the client's links by a lease.
type contextActor struct {
	*resources.Scope
	links    *link.Table
	client   atomic.Pointer[link.Peer] // the newest link to the client's task
	lease    lease.Lease
	programs *step.Table
	streams  *stream.Set
	resolver *collective.Resolver
	buffers  map[uint64]*Buffers // of its collectives' members, by ticket
}

// newContext returns a context that is yet to be spawned. Addresses gives the cluster, if this is the client's own task.
func (t *Task) newContext(id uint64, addresses func() map[device.Name]string) *contextActor {
	shared := &taskenv.Context{Env: &t.env, Owner: taskenv.Owner{Gone: make(chan struct{})}, ID: id, Incarnation: t.env.Scheduler.Random(), Addresses: addresses}
	c := &contextActor{
		Scope: &resources.Scope{Context: shared}, links: t.links, lease: lease.Lease{Context: shared},
		resolver: collective.NewResolver(shared), buffers: map[uint64]*Buffers{},
	}
	c.Collectives = func(ctx context.Context, device string, step func() resources.StepID) op.Collectives {
		return &joiner{c, ctx, device, step}
	}
	c.programs = step.NewTable(&step.Context{Scope: c.Scope, Links: t.links, Leases: lease.NewTasks(shared, t.links), Explain: c.resolver.Explain})
	if c.streams = stream.NewSet(c.programs, c.linkTo); c.IsClient() {
		c.client.Store(t.links.Self)
	}
	return c
}

func (c *contextActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *stream.Item, stream.Cancel, stream.LinkLost:
		c.streams.Receive(ctx, m)
	case *link.Inbound:
		c.route(ctx, m)
	case *actor.Started:
		c.PID = ctx.Self()
	case *actor.Stopped:
		c.lease.Close()
		if c.resolver.Close(); c.IsClient() {
			c.programs.Leases.Close()
		}
		close(c.Gone)
		ctx.Send(c.Task.PID, contextStopped{c})
	default:
		c.programs.Receive(ctx, m)
	}
}

// isFromClient reports whether a frame makes its context, and renews its lease.
func isFromClient(m *link.Inbound) bool {
	return m.GetAttach() != nil || m.GetOpen() != nil && !m.GetOpen().GetDelegated()
}

func (c *contextActor) route(ctx actor.Context, m *link.Inbound) {
	if isFromClient(m) && !c.IsClient() {
		c.NoteOrigin(cmp.Or(m.GetOpen().GetOrigin(), m.GetAttach().GetOrigin()))
		c.renewLease(m.From)
	}
	switch {
	case m.Refused != nil && (m.GetOperation() != nil || m.GetDelegate() != nil):
		m.Refuse(c.At(m.Refused))
	case c.streams.Route(ctx, m):
	case m.GetAttach() != nil:
		m.Answer(&wire.Frame{Body: &wire.Frame_Ready{Ready: c.Ready()}})
	case m.GetJoin() != nil:
		c.resolver.Join(m)
	case m.GetLeave() != nil:
		c.resolver.Leave(m.GetLeave())
	case m.GetBorrow() != nil:
		c.lend(m)
	case m.GetTrace() != nil:
		c.programs.Recording.Answer(c.Env, m)
	case m.GetDrop() != nil && m.GetProgram() == 0:
		m.Answer(new(wire.Frame))
		ctx.Stop(c.PID)
	default:
		c.programs.Route(ctx, m)
	}
}

func (c *contextActor) renewLease(from *link.Peer) {
	c.client.Store(from)
	c.lease.Renew(from, func(ended func()) (stop func()) {
		watch := from.Requests.Expect(func(*link.Inbound, error) {
			c.Send(c.PID, stream.LinkLost{Link: from})
			ended()
		})
		return func() { from.Requests.Forget(watch) }
	})
}

// ChildFailed lets a handle's failure be that handle's error. Any other is the context's.
func (c *contextActor) ChildFailed(ctx actor.Context, child *actor.PID, cause error) {
	if !c.streams.Handles.ChildFailed(ctx, child, cause) {
		shell.Fail(ctx, cause)
	}
}

// linkTo returns the link to a task that holds some of the client's state. Workers call it.
func (c *contextActor) linkTo(ctx context.Context, to link.Target) (*link.Peer, error) {
	if client := c.client.Load(); to.Task != c.Name && client.Hello().GetTask() == to.Task.String() { // It may have no address.
		return client, nil
	}
	return c.links.Connect(ctx, to)
}

func (c *contextActor) Show(s *shell.Status) {
	if s.Name = taskenv.ShortID(c.ID); c.lease.IsRunning() {
		s.State = "on lease"
	}
}
