package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// linkUp says that a proxy's link is up, or never will be.
type linkUp struct{}

// proxyActor stands for another task in a step's tree. It carries frames there,
// fails when that task's tree or the link does, and passes on its own tree's failure
// when it is stopped. An idle tree fails too, so a tensor that was lost in flight
// is noticed even if its sender had finished.
type proxyActor struct {
	step          *stepActor
	pid           *actor.PID
	task          device.Name
	address       string
	link          *peer
	open          *wire.Open // set if this tree leads one there
	isCoordinator bool
	isUp          bool
}

func (p *proxyActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case network.Frame:
		if r := p.step.program.recorder; r != nil {
			r.crossed(p.step, wire.Recording_Site_DEPARTURE, p.task.String(), m)
		}
		ctx.Send(p.link.pid, m)
	case *actor.Started:
		p.connect(ctx)
	case *peer:
		p.watch(ctx, m)
	case linkUp:
		p.up(ctx)
	case *actor.Terminated:
		fail(ctx, p.link.cause.Load())
	case failure:
		fail(ctx, m.cause)
	case *actor.Stopping:
		p.stop(ctx)
	}
}

func (p *proxyActor) connect(ctx actor.Context) {
	task, self := p.step.task, ctx.Self()
	switch {
	case p.link != nil:
		p.watch(ctx, p.link)
	case p.address == "" || task.network == nil:
		fail(ctx, errs.Invalid("task %v is not in the cluster", p.task))
	default:
		ctx.Send(task.pid, dial{task: p.task, address: p.address, reply: func(link *peer) { task.root.Send(self, link) }})
	}
}

func (p *proxyActor) watch(ctx actor.Context, link *peer) {
	p.link = link
	ctx.Watch(link.pid)
	self := ctx.Self()
	link.up.then(func() { p.step.task.root.Send(self, linkUp{}) })
}

func (p *proxyActor) up(ctx actor.Context) {
	if err := p.link.up.err; err != nil {
		fail(ctx, err)
		return
	}
	p.isUp = true
	if p.open != nil {
		c := p.step.program.context
		c.visit(p.task, p.link)
		p.open.Origin = c.losses.origin(p.task)
		ctx.Send(ctx.Parent(), opened{p, p.link})
		ctx.Send(p.link.pid, p.step.frame(&wire.Frame{Body: &wire.Frame_Open{Open: p.open}}))
	}
	ctx.Send(ctx.Parent(), childReady{})
}

func (p *proxyActor) stop(ctx actor.Context) {
	if p.link == nil {
		return
	}
	ctx.Unwatch(p.link.pid)
	switch {
	case p.isCoordinator:
		ctx.Send(p.link.pid, p.step.frame(&wire.Frame{Body: &wire.Frame_Failed{Failed: wire.Failure(p.step.cause)}}))
	case p.open != nil && p.isUp:
		ctx.Send(p.link.pid, p.step.frame(&wire.Frame{Body: &wire.Frame_Abort{Abort: &wire.Abort{}}}))
	}
}

// callerGone says that a call's context has ended.
type callerGone struct{}

// callerProxy stands for the caller in a leading tree. It fails when the call's context ends.
type callerProxy struct{}

func (callerProxy) receive(ctx actor.Context, message any) {
	if m, ok := message.(failure); ok {
		fail(ctx, m.cause)
	}
}
