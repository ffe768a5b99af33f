package actors

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// stepID tells a client's steps apart. An eager op's is zero.
type stepID struct{ program, tree, step uint64 }

// joiner is the [op.Collectives] of one workplace.
type joiner struct {
	context *contextActor
	ctx     context.Context
	device  string
	step    func() stepID
}

// group is one member of one collective: an [op.Group]. It lends from a table of its
// own, and asks for loans from the others' tables, directly and not through the client.
type group struct {
	*joiner
	ctx         context.Context // ends if any member fails
	cancel      context.CancelCauseFunc
	coordinator *peer
	alarm       uint64
	buffers     *Buffers
	self        *wire.Member
	joined      *wire.Joined
	rank        int
	loans       []*party
}

func (j *joiner) Join(c op.Collective) (op.Group, error) {
	owner := j.context
	buffers, err := owner.task.openBuffers(owner.pid, owner.gone)
	if err != nil {
		return nil, err
	}
	g := &group{joiner: j, coordinator: owner.client.Load(), buffers: buffers, self: &wire.Member{Device: j.device, Ticket: buffers.ticket}}
	g.ctx, g.cancel = context.WithCancelCause(j.ctx)
	g.alarm = g.coordinator.questions.expect(func(_ *arrival, err error) { g.cancel(err) })
	step := j.step()
	answer, err := g.coordinator.inquire(g.ctx, &wire.Frame{Context: owner.id, Body: &wire.Frame_Join{Join: &wire.Join{
		GroupKey: int64(c.GroupKey), GroupSize: int64(c.GroupSize), InstanceKey: int64(c.InstanceKey), What: c.What,
		NeedsSource: c.NeedsSource, IsSource: c.IsSource, TimeoutNs: int64(c.Timeout), Member: g.self, Alarm: g.alarm,
		Program: step.program, Tree: step.tree, Step: step.step,
	}}})
	if err != nil {
		return nil, g.Leave(err)
	}
	g.joined = answer.GetJoined()
	g.rank = slices.IndexFunc(g.joined.GetMembers(), func(m *wire.Member) bool { return m.GetDevice() == j.device })
	if g.rank < 0 || len(g.joined.GetMembers()) != c.GroupSize {
		return nil, g.Leave(errMalformed)
	}
	return g, nil
}

func (g *group) Rank() int { return g.rank }

func (g *group) Source() int { return int(g.joined.GetSource()) }

func loanKey(to, tag int) string { return strconv.Itoa(to) + ":" + strconv.Itoa(tag) }

func (g *group) Lend(to, tag int, t *tensor.Tensor) {
	p := &party{key: loanKey(to, tag), loan: &Loan{Tensor: t.Keep(), Device: g.device}}
	p.outcome.then(p.loan.Tensor.Release)
	g.loans = append(g.loans, p)
	g.context.task.root.Send(g.buffers.pid, p)
}

func (g *group) Borrow(from, tag int, use func(*tensor.Tensor)) error {
	lender := g.joined.GetMembers()[from]
	link, err := g.context.linkTo(g.ctx, taskOf(lender.GetDevice()), lender.GetAddress())
	if err != nil {
		return g.explain(err)
	}
	borrow := &wire.Borrow{Ticket: lender.GetTicket(), Key: loanKey(g.rank, tag)}
	t, err := link.inquireTensor(g.ctx, &wire.Frame{Context: g.context.id, Body: &wire.Frame_Borrow{Borrow: borrow}})
	if errs.Code(err) == codes.Aborted && errs.From(err).Message == errBuffersClosed.Error() {
		// The lender has given up. Its cause is on its way, by its step's supervisor or by the alarm.
		_, err = await(g.ctx, g.context.task, new(promise[struct{}]), nil)
	}
	if err != nil {
		return g.explain(err)
	}
	defer t.Release()
	use(t)
	return nil
}

// lend answers a Borrow frame. The answer holds the tensor, so the loan can go back at once.
func (c *contextActor) lend(m *arrival, b *wire.Borrow) {
	buffers := c.buffers[b.GetTicket()]
	if buffers == nil {
		m.refuse(errBuffersClosed)
		return
	}
	p := &party{key: b.GetKey()}
	p.outcome.then(func() {
		if hook := p.outcome.value; hook == nil {
			m.refuse(p.outcome.err)
		} else {
			m.answer(new(wire.Frame), hook.Tensor.Keep())
			hook.Release()
		}
	})
	c.task.root.Send(buffers.pid, p)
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
		_, err = await(g.ctx, owner.task, &g.loans[i].outcome, g.buffers.gone)
	}
	leave := &wire.Leave{Member: g.self}
	if err != nil {
		err = g.explain(err)
		leave.Cause = wire.Failure(err)
	}
	g.coordinator.questions.forget(g.alarm)
	g.coordinator.send(network.Frame{Frame: &wire.Frame{Context: owner.id, Body: &wire.Frame_Leave{Leave: leave}}})
	owner.task.root.Send(owner.pid, closeBuffers{g.buffers})
	g.cancel(nil)
	return err
}
