package actors

import (
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// follower is the role of a tree that runs this task's share of another task's steps.
type follower struct {
	link        *peer
	addresses   map[string]string
	coordinator *proxyActor
	feeds       network.Frame // of the running step
}

func newFollowingStep(p *programActor, open *arrival) *stepActor {
	return &stepActor{
		program: p, task: p.context.task, id: open.GetTree(), isInitializer: open.GetOpen().GetInitializer(),
		role: &follower{link: open.from, addresses: open.GetOpen().GetAddresses()},
	}
}

func (f *follower) spawnProxies(ctx actor.Context, s *stepActor) error {
	leader := taskOf(f.link.up.value.GetTask())
	f.coordinator = s.spawnProxy(ctx, &proxyActor{task: leader, link: f.link, isCoordinator: true})
	for _, name := range slices.Sorted(maps.Keys(f.addresses)) {
		if task := taskOf(name); task != leader {
			s.spawnProxy(ctx, &proxyActor{task: task, address: f.addresses[name]})
		}
	}
	return nil
}

func (f *follower) ready(ctx actor.Context, s *stepActor) {
	ctx.Send(f.coordinator.pid, s.frame(&wire.Frame{Body: &wire.Frame_Ready{Ready: s.readiness()}}))
}

func (f *follower) receive(ctx actor.Context, s *stepActor, message any) {
	if _, stopping := message.(*actor.Stopping); stopping && s.cause == nil {
		s.cause = s.task.closing()
	}
	if message == (drain{}) {
		f.link.send(s.frame(&wire.Frame{Body: &wire.Frame_Draining{Draining: &wire.Draining{}}}))
	}
	m, ok := message.(*arrival)
	switch {
	case !ok || m.from != f.link || s.cause != nil:
	case m.GetAbort() != nil:
		ctx.Send(f.coordinator.pid, failure{errAborted})
	case m.GetRun() != nil:
		feeds := 0
		for _, p := range s.partitions {
			feeds += p.Args
		}
		if s.opening > 0 || s.running > 0 || len(m.Values) != feeds && m.GetRun().GetCall() == 0 || len(s.partitions) == 0 {
			ctx.Send(f.coordinator.pid, failure{errs.Invalid("the coordinator sent a step that doesn't fit the program")})
			return
		}
		s.number, s.call, f.feeds = m.GetStep(), m.GetRun().GetCall(), m.Frame
		var startBy time.Time
		if within := time.Duration(m.GetRun().GetStartWithinNs()); within > 0 {
			startBy = s.task.scheduler.Now().Add(within)
		}
		s.startPartitions(ctx, m.Values, &m.reader, startBy)
	}
}

func (f *follower) succeeded(ctx actor.Context, s *stepActor) {
	f.feeds.Release()
	f.feeds = network.Frame{}
	done := &wire.Done{SinceStartNs: int64(s.sinceStart())}
	ctx.Send(f.coordinator.pid, s.frame(&wire.Frame{Step: s.number, Body: &wire.Frame_Done{Done: done}}, s.takeResults(nil)...))
}

func (*follower) settled() bool { return true }

func (f *follower) ended(s *stepActor) {
	stopped := &wire.Stopped{Awaited: s.awaited}
	if s.running > 0 {
		stopped.SinceStartNs = int64(s.sinceStart())
	}
	f.feeds = network.Frame{}
	f.link.send(s.frame(&wire.Frame{Body: &wire.Frame_Stopped{Stopped: stopped}}))
}
