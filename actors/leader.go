package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// patienceAfterCancel is how long a call whose context has ended waits for other
// tasks to say that they have stopped. Other failures wait until they do, or are lost.
const patienceAfterCancel = 50 * time.Millisecond

// outline is a program as its client sees it.
type outline struct {
	local         *share // never nil, but may have no parts
	remote        []*share
	addresses     map[device.Name]string
	fetches       int
	function      string
	isInitializer bool
	exchanges     bool // its _Send and _Recv nodes use each call's [Exchange]
}

// Messages to a leading step.
type (
	// opened says that a proxy has asked another task for a twin of the tree.
	opened struct {
		proxy *proxyActor
		link  *peer
	}
	outOfPatience struct{}
)

// leader is the role of the tree that a caller uses. It runs a step on all the tasks, and answers.
type leader struct {
	*outline
	call    *call
	waiting bool // the call came before the tree was ready

	twins   []*twin
	runTime *runTime // of the newest step, on this task
	scratch []*tensor.Tensor
	gaveUp  bool
	retired error // why the tree must stop after the running step
	cancel  func()
}

// twin is the tree's counterpart on another task.
type twin struct {
	*share
	proxy   *proxyActor
	link    *peer // nil until it has been opened
	isReady bool
	stopped bool

	// Of the newest step.
	runTime *runTime
	started time.Time // when it first had a thread, by this task's clock; zero until it has said
	isDone  bool
}

func newLeadingStep(p *programActor, id uint64, c *call) *stepActor {
	return &stepActor{
		program: p, task: p.context.task, id: id, isInitializer: p.leads.isInitializer,
		role: &leader{outline: p.leads, call: c, cancel: func() {}},
	}
}

func (l *leader) spawnProxies(ctx actor.Context, s *stepActor) error {
	l.call.step, l.call.proxy = ctx.Self(), s.task.spawn(ctx, "proxy", callerProxy{})
	for _, share := range l.remote {
		open := &wire.Open{
			Addresses: map[string]string{}, Delegated: s.program.context.session == nil, Shared: s.program.context.isShared, Initializer: s.isInitializer,
		}
		for _, task := range share.sendsTo {
			open.Addresses[task.String()] = l.addresses[task]
		}
		proxy := s.spawnProxy(ctx, &proxyActor{task: share.task, address: l.addresses[share.task], open: open})
		l.twins = append(l.twins, &twin{share: share, proxy: proxy})
		s.opening++ // for its Ready frame
	}
	return nil
}

func (l *leader) ready(ctx actor.Context, s *stepActor) {
	if l.passOnNews(ctx, s, s.task.name, s.readiness()); l.waiting && s.cause == nil {
		l.begin(ctx, s)
	}
}

// passOnNews fails a new tree that finds the client's state to be lost. One that has failed already leaves that to the next.
func (l *leader) passOnNews(ctx actor.Context, s *stepActor, task device.Name, ready *wire.Ready) {
	if c := s.program.context; c.session != nil && s.cause == nil {
		if loss := c.losses.newLoss(task, ready); loss != nil {
			s.abort(ctx, loss)
		}
	}
}

func (l *leader) receive(ctx actor.Context, s *stepActor, message any) {
	switch m := message.(type) {
	case *call:
		if l.waiting = true; s.opening == 0 && s.cause == nil {
			l.begin(ctx, s)
		}
	case *arrival:
		if i := slices.IndexFunc(l.twins, func(t *twin) bool { return t.link == m.from }); i >= 0 {
			l.hear(ctx, s, l.twins[i], m)
		}
	case opened:
		l.twins[slices.IndexFunc(l.twins, func(t *twin) bool { return t.proxy == m.proxy })].link = m.link
		ctx.Watch(m.link.pid)
	case *actor.Terminated:
		s.stopIfSettled(ctx)
	case drain:
		l.retire(ctx, s, s.task.closing())
	case callerGone:
		self := ctx.Self()
		l.cancel = s.task.scheduler.After(patienceAfterCancel, func() { s.task.root.Send(self, outOfPatience{}) })
	case outOfPatience:
		l.gaveUp = true
		s.stopIfSettled(ctx)
	case *actor.Stopping:
		if s.cause == nil {
			s.cause = s.task.at(errClosed)
		}
		l.cancel()
		for _, t := range l.twins {
			if t.link != nil {
				ctx.Unwatch(t.link.pid)
			}
		}
	}
}

func (l *leader) begin(ctx actor.Context, s *stepActor) {
	l.waiting, l.call.begun, l.runTime = false, true, l.local.runTimes.of(l.call.feeds)
	s.number++
	s.running, s.call = len(l.twins), l.call.number
	for _, t := range l.twins {
		feeds := l.appendFeeds(nil, t.share)
		for i, feed := range feeds {
			if err := s.task.pool.CheckCopy(feed); err != nil {
				s.abort(ctx, err)
				return
			}
			feeds[i] = feed.Keep() // A link may still be sending it after a failed call has returned.
		}
		t.runTime, t.started, t.isDone = t.runTimes.of(l.call.feeds), time.Time{}, false
		run := &wire.Run{Call: s.call}
		if !l.call.deadline.IsZero() {
			now := s.task.scheduler.Now()
			run.StartWithinNs = int64(max(t.runTime.startBy(now, l.call.deadline).Sub(now), 1))
		}
		ctx.Send(t.proxy.pid, s.frame(&wire.Frame{Step: s.number, Body: &wire.Frame_Run{Run: run}}, feeds...))
	}
	l.scratch = l.appendFeeds(l.scratch[:0], l.local)
	startBy := l.call.deadline
	if !startBy.IsZero() && l.runTime.isKnown() { // A small step never reads the clock.
		startBy = l.runTime.startBy(s.task.scheduler.Now(), startBy)
	}
	s.startPartitions(ctx, l.scratch, &l.call.lender, startBy)
}

func (t *twin) noteStart(s *stepActor, sinceStartNs int64) {
	if sinceStartNs > 0 {
		t.started = s.task.scheduler.Now().Add(-time.Duration(sinceStartNs))
	}
}

// observeRunTimes takes the step to need so many times as long as it has run on each task.
func (l *leader) observeRunTimes(s *stepActor, times time.Duration) {
	if took := s.sinceStart(); took > 0 {
		l.runTime.observe(took * times)
	}
	for _, t := range l.twins {
		if !t.started.IsZero() {
			t.runTime.observe(s.task.scheduler.Now().Sub(t.started) * times)
		}
	}
}

func (l *leader) appendFeeds(feeds []*tensor.Tensor, of *share) []*tensor.Tensor {
	if l.call.number == 0 {
		for _, place := range of.feeds {
			feeds = append(feeds, l.call.feeds[place])
		}
	}
	return feeds
}

func (l *leader) putResults(results []*tensor.Tensor, of *share) {
	for i, result := range results {
		l.call.results[of.fetches[i]] = result
	}
}

func (l *leader) hear(ctx actor.Context, s *stepActor, t *twin, m *arrival) {
	switch body := m.GetBody().(type) {
	case *wire.Frame_Done:
		if m.GetStep() != s.number || s.running == 0 || s.call == 0 && len(m.Values) != len(t.fetches) {
			ctx.Send(t.proxy.pid, failure{errs.Invalid("task %v sent results that don't fit the step", t.task)})
			return
		}
		l.putResults(m.Values, t.share)
		t.isDone = true
		t.noteStart(s, body.Done.GetSinceStartNs())
		s.countDone(ctx)
	case *wire.Frame_Ready:
		t.isReady = true
		l.passOnNews(ctx, s, t.task, body.Ready)
		s.countReady(ctx)
	case *wire.Frame_Failed:
		cause := body.Failed.Err()
		s.heard = cmp.Or(s.heard, cause)
		ctx.Send(t.proxy.pid, failure{cause})
	case *wire.Frame_Draining:
		l.retire(ctx, s, closing(m.from.up.value))
	case *wire.Frame_Stopped:
		t.stopped, s.awaited = true, append(s.awaited, body.Stopped.GetAwaited()...)
		t.noteStart(s, body.Stopped.GetSinceStartNs())
		s.stopIfSettled(ctx)
	}
}

// retire stops the tree as soon as no step is running on it.
func (l *leader) retire(ctx actor.Context, s *stepActor, cause error) {
	if l.retired = cause; s.running == 0 {
		s.abort(ctx, cause)
	}
}

func (l *leader) succeeded(ctx actor.Context, s *stepActor) {
	l.observeRunTimes(s, 1)
	clear(l.scratch)
	l.scratch = s.takeResults(l.scratch[:0])
	l.putResults(l.scratch, l.local)
	clear(l.scratch)
	l.call.answered <- struct{}{}
	if l.retired != nil {
		s.abort(ctx, l.retired)
	}
}

func (l *leader) settled() bool {
	return l.gaveUp || !slices.ContainsFunc(l.twins, func(t *twin) bool { return t.link != nil && !t.stopped && !t.link.isLost() })
}

func (l *leader) ended(s *stepActor) {
	cause := errs.From(s.cause)
	if errors.Is(cause, context.DeadlineExceeded) {
		cause.Message += l.describeWait(s)
		if s.running > 0 {
			l.observeRunTimes(s, 2)
		}
	}
	l.scratch, l.call.cause = nil, cause
	close(l.call.gone)
}

// describeWait says what a step that has missed its deadline was waiting for: tensors and threads, and the tasks that named neither.
func (l *leader) describeWait(s *stepActor) string {
	const maxShown = 8
	awaited := s.awaited
	for _, t := range l.twins {
		switch {
		case !t.isReady:
			awaited = append(awaited, fmt.Sprintf("task %v at %s to set up the step", t.task, l.addresses[t.task]))
		case s.running > 0 && !t.isDone && (len(s.awaited) == 0 || !t.stopped):
			awaited = append(awaited, fmt.Sprintf("task %v at %s", t.task, l.addresses[t.task]))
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
