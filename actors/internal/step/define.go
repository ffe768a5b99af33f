package step

import (
	"cmp"
	"context"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/messages/wire"
)

// route passes a frame to its tree. The rest are how a follower gets its partitions, and its trees.
func (p *programActor) route(ctx actor.Context, m *link.Inbound) {
	if m.GetOpen() != nil {
		p.opens++
	}
	switch s := p.trees[m.GetTree()]; {
	case s != nil:
		ctx.Send(s.supervisor, m)
	case p.layout != nil && m.GetDescribe() != nil:
		p.describe(m.From)
	case p.layout == nil && m.GetOpen() != nil:
		p.addRequester(ctx, m.From)
		p.follow(ctx, m)
	case p.layout == nil && m.GetDefine() != nil && !p.preparing:
		p.preparing = true
		p.define(ctx.Self(), m)
	case m.GetAbort() != nil:
		if i := slices.IndexFunc(p.waiting, func(open *link.Inbound) bool { return open.GetTree() == m.GetTree() }); i >= 0 {
			p.waiting[i].Refuse(errAborted)
			p.waiting = slices.Delete(p.waiting, i, i+1)
		}
	default: // Its tree has failed.
		m.Refuse(errAborted)
	}
}

func (p *programActor) follow(ctx actor.Context, open *link.Inbound) {
	switch {
	case len(p.trees)+len(p.waiting) >= maxTrees:
		open.Refuse(errTooManySteps)
	case p.defined:
		p.growFollower(ctx, open)
	default:
		if p.waiting = append(p.waiting, open); p.asked != open.From {
			p.asked = open.From
			open.From.Send(address{context: p.ID, program: p.id}.frame(&wire.Frame{Body: &wire.Frame_Describe{Describe: &wire.Describe{}}}))
		}
	}
}

func (p *programActor) describe(to *link.Peer) {
	i := slices.IndexFunc(p.layout.remote, func(t *taskParts) bool { return t.task == to.Dialled })
	if i < 0 {
		return
	}
	p.Scheduler.Go(func() {
		define, graphs, err := EncodeParts(p.layout.remote[i].parts, p.layout.function)
		if err != nil {
			to.Break(err)
			return
		}
		define.Profiled = p.recorder != nil
		to.Send(address{context: p.ID, program: p.id}.frame(&wire.Frame{Body: &wire.Frame_Define{Define: define}}, graphs...))
	})
}

func (p *programActor) define(self *actor.PID, m *link.Inbound) {
	if m.GetDefine().GetProfiled() {
		p.recorder = p.Recording.Get(p.Env)
	}
	p.Scheduler.Go(func() {
		var outcome prepared
		parts, err := decodeParts(m.GetDefine(), m.Values)
		if outcome.err = cmp.Or(m.Refused, err); outcome.err == nil {
			outcome.plans, outcome.err = prepare(context.Background(), p.Env, parts, m.GetDefine().GetFunction(), p.recorder)
		}
		if outcome.err != nil {
			p.Report(zerolog.WarnLevel, "program", p.At(outcome.err), "refused a program")
		}
		p.Send(self, outcome)
	})
}
