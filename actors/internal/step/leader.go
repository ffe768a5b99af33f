package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tensortroupe/troupe/actors/internal/lease"
	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// request is what a caller asks of a leader, and what it gets back.
type request struct {
	mode
	feeds, results []*tensor.Tensor
	deadline       time.Time // or zero

	hasBegun  bool
	cause     error
	sentBytes int // between tasks, outside loops
	threads   int // on all the tasks
}

// mode is what sets a request apart from a plain step.
type mode struct {
	number        uint64 // if it is an eager call, which has no feeds or results
	exchange      Exchange
	isInitializer bool
}

// leader is the protocol of the tree that a caller uses. It runs each step on all the tasks, and answers.
type leader struct {
	progress
	layout    *layout
	request   *request
	losses    *lease.Losses // nil unless this is the client's task
	isShared  bool
	now       func() time.Time
	followers []followerTree

	runTime  *parallel.Estimate // of the newest step, on this task
	started  time.Time          // when that first had a thread here, if it is known to have
	isCalled bool               // a request came before the tree was ready
	retired  error              // why the tree must stop after the running step
	isAlone  bool               // its children have stopped
	gaveUp   bool
}

// followerTree is what a leader knows of its counterpart on another task.
type followerTree struct {
	*taskParts
	isOpen, isReady, isStopped, isLost bool
	awaited                            []string // when it stopped

	// Of the newest step.
	runTime *parallel.Estimate
	started time.Time // when it first had a thread, by this task's clock; zero until it has said
	isDone  bool
}

func newLeader(at address, l *layout, r *request, now func() time.Time) *leader {
	followers := make([]followerTree, len(l.remote))
	for i, parts := range l.remote {
		followers[i].taskParts = parts
	}
	return &leader{progress: progress{address: at, opening: 1 + len(followers)}, layout: l, request: r, now: now, followers: followers}
}

func (l *leader) linked(task int) {
	f := &l.followers[task]
	open := &wire.Open{Addresses: map[string]string{}, Delegated: l.losses == nil, Shared: l.isShared}
	for _, to := range f.sendsTo {
		open.Addresses[to.String()] = l.layout.Addresses[to]
	}
	if f.isOpen = true; l.losses != nil {
		open.Origin = l.losses.Origin(f.task)
	}
	// From now on the leader waits for this task to stop, so the frame must not be dropped, or be overtaken by an abort.
	l.send(sendDirect, task, &wire.Frame{Body: &wire.Frame_Open{Open: open}})
}

func (l *leader) localReady(ready *wire.Ready) { l.countReady(l.layout.local.task, ready) }

// countReady fails a new tree that finds the client's state to be lost. One that has failed already leaves that to the next.
func (l *leader) countReady(task device.Name, ready *wire.Ready) {
	l.request.threads += int(ready.GetThreads())
	if l.opening--; l.losses != nil && l.cause == nil {
		if loss := l.losses.NewLoss(task, ready); loss != nil {
			l.abort(loss)
		}
	}
	if l.isCalled {
		l.called()
	}
}

// called says that the request has been filled in.
func (l *leader) called() {
	if l.isCalled = l.opening > 0; l.isCalled || l.cause != nil {
		return
	}
	r, local := l.request, l.layout.local
	l.number, l.call, l.running, r.hasBegun = l.number+1, r.number, len(l.followers), true
	l.isInitializer, r.sentBytes = r.isInitializer, 0
	for task := range l.followers {
		f, run := &l.followers[task], &wire.Run{Call: l.call, Initializer: l.isInitializer}
		if f.runTime, f.started, f.isDone = f.runTimes.of(r.feeds), (time.Time{}), false; !r.deadline.IsZero() {
			now := l.now()
			run.StartWithinNs = int64(max(f.runTime.StartBy(now, r.deadline).Sub(now), 1))
		}
		feeds := l.appendFeeds(nil, f.taskParts)
		r.sentBytes += link.Bytes(feeds...)
		l.send(send, task, &wire.Frame{Step: l.number, Body: &wire.Frame_Run{Run: run}}, feeds...)
	}
	if l.started = (time.Time{}); len(local.parts) == 0 {
		return
	}
	l.running, l.feeds, l.runTime, l.startBy = l.running+1, l.appendFeeds(l.feeds[:0], local), local.runTimes.of(r.feeds), r.deadline
	if !r.deadline.IsZero() && l.runTime.Get() > 0 { // A small step never reads the clock.
		l.startBy = l.runTime.StartBy(l.now(), r.deadline)
	}
	l.do(action{kind: start})
}

func (l *leader) appendFeeds(feeds []*tensor.Tensor, of *taskParts) []*tensor.Tensor {
	for i := 0; l.call == 0 && i < len(of.feeds); i++ {
		feeds = append(feeds, l.request.feeds[of.feeds[i]])
	}
	return feeds
}

func (l *leader) received(task int, frame network.Frame) {
	switch f := &l.followers[task]; body := frame.GetBody().(type) {
	case *wire.Frame_Done:
		if frame.GetStep() != l.number || f.isDone || l.running == 0 || l.call == 0 && len(frame.Values) != len(f.fetches) {
			l.do(action{kind: failProxy, task: task, cause: errs.Invalid("task %v sent results that don't fit the step", f.task)})
			return
		}
		f.isDone, f.started = true, l.ago(body.Done.GetSinceStartNs())
		l.request.sentBytes += int(body.Done.GetSentBytes()) + link.Bytes(frame.Values...)
		l.countDone(frame.Values, f.taskParts)
	case *wire.Frame_Ready:
		f.isReady = true
		l.countReady(f.task, body.Ready)
	case *wire.Frame_Failed:
		cause := body.Failed.Err()
		l.heard = cmp.Or(l.heard, cause)
		l.do(action{kind: failProxy, task: task, cause: cause})
	case *wire.Frame_Draining:
		l.drained(taskenv.Closing(&wire.Hello{Task: f.task.String(), Address: l.layout.Addresses[f.task]}))
	case *wire.Frame_Stopped:
		f.isStopped, f.awaited = true, body.Stopped.GetAwaited()
		if f.started.IsZero() {
			f.started = l.ago(body.Stopped.GetSinceStartNs())
		}
		l.stopIfSettled()
	}
}

// ago returns the zero time for 0.
func (l *leader) ago(nanoseconds int64) time.Time {
	if nanoseconds <= 0 {
		return time.Time{}
	}
	return l.now().Add(-time.Duration(nanoseconds))
}

func (l *leader) localDone(results []*tensor.Tensor, ranFor time.Duration, sentBytes int) {
	clear(l.feeds)
	l.request.sentBytes += sentBytes
	l.started = l.ago(int64(ranFor))
	l.countDone(results, l.layout.local)
}

func (l *leader) countDone(results []*tensor.Tensor, of *taskParts) {
	for i := 0; l.call == 0 && i < len(results); i++ {
		l.request.results[of.fetches[i]] = results[i]
	}
	if l.running--; l.running > 0 || l.cause != nil {
		return
	}
	l.observeRunTimes(1)
	if l.do(action{kind: answer}); l.retired != nil {
		l.abort(l.retired)
	}
}

// observeRunTimes takes a step to need so many times as long as the newest has run on each task.
func (l *leader) observeRunTimes(times time.Duration) {
	if !l.started.IsZero() {
		l.runTime.Observe(l.now().Sub(l.started) * times)
	}
	for _, f := range l.followers {
		if !f.started.IsZero() {
			f.runTime.Observe(l.now().Sub(f.started) * times)
		}
	}
}

// drained stops the tree as soon as no step is running on it.
func (l *leader) drained(cause error) {
	if l.retired = cause; l.running == 0 {
		l.abort(cause)
	}
}

func (l *leader) failed(cause *errs.Error) {
	l.cause = cause
	for task, f := range l.followers {
		if f.isOpen {
			l.send(sendDirect, task, &wire.Frame{Body: &wire.Frame_Abort{Abort: &wire.Abort{}}})
		}
	}
}

func (l *leader) linkLost(task int) {
	l.followers[task].isLost = true
	l.stopIfSettled()
}

func (l *leader) childrenGone() {
	l.isAlone = true
	l.stopIfSettled()
}

// giveUp says that the caller will wait no longer for the other tasks to stop.
func (l *leader) giveUp() {
	l.gaveUp = true
	l.stopIfSettled()
}

func (l *leader) stopIfSettled() {
	if l.isAlone && (l.gaveUp || !slices.ContainsFunc(l.followers, func(f followerTree) bool { return f.isOpen && !f.isStopped && !f.isLost })) {
		l.do(action{kind: stop})
	}
}

func (l *leader) ended(awaited []string, ranFor time.Duration) {
	cause := errs.From(l.cause)
	if errors.Is(cause, context.DeadlineExceeded) {
		if cause.Message += l.describeWait(awaited); l.running > 0 {
			l.started = l.ago(int64(ranFor))
			l.observeRunTimes(2)
		}
	}
	l.feeds, l.request.cause = nil, cause
	l.do(action{kind: finish})
}

// describeWait says what a step that has missed its deadline was waiting for: tensors and threads, and the tasks that named neither.
func (l *leader) describeWait(awaited []string) string {
	const maxShown = 8
	for _, f := range l.followers {
		awaited = append(awaited, f.awaited...)
	}
	isExplained := len(awaited) > 0
	for _, f := range l.followers {
		switch task := fmt.Sprintf("task %v at %s", f.task, l.layout.Addresses[f.task]); {
		case !f.isReady:
			awaited = append(awaited, task+" to set up the step")
		case l.running > 0 && !f.isDone && (!isExplained || !f.isStopped):
			awaited = append(awaited, task)
		}
	}
	if len(awaited) == 0 {
		return ""
	}
	slices.Sort(awaited)
	text := "; the step was waiting for " + strings.Join(awaited[:min(len(awaited), maxShown)], ", ")
	if more := len(awaited) - maxShown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
