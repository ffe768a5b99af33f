package actors

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

const (
	mostFailures  = 32
	mostLostTasks = 1024
)

// journal is a task's record of failures. It is no actor's, since it must outlast any of them.
//
// A failure goes into the journal of each task that learns its cause, but only into the
// log of the task where it began. A lost task can't log, so each that misses it does, once.
type journal struct {
	mu     sync.Mutex
	recent []status.Failure  // the latest first
	totals map[string]uint64 // by code
	lost   map[string]bool   // the tasks whose loss has been logged
}

func (t *Task) record(what, step string, cause *errs.Error) {
	e := status.ErrorOf(cause)
	e.Message, e.Task, e.Device, e.Node, e.Op = clipTo(longestMessage, e.Message), clip(e.Task), clip(e.Device), clip(e.Node), clip(e.Op)
	j := &t.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.totals == nil {
		j.totals = map[string]uint64{}
	}
	if cause.Code > codes.Unauthenticated { // Another task may send any number.
		e.Code = errs.CodeName(codes.Unknown)
	}
	j.totals[e.Code]++
	j.recent = slices.Insert(j.recent[:min(len(j.recent), mostFailures-1)], 0, status.Failure{Time: t.scheduler.Now(), What: what, Step: step, Cause: e})
}

// noteLost reports whether this is news.
func (j *journal) noteLost(task string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if task = clip(task); j.lost[task] {
		return false
	}
	if j.lost == nil || len(j.lost) >= mostLostTasks {
		j.lost = map[string]bool{}
	}
	j.lost[task] = true
	return true
}

func (j *journal) noteMet(task string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.lost, clip(task))
}

// describe adds a failure's fields to a line of the log.
func describe(line *zerolog.Event, step string, cause *errs.Error) *zerolog.Event {
	for _, field := range [][2]string{{"step", step}, {"device", cause.Device}, {"node", cause.Node}, {"op", cause.Op}} {
		if field[1] != "" {
			line = line.Str(field[0], field[1])
		}
	}
	return line.Str("code", errs.CodeName(cause.Code)).Str(zerolog.ErrorFieldName, cause.Message)
}

// report tells of a failure that began on this task, outside any step.
func (t *Task) report(level zerolog.Level, what string, cause *errs.Error, message string) {
	t.record(what, "", cause)
	describe(t.log.WithLevel(level), "", cause).Msg(message)
}

// report tells of the tree's failure.
func (s *stepActor) report() {
	t, cause := s.task, s.cause
	hasStopped := errors.Is(cause, errDeviceStopped)
	isUnavailable := cause.Code == codes.Unavailable && cause.Node == ""
	if errors.Is(cause, context.Canceled) || s.running == 0 && s.opening == 0 && (isUnavailable || hasStopped) {
		return // Nobody wanted the step, or there was none.
	}
	step := s.name(s.number)
	t.record("step", step, cause)
	switch {
	case (isUnavailable || cause.Code == codes.Unauthenticated) && cause.Task != t.hello.GetTask():
		t.logLost(step, cause)
	case !hasStopped && (s.heard == nil || !errors.Is(cause, s.heard)):
		describe(t.log.Warn(), step, cause).Msg("step failed")
	}
}

// report tells of the end of a link.
func (p *peerActor) report(cause *errs.Error) {
	switch t := p.task; {
	case cause.Code != codes.Unavailable:
		t.journal.noteLost(cause.Task)
		t.report(zerolog.WarnLevel, "link", cause, "link refused")
	case p.hello.GetAddress() == "": // A client has left, or whoever dialled will tell.
		t.log.Debug().Err(cause).Msg("link ended")
	case t.logLost("", cause):
		t.record("link", "", cause)
	}
}

// logLost reports whether the loss is news.
func (t *Task) logLost(step string, cause *errs.Error) bool {
	isNews := t.journal.noteLost(cause.Task)
	if isNews {
		describe(t.log.Warn(), step, cause).Str("peer", cause.Task).Msg("another task is unavailable")
	}
	return isNews
}

// reportKernel tells of an item's error if that is its own kernel's, and not one that it passes on.
func (it *item) reportKernel(err error) {
	t := it.owner.context.task
	if cause := t.at(err); it.place.ctx.Err() == nil && cause.Node != "" && cause.Device == it.place.Device {
		t.report(zerolog.WarnLevel, "op", cause, "op failed")
	}
}
