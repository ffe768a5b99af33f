package rendezvous

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/messages/errs"
)

// supervisedCall is the message that brings a step its parts.
type supervisedCall struct {
	proxies []partProxy
	adopted wait.Promise[struct{}]
	failed  wait.Promise[struct{}]
	stopped wait.Latch // its proxies and their workers
}

func (c *supervisedCall) Undelivered() { c.adopted.Finish(wait.ErrClosed) }

type partEnded struct{ err error }

// partProxy stands for a part of a step, which runs here or on another task. It fails when the part does, and cancels it when stopped.
type partProxy struct {
	call      *supervisedCall
	pid       *actor.PID
	ctx       context.Context
	cancel    context.CancelFunc
	succeeded bool
}

func (p *partProxy) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case partEnded:
		if p.succeeded = m.err == nil; p.succeeded {
			ctx.Stop(ctx.Self())
		} else {
			shell.Fail(ctx, m.err)
		}
	case *actor.Stopped:
		if p.cancel(); !p.succeeded {
			p.call.failed.Finish(errStepOver) // Unless its supervisor has given a cause.
		}
		p.call.stopped.Done()
	}
}

// exchangeActor supervises one step's keys and parts on this task. It lives while it
// has any or, once it has failed, until it is cleaned up: a later pull must get the cause.
type exchangeActor struct {
	Pairs
	id       int64
	pulls    *Pulls
	calls    map[*actor.PID]*supervisedCall // by proxy
	received int
}

func (e *exchangeActor) Label() string { return strconv.FormatInt(e.id, 10) }

func (e *exchangeActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *actor.Started:
		e.calls = map[*actor.PID]*supervisedCall{}
		return
	case *actor.Stopping:
		if e.cause == nil {
			e.cause = errStepOver
		}
	case *actor.Terminated:
		maps.DeleteFunc(e.calls, func(proxy *actor.PID, _ *supervisedCall) bool { return proxy.Equal(m.Who) })
	case *supervisedCall:
		e.received++
		for i := range m.proxies {
			m.stopped.Add()
			m.proxies[i].pid = e.Env.Spawn(ctx, "proxy", &m.proxies[i])
			e.calls[m.proxies[i].pid] = m
		}
		m.adopted.Finish(nil)
	case *Party, withdrawal:
		e.received++
	}
	e.Pairs.Receive(ctx, message)
	e.stopIfIdle(ctx)
}

func (e *exchangeActor) ChildFailed(ctx actor.Context, failed *actor.PID, cause error) {
	for _, call := range e.calls {
		call.failed.Finish(cause)
	}
	e.Abort(ctx, cause)
	// The keys that wait have been stopped. One that has both its parties hands over its tensor, and stops by itself.
	isKey := func(child *actor.PID) bool { return e.calls[child] == nil && !child.Equal(failed) }
	ctx.(actor.Supervisor).StopChildren(slices.DeleteFunc(slices.Clone(ctx.Children()), isKey)...)
}

// stopIfIdle asks the task, which alone knows whether another message is on its way.
func (e *exchangeActor) stopIfIdle(ctx actor.Context) {
	// A coordinator that cancels has a cause already, and may have cleaned up before this step was made.
	if len(ctx.Children()) > 0 || e.cause != nil && errs.Code(e.cause) != codes.Canceled {
		return
	}
	self, received := ctx.Self(), e.received
	e.pulls.inTask(func(ctx actor.Context) {
		if step := e.pulls.steps[e.id]; step != nil && step.pid.Equal(self) && step.sent == received {
			e.pulls.stop(ctx, e.id)
		}
	})
}
