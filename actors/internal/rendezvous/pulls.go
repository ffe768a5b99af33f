package rendezvous

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/messages/errs"
)

var errStepOver = errs.New(codes.Aborted, "the step is over, and the tensor was never sent")

// Pulls holds the steps of TensorFlow's clients, in which a tensor waits on its sender's task until it is pulled.
// A pull names no context, and often comes before its step has begun, so the steps' actors are the task's children.
type Pulls struct {
	Env   *taskenv.Env
	steps map[int64]*pulledStep // only the task's actor touches it
}

type pulledStep struct {
	pid   *actor.PID
	owner *taskenv.Context // nil while it has had only pulls
	sent  int              // messages
}

// Send sends a message to a step's actor, and makes that if need be. The step ends with its owner, which may be nil.
func (p *Pulls) Send(id int64, owner *taskenv.Context, message any) {
	p.inTask(func(ctx actor.Context) {
		if returnable, ok := message.(shell.Returnable); ok && owner != nil && owner.IsGone() {
			returnable.Undelivered()
			return
		}
		if p.steps == nil {
			p.steps = map[int64]*pulledStep{}
		}
		if p.steps[id] == nil {
			p.steps[id] = &pulledStep{pid: p.Env.Spawn(ctx, "exchange", &exchangeActor{Pairs: Pairs{Env: p.Env}, id: id, pulls: p, calls: map[*actor.PID]*supervisedCall{}})}
		}
		step := p.steps[id]
		if step.sent++; owner != nil {
			step.owner = owner
		}
		ctx.Send(step.pid, message)
	})
}

func (p *Pulls) inTask(f shell.Do) { p.Env.Send(p.Env.Task.PID, f) }

// CleanUp drops what a step has left, and fails those who wait on it.
func (p *Pulls) CleanUp(id int64) {
	p.inTask(func(ctx actor.Context) { p.stop(ctx, id) })
}

// Forget cleans up a context's steps. Only the task's actor may call it.
func (p *Pulls) Forget(ctx actor.Context, owner *taskenv.Context) {
	for _, id := range slices.Sorted(maps.Keys(p.steps)) {
		if p.steps[id].owner == owner {
			p.stop(ctx, id)
		}
	}
}

// ChildFailed reports whether the task's child was a step's actor.
func (p *Pulls) ChildFailed(child *actor.PID) bool {
	before := len(p.steps)
	maps.DeleteFunc(p.steps, func(_ int64, step *pulledStep) bool { return step.pid.Equal(child) })
	return len(p.steps) < before
}

func (p *Pulls) stop(ctx actor.Context, id int64) {
	if step := p.steps[id]; step != nil {
		delete(p.steps, id)
		ctx.Stop(step.pid)
	}
}

// Supervise runs some parts of a step at once, each under a proxy. The first to fail is the
// cause: its supervisor ends the others' contexts, and fails the step's keys. It returns when all have.
func (p *Pulls) Supervise(ctx context.Context, id int64, owner *taskenv.Context, parts []func(context.Context) error) error {
	call := &supervisedCall{proxies: make([]partProxy, len(parts))}
	ended := new(wait.Promise[struct{}])
	call.stopped.Open = func() { ended.Finish(nil) }
	for i := range call.proxies {
		call.proxies[i].call = call
		call.proxies[i].ctx, call.proxies[i].cancel = context.WithCancel(ctx)
		defer call.proxies[i].cancel()
	}
	p.Send(id, owner, call)
	if _, err := call.adopted.Await(context.Background(), p.Env.Scheduler, p.Env.Task.Gone); err != nil {
		return err
	}
	run := func(i int) {
		defer call.stopped.Done()
		p.Env.Send(call.proxies[i].pid, partEnded{parts[i](call.proxies[i].ctx)})
	}
	for i := 1; i < len(parts); i++ {
		call.stopped.Add()
		p.Env.Scheduler.Go(func() { run(i) })
	}
	run(0)
	_, _ = ended.Await(context.Background(), p.Env.Scheduler, nil) // Each part ends with its context.
	call.failed.Finish(nil)
	return call.failed.Err
}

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
		return
	case *actor.Stopping:
		e.cause = cmp.Or(e.cause, errStepOver)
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
