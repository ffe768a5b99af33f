package step

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/wire"
)

// linkUp says that a proxy's link is up, or never will be.
type linkUp struct{}

// proxyActor stands for another task in a step's tree. It carries frames there, and fails when that task's tree
// or the link does. An idle tree fails too, so a tensor that was lost in flight is noticed even if its sender had finished.
type proxyActor struct {
	*tree
	number  int
	task    device.Name
	address string
	pid     *actor.PID
	link    *link.Peer // given, if the task is the leader's
	isUp    bool
}

func (p *proxyActor) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case network.Frame:
		if p.recorder != nil {
			p.recorder.Crossed(p.stepName(m.GetStep()), wire.Recording_Site_DEPARTURE, p.task.String(), m)
		}
		if err := link.CheckSendable(m.Values); err != nil {
			shell.Fail(ctx, err)
		} else {
			ctx.Send(p.link.PID, m)
		}
	case *actor.Started:
		self := ctx.Self()
		if p.link != nil {
			p.watch(ctx, p.link)
		} else if err := p.Links.Dial(link.Target{Task: p.task, Address: p.address}, func(l *link.Peer) { p.Send(self, l) }); err != nil {
			shell.Fail(ctx, err)
		}
	case *link.Peer:
		p.watch(ctx, m)
	case linkUp:
		if p.isUp = p.link.Up.Err == nil; p.isUp {
			ctx.Send(p.supervisor, proxyReady(p.number))
		} else {
			shell.Fail(ctx, p.link.Up.Err)
		}
	case *actor.Terminated:
		shell.Fail(ctx, p.link.Cause())
	case *actor.Stopping:
		if p.link != nil {
			ctx.Unwatch(p.link.PID)
		}
	}
}

func (p *proxyActor) watch(ctx actor.Context, l *link.Peer) {
	self := ctx.Self()
	p.link = l
	ctx.Watch(l.PID)
	l.Up.Then(func() { p.Send(self, linkUp{}) })
}

func (p *proxyActor) Label() string { return p.task.String() }

func (p *proxyActor) Show(s *shell.Status) {
	if !p.isUp {
		s.State = "connecting"
	}
}

// callerProxy stands for the caller in a leading tree. It is made to fail when the call's context ends.
type callerProxy struct{}

func (callerProxy) Receive(actor.Context, any) {}

func (callerProxy) Show(s *shell.Status) { s.Name = "caller" }
