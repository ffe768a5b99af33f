package actors

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/wire"
)

// joiner is the [op.Collectives] of one device's kernels.
type joiner struct {
	context *contextActor
	ctx     context.Context
	device  string
	step    func() resources.StepID
}

// group is one member of one collective: an [op.Group]. It lends from a table of its
// own, and asks for loans from the others' tables, directly and not through the client.
type group struct {
	*joiner
	ctx         context.Context // ends if any member fails
	cancel      context.CancelCauseFunc
	coordinator *link.Peer
	alarm       uint64
	buffers     *Buffers
	self        *wire.Member
	joined      *wire.Joined
	rank        int
	loans       []*rendezvous.Party
}

func (j *joiner) Join(c op.Collective) (op.Group, error) {
	owner := j.context
	var buffers *Buffers
	err := owner.Call(&owner.Owner, func(ctx actor.Context) {
		buffers = spawnBuffers(ctx, owner.Env)
		owner.buffers[buffers.ticket] = buffers
	})
	if err != nil {
		return nil, err
	}
	g := &group{joiner: j, coordinator: owner.client.Load(), buffers: buffers, self: &wire.Member{Device: j.device, Ticket: buffers.ticket}}
	g.ctx, g.cancel = context.WithCancelCause(j.ctx)
	g.alarm = g.coordinator.Requests.Expect(func(_ *link.Inbound, err error) { g.cancel(err) })
	step := j.step()
	answer, err := g.coordinator.RoundTrip(g.ctx, &wire.Frame{Context: owner.ID, Body: &wire.Frame_Join{Join: &wire.Join{
		GroupKey: int64(c.GroupKey), GroupSize: int64(c.GroupSize), InstanceKey: int64(c.InstanceKey), What: c.What,
		NeedsSource: c.NeedsSource, IsSource: c.IsSource, TimeoutNs: int64(c.Timeout), Member: g.self, Alarm: g.alarm,
		Program: step.Program, Tree: step.Tree, Step: step.Step,
	}}})
	if err != nil {
		return nil, g.Leave(err)
	}
	g.joined = answer.GetJoined()
	g.rank = slices.IndexFunc(g.joined.GetMembers(), func(m *wire.Member) bool { return m.GetDevice() == j.device })
	if g.rank < 0 || len(g.joined.GetMembers()) != c.GroupSize {
		return nil, g.Leave(taskenv.ErrMalformed)
	}
	return g, nil
}

func (g *group) Rank() int { return g.rank }

func (g *group) Source() int { return int(g.joined.GetSource()) }

func loanKey(to, tag int) string { return strconv.Itoa(to) + ":" + strconv.Itoa(tag) }

func (g *group) Lend(to, tag int, t *tensor.Tensor) {
	kept := t.Keep()
	producer := &rendezvous.Party{Key: loanKey(to, tag), Offered: kept}
	producer.Then(kept.Release)
	g.loans = append(g.loans, producer)
	g.buffers.send(producer)
}

func (g *group) Borrow(from, tag int, use func(*tensor.Tensor)) error {
	lender := g.joined.GetMembers()[from]
	peer, err := g.context.linkTo(g.ctx, link.Target{Task: taskenv.TaskOf(lender.GetDevice()), Address: lender.GetAddress()})
	if err != nil {
		return g.explain(err)
	}
	borrow := &wire.Borrow{Ticket: lender.GetTicket(), Key: loanKey(g.rank, tag)}
	answer, err := peer.RoundTrip(g.ctx, &wire.Frame{Context: g.context.ID, Body: &wire.Frame_Borrow{Borrow: borrow}})
	if err == nil && len(answer.Values) == 0 { // The lender has given up. Its cause is on its way, by its step's supervisor or by the alarm.
		_, err = g.context.Scheduler.Wait(g.ctx, nil, nil)
	}
	if err != nil {
		return g.explain(err)
	}
	defer answer.Release()
	use(answer.Values[0])
	return nil
}

// lend answers a Borrow frame, with no tensor if the lender has left. The answer has a reference of its own, so the loan can go back at once.
func (c *contextActor) lend(m *link.Inbound) {
	consumer := &rendezvous.Party{Key: m.GetBorrow().GetKey()}
	consumer.Then(func() {
		switch _, hasLeft := errors.AsType[*rendezvous.ClosedError](consumer.Err); {
		case hasLeft:
			m.Answer(new(wire.Frame))
		case consumer.Err != nil:
			m.Refuse(consumer.Err)
		default:
			m.Answer(new(wire.Frame), consumer.Value.Offered.(*tensor.Tensor).Keep())
			consumer.Value.Finish(nil)
		}
	})
	if buffers := c.buffers[m.GetBorrow().GetTicket()]; buffers != nil {
		buffers.send(consumer)
	} else {
		consumer.Undelivered()
	}
}

// explain replaces the error of an interrupted wait by why it was interrupted.
func (g *group) explain(err error) error {
	if g.ctx.Err() != nil && errors.Is(err, g.ctx.Err()) {
		return context.Cause(g.ctx)
	}
	return err
}

func (g *group) Leave(err error) error {
	owner := g.context
	for i := 0; err == nil && i < len(g.loans); i++ {
		_, err = g.loans[i].Await(g.ctx, owner.Scheduler, g.buffers.owner.Gone)
	}
	leave := &wire.Leave{Member: g.self}
	if err != nil {
		err = g.explain(err)
		leave.Cause = wire.Failure(err)
	}
	g.coordinator.Requests.Forget(g.alarm)
	g.coordinator.Send(network.Frame{Frame: &wire.Frame{Context: owner.ID, Body: &wire.Frame_Leave{Leave: leave}}})
	owner.Do(func(actor.Context) {
		delete(owner.buffers, g.buffers.ticket)
		g.buffers.Close()
	})
	g.cancel(nil)
	return err
}
