package actors

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Waits between attempts to reach a task that doesn't answer yet.
const (
	firstRetry   = 5 * time.Millisecond
	longestRetry = 250 * time.Millisecond
)

// peer is how other actors refer to the actor of one link.
type peer struct {
	task     *Task
	address  string       // empty if the other side dialled
	expected device.Name  // who should answer there
	accepted network.Link // nil if this side dials
	pid      *actor.PID   // set before started is settled
	isIdle   bool         // it was dialled to renew a lease

	started   promise[struct{}]
	up        promise[*wire.Hello]
	cause     atomic.Pointer[errs.Error] // set before the actor stops
	questions questions
}

func newPeer(t *Task, address string, accepted network.Link) *peer {
	return &peer{task: t, address: address, accepted: accepted}
}

func (p *peer) setCause(cause error) { p.cause.CompareAndSwap(nil, errs.From(cause)) }

func (p *peer) isLost() bool { return p.cause.Load() != nil }

// send may be called from anywhere, once the link is up.
func (p *peer) send(frame network.Frame) {
	if p == p.task.self {
		p.pass(&arrival{Frame: frame, from: p})
	} else {
		p.task.root.Send(p.pid, frame)
	}
}

// pass hands on a frame that has arrived: an answer to whoever asked, and any other to the task.
func (p *peer) pass(m *arrival) {
	if m.GetAnswers() != 0 {
		p.questions.answer(m)
	} else {
		p.task.root.Send(p.task.pid, m)
	}
}

// linkEvents passes on what happens on one attempt at the link.
type linkEvents struct {
	*peer
	attempt int
}

func (p *peer) receiver(attempt int) network.Receiver { return linkEvents{p, attempt} }

// Received lends the link's goroutine to the step that the frame is for, so that a small one wakes no other.
func (e linkEvents) Received(frame network.Frame) {
	m := &arrival{Frame: frame, from: e.peer}
	if run := m.reader.during(func() { e.tell(m) }); run != nil {
		run.WorkBriefly()
	}
}

func (e linkEvents) Lost(err error) { e.tell(linkLost{e.attempt, err}) }

func (e linkEvents) tell(message any) {
	e.started.then(func() { e.task.root.Send(e.pid, message) })
}

// Messages to a peer, beside frames to send and arrivals.
type (
	linkLost struct {
		attempt int
		err     error
	}
	redial       struct{}
	tick         struct{}
	connectEnded struct{}
)

// peerActor owns a link. It dies when the link does, and every step that uses it fails.
type peerActor struct {
	*peer
	link      network.Link
	lanes     lanes
	hello     *wire.Hello // nil until the link is up
	attempt   int
	lastError error
	cancel    [2]func() // of the timers for connecting, and for the next tick or attempt
}

func (p *peerActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case network.Frame:
		p.link.Send(p.lanes.stamp(m))
	case *arrival:
		p.arrive(ctx, m)
	case *actor.Started:
		p.pid, p.link = ctx.Self(), p.accepted
		p.cancel[0] = p.after(p.connectTimeout(), connectEnded{})
		if p.accepted == nil {
			p.dial()
		}
		p.started.settle(struct{}{}, nil)
	case redial:
		p.dial()
	case linkLost:
		p.lost(ctx, m)
	case connectEnded:
		if p.hello == nil {
			p.fail(ctx, codes.Unavailable, "did not answer in %v: %v", p.connectTimeout(), cmp.Or(p.lastError, errors.New("no reply")))
		}
	case tick:
		p.tick(ctx)
	case failure:
		p.sayGoodbye(m.cause.Error())
		fail(ctx, m.cause)
	case *actor.Stopping:
		p.stop()
	}
}

// connectTimeout is short for a renewal, which tries again: a fresh connection gets through a healed network sooner than an old one.
func (p *peerActor) connectTimeout() time.Duration {
	if p.isIdle {
		return p.task.timeouts.Silence
	}
	return p.task.timeouts.Connect
}

func (p *peerActor) after(d time.Duration, message any) (cancel func()) {
	return p.task.scheduler.After(d, func() { p.task.root.Send(p.pid, message) })
}

func (p *peerActor) dial() {
	p.lanes, p.link = lanes{}, p.task.network.Dial(p.address, p.receiver(p.attempt))
	p.greet()
}

// greet is done first by the side that dialled, which then says nothing until it has been
// answered. Were both to greet at once, a frame on the bulk lane could overtake a greeting.
func (p *peerActor) greet() {
	p.link.Send(p.lanes.stamp(network.Frame{Frame: &wire.Frame{Body: &wire.Frame_Hello{Hello: p.task.hello}}}))
}

func (p *peerActor) lost(ctx actor.Context, m linkLost) {
	switch {
	case m.attempt != p.attempt:
	case p.hello != nil || p.accepted != nil || errors.Is(m.err, network.ErrSilent):
		p.fail(ctx, codes.Unavailable, "was lost: %v", m.err)
	case errs.Code(m.err) == codes.Unauthenticated: // Trying again wouldn't help.
		p.fail(ctx, codes.Unauthenticated, "can't be used: %v", m.err)
	default: // Tasks may start in any order.
		p.link.Close()
		p.cancel[1] = p.after(min(firstRetry<<min(p.attempt, 16), longestRetry), redial{})
		p.attempt, p.lastError = p.attempt+1, m.err
	}
}

func (p *peerActor) arrive(ctx actor.Context, m *arrival) {
	isNew, err := p.lanes.check(m.Frame)
	switch {
	case err != nil:
		p.giveUp(ctx, "was lost: %v", err)
	case !isNew || m.GetHeartbeat() != nil:
		m.Release()
	case p.hello == nil:
		p.meet(ctx, m.GetHello())
	case m.GetGoodbye() != nil:
		p.fail(ctx, codes.Unavailable, "ended the link: %s", m.GetGoodbye().GetReason())
	default:
		p.pass(m)
	}
}

func (p *peerActor) meet(ctx actor.Context, hello *wire.Hello) {
	if p.accepted != nil {
		p.greet()
	}
	switch {
	case hello.GetProtocol() != wire.Protocol:
		p.fail(ctx, codes.FailedPrecondition, "speaks version %d of Troupe's protocol, but this task speaks %d", hello.GetProtocol(), wire.Protocol)
	case p.accepted == nil && hello.GetTask() != p.expected.String():
		p.fail(ctx, codes.FailedPrecondition, "says that it is %q: give every task the same cluster", hello.GetTask())
	default:
		p.hello = hello
		p.task.journal.noteMet(hello.GetTask())
		p.cancel[0]()
		p.cancel[1] = p.after(p.task.timeouts.Silence/ticksOfSilence, tick{})
		p.up.settle(hello, nil)
	}
}

func (p *peerActor) tick(ctx actor.Context) {
	if p.lanes.tick() {
		p.giveUp(ctx, "has been silent for %v", p.task.timeouts.Silence)
		return
	}
	if p.lanes.tickBulk(p.link) {
		p.giveUp(ctx, "has been silent on its bulk connection for %v", p.task.timeouts.Silence*ticksOfStall/ticksOfSilence)
		return
	}
	for _, bulk := range []bool{false, true} {
		p.link.Send(p.lanes.stamp(network.Frame{Frame: &wire.Frame{Bulk: bulk, Body: &wire.Frame_Heartbeat{Heartbeat: &wire.Heartbeat{}}}}))
	}
	p.cancel[1] = p.after(p.task.timeouts.Silence/ticksOfSilence, tick{})
}

// giveUp fails a link that may still work the other way. The other side would otherwise know only that it was closed.
func (p *peerActor) giveUp(ctx actor.Context, format string, args ...any) {
	p.sayGoodbye("to it, " + nameOf(p.hello) + " " + fmt.Sprintf(format, args...))
	p.fail(ctx, codes.Unavailable, format, args...)
}

func (p *peerActor) sayGoodbye(reason string) {
	p.link.Send(p.lanes.stamp(network.Frame{Frame: &wire.Frame{Body: &wire.Frame_Goodbye{Goodbye: &wire.Goodbye{Reason: []byte(reason)}}}}))
}

func (p *peerActor) fail(ctx actor.Context, code codes.Code, format string, args ...any) {
	name, who := p.expected.String(), fmt.Sprintf("task %v at %s", p.expected, p.address)
	if p.accepted != nil {
		name, who = p.hello.GetTask(), nameOf(p.hello)
	}
	cause := &errs.Error{Code: code, Task: name, Message: who + " " + fmt.Sprintf(format, args...)}
	p.report(cause)
	p.setCause(cause)
	fail(ctx, cause)
}

// nameOf says who sent a greeting, which is nil if none has come.
func nameOf(hello *wire.Hello) string {
	switch {
	case hello == nil:
		return "a task that dialled"
	case hello.GetAddress() == "":
		return "task " + hello.GetTask()
	}
	return fmt.Sprintf("task %s at %s", hello.GetTask(), hello.GetAddress())
}

func (p *peerActor) stop() {
	for _, cancel := range p.cancel {
		if cancel != nil {
			cancel()
		}
	}
	p.setCause(errClosed)
	p.link.Close()
	p.up.settle(nil, p.cause.Load())
	p.questions.close(p.cause.Load())
}
