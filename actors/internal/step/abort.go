package step

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/link"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/resources"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
)

// ChildFailed is the one way in which a step is aborted, but for the supervisor's own findings.
func (s *supervisor) ChildFailed(ctx actor.Context, _ *actor.PID, cause error) {
	s.abort(ctx, cause)
	s.perform(ctx)
}

func (s *supervisor) receiveWhileFailing(ctx actor.Context, message any) {
	switch m := message.(type) {
	case rendezvous.Awaited:
		s.awaited = append(s.awaited, string(m))
	case *actor.Terminated:
		if task := slices.IndexFunc(s.links, func(l *link.Peer) bool { return l != nil && l.PID.Equal(m.Who) }); task >= 0 {
			s.protocol.linkLost(task)
		}
		s.noticeChildrenGone(ctx)
	case childrenGone:
		s.protocol.childrenGone()
	case callerGone:
		s.cancel = s.After(patienceAfterCancel, ctx.Self(), outOfPatience{})
	case outOfPatience:
		s.leader.giveUp()
	case *actor.Stopping:
		s.stop(ctx)
	}
}

// abort keeps the first cause, and stops every child.
func (s *supervisor) abort(ctx actor.Context, cause error) {
	if s.cause != nil {
		return
	}
	s.cause = s.At(cause)
	s.report()
	s.protocol.failed(s.cause)
	ctx.(actor.Supervisor).StopChildren(slices.Clone(ctx.Children())...)
	s.noticeChildrenGone(ctx)
}

func (s *supervisor) noticeChildrenGone(ctx actor.Context) {
	if s.cause != nil && len(ctx.Children()) == 0 {
		ctx.Send(ctx.Self(), childrenGone{})
	}
}

// stop gives a cause to a tree that is stopped from above.
func (s *supervisor) stop(ctx actor.Context) {
	if s.cause == nil {
		if s.cause = s.crash.Load(); s.cause == nil && s.leader != nil {
			s.cause = s.At(wait.ErrClosed)
		}
		s.cause = cmp.Or(s.cause, taskenv.Closing(s.Hello))
		s.protocol.failed(s.cause)
	}
	if s.cancel != nil {
		s.cancel()
	}
	for _, l := range s.links {
		if l != nil && s.leader != nil {
			ctx.Unwatch(l.PID)
		}
	}
}

// endAfterWorkers gives the protocol its last event, from any goroutine, once the partitions' workers have left or been abandoned.
func (s *supervisor) endAfterWorkers() {
	left := &wait.Latch{Open: func() {
		if s.claim.WasWaiting() {
			s.awaited = append(s.awaited, "a free thread on task "+s.Name.String())
		}
		var ranFor time.Duration
		if s.progress.running > 0 {
			ranFor = s.ranFor()
		}
		s.protocol.ended(s.awaited, ranFor)
		s.perform(nil) // None of those actions needs the actor.
		s.Work.Done()
		s.Running.Done()
	}}
	defer left.Done()
	for _, p := range s.partitions {
		if p.run != nil {
			left.Add()
			s.WithinGrace(p.env, &p.quiet, left.Done)
		}
	}
}

// report puts the tree's failure in the journal and, if it began on this task, in the log.
func (s *supervisor) report() {
	cause, step := s.cause, s.progress
	hasStopped := errors.Is(cause, resources.ErrDeviceStopped)
	isUnavailable := cause.Code == codes.Unavailable && cause.Node == ""
	if errors.Is(cause, context.Canceled) || step.running == 0 && step.opening == 0 && (isUnavailable || hasStopped) {
		return // Nobody wanted the step, or there was none.
	}
	name := s.stepName(step.number)
	s.Record("step", name, cause)
	switch {
	case (isUnavailable || cause.Code == codes.Unauthenticated) && cause.Task != s.Hello.GetTask():
		s.LogLost(name, cause)
	case !hasStopped && (step.heard == nil || !errors.Is(cause, step.heard)):
		s.LogFailure(zerolog.WarnLevel, name, cause).Msg("step failed")
	}
}
