package link

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// Waits between attempts to reach a task that doesn't answer yet.
const (
	firstRetry = 5 * time.Millisecond
	maxRetry   = 250 * time.Millisecond
)

// timer is one of a link's timers, and the message that it sends.
type timer int

const (
	connectTimer timer = iota
	redialTimer
	heartbeatTimer
)

// action is one thing that the protocol asks of its actor.
type action struct {
	kind  actionKind
	frame *wire.Frame   // to transmit
	timer timer         // to start
	after time.Duration // for that timer
	cause *errs.Error   // to fail with
}

type actionKind int

const (
	dial     actionKind = iota // close any connection, and start another
	transmit                   // send a frame of the protocol's own
	deliver                    // pass on the frame that has arrived
	announce                   // say that the link is up
	setTimer
	fail
)

// protocol is one end of a link: the greeting, the heartbeats and the order of frames.
// It does no I/O. Each event appends to actions, which its actor then performs.
type protocol struct {
	own              *wire.Hello
	address          string      // empty if the other side dialled
	expected         device.Name // who should answer there
	connect, silence time.Duration

	actions   []action
	lanes     lanes
	other     *wire.Hello // nil until the link is up
	attempt   int
	lastError error
}

func (p *protocol) do(a action) { p.actions = append(p.actions, a) }

func (p *protocol) isDialler() bool { return p.address != "" }

func (p *protocol) started() {
	if p.do(action{kind: setTimer, timer: connectTimer, after: p.connect}); p.isDialler() {
		p.dial()
	}
}

// dial greets first, and then says nothing until it has been answered. Were both
// sides to greet at once, a frame on the bulk lane could overtake a greeting.
func (p *protocol) dial() {
	p.lanes = lanes{}
	p.do(action{kind: dial})
	p.greet()
}

func (p *protocol) greet() {
	p.do(action{kind: transmit, frame: &wire.Frame{Body: &wire.Frame_Hello{Hello: p.own}}})
}

// fired takes a timer. BulkBytes has come on the bulk lane in all, if the link is metered.
func (p *protocol) fired(t timer, bulkBytes uint64, isMetered bool) {
	switch {
	case t == redialTimer:
		p.dial()
	case t == connectTimer && p.other == nil:
		p.fail(codes.Unavailable, "did not answer in %v: %v", p.connect, cmp.Or(p.lastError, errors.New("no reply")))
	case t == connectTimer:
	case p.lanes.tick():
		p.giveUp("has been silent for %v", p.silence)
	case isMetered && p.lanes.tickBulk(bulkBytes):
		p.giveUp("has been silent on its bulk connection for %v", p.silence*ticksOfStall/ticksOfSilence)
	default:
		for _, bulk := range []bool{false, true} {
			p.do(action{kind: transmit, frame: &wire.Frame{Bulk: bulk, Body: &wire.Frame_Heartbeat{Heartbeat: &wire.Heartbeat{}}}})
		}
		p.awaitHeartbeat()
	}
}

func (p *protocol) awaitHeartbeat() {
	p.do(action{kind: setTimer, timer: heartbeatTimer, after: p.silence / ticksOfSilence})
}

// disconnected takes the end of one attempt's connection.
func (p *protocol) disconnected(attempt int, err error) {
	switch {
	case attempt != p.attempt:
	case p.other != nil || !p.isDialler() || errors.Is(err, network.ErrSilent):
		p.fail(codes.Unavailable, "was lost: %v", err)
	case errs.Code(err) == codes.Unauthenticated: // Trying again wouldn't help.
		p.fail(codes.Unauthenticated, "can't be used: %v", err)
	default: // Tasks may start in any order.
		p.do(action{kind: setTimer, timer: redialTimer, after: min(firstRetry<<min(p.attempt, 16), maxRetry)})
		p.attempt, p.lastError = p.attempt+1, err
	}
}

func (p *protocol) received(frame *wire.Frame) {
	switch isNew, err := p.lanes.check(frame); {
	case err != nil:
		p.giveUp("was lost: %v", err)
	case !isNew || frame.GetHeartbeat() != nil:
	case p.other == nil:
		p.greeted(frame.GetHello())
	case frame.GetGoodbye() != nil:
		p.fail(codes.Unavailable, "ended the link: %s", frame.GetGoodbye().GetReason())
	default:
		p.do(action{kind: deliver})
	}
}

func (p *protocol) greeted(hello *wire.Hello) {
	if !p.isDialler() {
		p.greet()
	}
	switch {
	case hello.GetProtocol() != wire.Protocol:
		p.fail(codes.FailedPrecondition, "speaks version %d of Troupe's protocol, but this task speaks %d", hello.GetProtocol(), wire.Protocol)
	case p.isDialler() && hello.GetTask() != p.expected.String():
		p.fail(codes.FailedPrecondition, "says that it is %q: give every task the same cluster", hello.GetTask())
	default:
		p.other = hello
		p.awaitHeartbeat()
		p.do(action{kind: announce})
	}
}

// giveUp fails a link that may still work the other way. The other side would otherwise know only that it was closed.
func (p *protocol) giveUp(format string, args ...any) {
	p.sayGoodbye("from its side, " + taskenv.Describe(p.other) + " " + fmt.Sprintf(format, args...))
	p.fail(codes.Unavailable, format, args...)
}

func (p *protocol) sayGoodbye(reason string) {
	p.do(action{kind: transmit, frame: &wire.Frame{Body: &wire.Frame_Goodbye{Goodbye: &wire.Goodbye{Reason: []byte(reason)}}}})
}

func (p *protocol) fail(code codes.Code, format string, args ...any) {
	task, who := p.other.GetTask(), taskenv.Describe(p.other)
	if p.isDialler() {
		task, who = p.expected.String(), fmt.Sprintf("task %v at %s", p.expected, p.address)
	}
	p.do(action{kind: fail, cause: &errs.Error{Code: code, Task: task, Message: who + " " + fmt.Sprintf(format, args...)}})
}

const (
	// maxUrgent is the most bytes of tensors that a frame can have and still go ahead of bulk ones.
	maxUrgent = 64 << 10
	// ticksOfSilence is how many heartbeats must be missed. They are counted, not
	// timed, so that a pause of this process is not blamed on the other.
	ticksOfSilence = 5
	// ticksOfStall is the same for the bulk lane alone, which the encoding of a large frame can hold up.
	ticksOfStall = 5 * ticksOfSilence
)

// lanes numbers the frames of one link, and notices when some are lost or none comes.
type lanes struct {
	sent, received [2]uint64 // urgent, then bulk
	silentTicks    int
	bulkBytes      uint64
	stalledTicks   int
}

func laneOf(frame *wire.Frame) int {
	if frame.GetBulk() {
		return 1
	}
	return 0
}

// stamp gives a frame its lane and number.
func (l *lanes) stamp(frame network.Frame) network.Frame {
	frame.Bulk = frame.Bulk || IsLarge(frame.Values)
	l.sent[laneOf(frame.Frame)]++
	frame.Sequence = l.sent[laneOf(frame.Frame)]
	return frame
}

// IsLarge reports whether a frame with these tensors takes the bulk lane.
func IsLarge(values []*tensor.Tensor) bool {
	bytes := Bytes(values...)
	for _, value := range values {
		switch value.DType() {
		case tensor.Variant:
			return true // Only encoding it would tell.
		case tensor.String:
			for _, s := range tensor.MustData[string](value) {
				if bytes += len(s); bytes > maxUrgent {
					break
				}
			}
		}
	}
	return bytes > maxUrgent
}

// check reports whether a frame is new. It is an error if one before it never came.
func (l *lanes) check(frame *wire.Frame) (isNew bool, err error) {
	l.silentTicks = 0
	last := &l.received[laneOf(frame)]
	switch sequence := frame.GetSequence(); {
	case sequence <= *last:
		return false, nil
	case sequence > *last+1:
		return false, fmt.Errorf("frame %d came after frame %d", sequence, *last)
	}
	*last++
	return true, nil
}

// tick reports whether the link has been silent for too long.
func (l *lanes) tick() bool {
	l.silentTicks++
	return l.silentTicks > ticksOfSilence
}

// tickBulk reports whether no byte has come on the bulk lane, not even of a heartbeat, for too long.
func (l *lanes) tickBulk(bytes uint64) bool {
	if bytes != l.bulkBytes {
		l.bulkBytes, l.stalledTicks = bytes, 0
	}
	l.stalledTicks++
	return l.stalledTicks > ticksOfStall
}
