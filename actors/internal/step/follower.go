package step

import (
	"slices"
	"time"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// leaderTask is the number of a follower's proxy for its leader.
const leaderTask = 0

// follower is the protocol of a tree that runs this task's part of another task's steps.
type follower struct {
	progress
	args int // how many feeds its partitions take
	now  func() time.Time
}

func newFollower(at address, args int, now func() time.Time) *follower {
	return &follower{progress{address: at, opening: 1}, args, now}
}

func (*follower) linked(int) {}

func (*follower) linkLost(int) {}

func (f *follower) localReady(ready *wire.Ready) {
	f.opening--
	f.send(send, leaderTask, &wire.Frame{Body: &wire.Frame_Ready{Ready: ready}})
}

func (f *follower) received(task int, frame network.Frame) {
	switch run := frame.GetRun(); {
	case task != leaderTask || f.cause != nil:
	case frame.GetAbort() != nil:
		f.do(action{kind: failProxy, cause: errAborted})
	case run == nil:
	case f.opening > 0 || f.running > 0 || run.GetCall() == 0 && len(frame.Values) != f.args:
		f.do(action{kind: failProxy, cause: errs.Invalid("the leader sent a step that doesn't fit the program")})
	default:
		f.number, f.call, f.feeds, f.running, f.startBy = frame.GetStep(), run.GetCall(), frame.Values, 1, time.Time{}
		f.isInitializer = run.GetInitializer()
		if within := time.Duration(run.GetStartWithinNs()); within > 0 {
			f.startBy = f.now().Add(within)
		}
		f.do(action{kind: start})
	}
}

func (f *follower) localDone(results []*tensor.Tensor, ranFor time.Duration, sentBytes int) {
	network.Frame{Values: f.feeds}.Release()
	f.feeds, f.running = nil, 0
	done := &wire.Done{SinceStartNs: int64(ranFor), SentBytes: int64(sentBytes)}
	f.send(send, leaderTask, &wire.Frame{Step: f.number, Body: &wire.Frame_Done{Done: done}}, slices.Clone(results)...)
}

func (f *follower) drained(error) {
	f.send(sendDirect, leaderTask, &wire.Frame{Body: &wire.Frame_Draining{Draining: &wire.Draining{}}})
}

func (f *follower) failed(cause *errs.Error) {
	f.cause = cause
	f.send(sendDirect, leaderTask, link.Failed(cause))
}

func (f *follower) childrenGone() { f.do(action{kind: stop}) }

func (f *follower) ended(awaited []string, ranFor time.Duration) {
	f.feeds = nil
	f.send(sendDirect, leaderTask, &wire.Frame{Body: &wire.Frame_Stopped{Stopped: &wire.Stopped{Awaited: awaited, SinceStartNs: int64(ranFor)}}})
}
