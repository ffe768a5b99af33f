// Package link carries frames between tasks. Each link has a peer actor, whose protocol is a plain struct.
package link

import (
	"cmp"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Peer is how others refer to the actor of one link. It is safe for concurrent use.
type Peer struct {
	PID      *actor.PID  // nil for a task's link to itself
	Dialled  device.Name // who should answer, if this side dialled
	Up       wait.Promise[*wire.Hello]
	Requests Requests

	env       *taskenv.Env
	address   string
	isRenewal bool // it was dialled only to renew a lease
	started   wait.Promise[struct{}]
	cause     atomic.Pointer[errs.Error] // set before the actor stops
}

// Hello returns the other task's greeting, once the link is up.
func (p *Peer) Hello() *wire.Hello { return p.Up.Value }

// IsLost reports whether the link has ended.
func (p *Peer) IsLost() bool { return p.cause.Load() != nil }

// Cause returns why a lost link ended.
func (p *Peer) Cause() error { return p.cause.Load() }

func (p *Peer) setCause(cause error) { p.cause.CompareAndSwap(nil, errs.From(cause)) }

// Send sends a frame, once the link is up.
func (p *Peer) Send(frame network.Frame) {
	if p.PID == nil {
		p.pass(&Inbound{Frame: frame, From: p})
	} else {
		p.env.Send(p.PID, frame)
	}
}

// Break ends the link, and tells the other side why.
func (p *Peer) Break(cause error) { p.env.Send(p.PID, broken{cause}) }

// pass hands on a frame that has arrived: an answer to whoever asked, and any other to the task.
func (p *Peer) pass(m *Inbound) {
	if m.GetAnswers() != 0 {
		p.Requests.answer(m)
	} else {
		p.env.Send(p.env.Task.PID, m)
	}
}

// receiver is the [network.Receiver] of one attempt at the link.
type receiver struct {
	*Peer
	attempt int
}

// Received lends the link's goroutine to the step that the frame is for, so that a small step wakes no other.
func (r receiver) Received(frame network.Frame) {
	m := &Inbound{Frame: frame, From: r.Peer}
	if run := m.Reader.During(func() { r.tell(m) }); run != nil {
		run.WorkBriefly()
	}
}

func (r receiver) Lost(err error) { r.tell(disconnected{r.attempt, err}) }

func (r receiver) tell(message any) { r.started.Then(func() { r.env.Send(r.PID, message) }) }

// Messages to a peer, beside timers, frames to send and frames that have arrived.
type (
	disconnected struct {
		attempt int
		err     error
	}
	broken struct{ cause error }
)

// peerActor owns a link, and performs what its protocol asks. It dies when the link does, and every step that uses it fails.
type peerActor struct {
	*Peer
	protocol protocol
	network  network.Network
	link     network.Link
	cancel   [heartbeatTimer + 1]func() // by timer
}

func (p *peerActor) Receive(ctx actor.Context, message any) {
	var arrived *Inbound
	switch m := message.(type) {
	case network.Frame:
		p.link.Send(p.protocol.lanes.stamp(m))
	case *Inbound:
		arrived = m
		p.protocol.received(m.Frame.Frame)
	case timer:
		if metered, ok := p.link.(network.Metered); ok {
			p.protocol.fired(m, metered.BulkBytes(), true)
		} else {
			p.protocol.fired(m, 0, false)
		}
	case disconnected:
		p.protocol.disconnected(m.attempt, m.err)
	case broken:
		p.protocol.sayGoodbye(m.cause.Error())
		defer shell.Fail(ctx, m.cause)
	case *actor.Started:
		p.PID = ctx.Self()
		p.protocol.started()
		defer p.started.Finish(nil)
	case *actor.Stopping:
		p.stop()
	}
	p.perform(ctx, arrived)
}

// perform also releases the frame that has arrived, if there is one and it is not delivered.
func (p *peerActor) perform(ctx actor.Context, arrived *Inbound) {
	for _, a := range p.protocol.actions {
		switch a.kind {
		case deliver:
			p.pass(arrived)
			arrived = nil
		case transmit:
			p.link.Send(p.protocol.lanes.stamp(network.Frame{Frame: a.frame}))
		case setTimer:
			p.cancel[a.timer] = p.env.After(a.after, p.PID, a.timer)
		case dial:
			if p.link != nil {
				p.link.Close()
			}
			p.link = p.network.Dial(p.address, receiver{p.Peer, p.protocol.attempt})
		case announce:
			p.cancel[connectTimer]()
			p.env.Journal.SetLost(p.protocol.other.GetTask(), false)
			p.Up.Settle(p.protocol.other, nil)
		case fail:
			p.report(a.cause)
			p.setCause(a.cause)
			shell.Fail(ctx, a.cause)
		}
	}
	if p.protocol.actions = p.protocol.actions[:0]; arrived != nil {
		arrived.Release()
	}
}

func (p *peerActor) stop() {
	for _, cancel := range p.cancel {
		if cancel != nil {
			cancel()
		}
	}
	p.setCause(wait.ErrClosed)
	p.link.Close()
	p.Up.Finish(p.Cause())
	p.Requests.close(p.Cause())
}

func (p *peerActor) report(cause *errs.Error) {
	switch {
	case cause.Code != codes.Unavailable:
		p.env.Journal.SetLost(cause.Task, true)
		p.env.Report(zerolog.WarnLevel, "link", cause, "link refused")
	case p.protocol.other.GetAddress() == "": // A client has left, or whoever dialled will report it.
		p.env.Log.Debug().Err(cause).Msg("link ended")
	case p.env.LogLost("", cause):
		p.env.Record("link", "", cause)
	}
}

func (p *peerActor) Show(s *shell.Status) {
	other := p.protocol.other
	s.Peer = &status.Peer{Task: other.GetTask(), Address: cmp.Or(p.address, other.GetAddress()), State: "up", Dialled: p.protocol.isDialler()}
	if s.Peer.Dialled {
		s.Peer.Task = p.Dialled.String()
	}
	if other == nil {
		s.Peer.State = "connecting"
	}
	s.Name, s.State = s.Peer.Task, s.Peer.State
}
