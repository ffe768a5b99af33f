package actors

import (
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// maxContexts is how many a task keeps for other tasks' clients.
const maxContexts = 4096

// contextStopped is a context's last message to its task.
type contextStopped struct{ *contextActor }

// taskActor routes frames, and owns the peers, devices, contexts and exchanges. If it dies the task is over.
type taskActor struct{ *Task }

func (t taskActor) Label() string { return t.env.Name.String() }

func (t taskActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *link.Inbound:
		t.route(ctx, m)
	case contextStopped:
		if t.contexts[m.ID] == m.contextActor {
			delete(t.contexts, m.ID)
		}
		t.devices.Forget(m.ID)
		t.pulls.Forget(ctx, m.Context)
	case taskenv.Drain:
		for _, id := range slices.Sorted(maps.Keys(t.contexts)) {
			ctx.Send(t.contexts[id].PID, m)
		}
	case *actor.Stopping:
		t.links.Receive(m)
		for _, id := range slices.Sorted(maps.Keys(t.contexts)) { // Before the devices and links that they use.
			ctx.Stop(t.contexts[id].PID)
		}
	case *actor.Stopped:
		t.links.Receive(m)
		t.queries.end()
		close(t.env.Task.Gone)
		t.env.Running.Done()
	default:
		t.links.Receive(m)
		t.devices.Receive(ctx, m)
	}
}

func (t *Task) adopt(ctx actor.Context, c *contextActor) {
	t.contexts[c.ID] = c
	t.env.Spawn(ctx, "context", c)
}

func (t taskActor) route(ctx actor.Context, m *link.Inbound) {
	switch c := t.contexts[m.GetContext()]; {
	case m.GetEmpty() != nil:
		t.devices.Empty(m.GetEmpty().GetContainers())
		m.Release()
		m.Answer(new(wire.Frame))
	case m.GetQuery() != nil:
		t.queries.answer(&t.env, m)
	case c != nil:
		ctx.Send(c.PID, m)
	case !isFromClient(m) || m.GetAttach().GetRenew():
		m.Refuse(resources.ContextUnknown(t.env.Name))
	case len(t.contexts) >= maxContexts:
		m.Refuse(t.env.At(errs.New(codes.ResourceExhausted, "task %v serves %d models and runtimes already, which is its limit", t.env.Name, maxContexts)))
	default:
		c = t.newContext(m.GetContext(), nil)
		c.IsShared = m.GetOpen().GetShared()
		t.adopt(ctx, c)
		ctx.Send(c.PID, m)
	}
}

func (t taskActor) ChildFailed(ctx actor.Context, child *actor.PID, cause error) {
	defer ctx.Stop(child)
	hasContext := func(id uint64) bool { return t.contexts[id] != nil }
	if t.devices.ChildFailed(child, cause, hasContext) || t.links.ChildFailed(child, cause) || t.pulls.ChildFailed(child) {
		return
	}
	// A context failed, which is a bug. Frames may be lost with it, and only the end of a link tells of that.
	t.env.Log.Error().Err(cause).Msg("a client's context failed")
	t.links.BreakAll(cause)
	for _, c := range t.contexts {
		if c.PID.Equal(child) {
			c.lease.Ended.Finish(cause)
		}
	}
}
