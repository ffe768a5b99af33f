package resources

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
)

type grantRequest struct {
	device    string
	context   uint64
	requester *actor.PID
	loss      *errs.Error // set if the context takes the place of one that was lost
}

// Answers to [Scope.RequestGrant].
type (
	// DeviceFound says which actor to watch. The grant may never come if that one dies.
	DeviceFound struct{ PID *actor.PID }
	// Refused says why there is no grant to be had.
	Refused struct{ Cause error }
)

// Grant lets a partition or a stream use its client's resources on a device,
// with no message to the device, for as long as their owner lives.
type Grant struct {
	Device, Owner *actor.PID
	Losses        uint64 // how often the device has lost some of the client's state

	resources *op.Resources
}

// Watch is how a requester learns that its grant has ended, or won't come.
type Watch struct{ watched *actor.PID }

// Follow watches an actor, which may be nil, in place of the last.
func (w *Watch) Follow(ctx actor.Context, pid *actor.PID) {
	if w.watched != nil {
		ctx.Unwatch(w.watched)
	}
	if w.watched = pid; pid != nil {
		ctx.Watch(pid)
	}
}

// Is reports whether an actor is the one that is being watched.
func (w *Watch) Is(pid *actor.PID) bool { return w.watched != nil && w.watched.Equal(pid) }

// KernelEnv is what kernels on one device need, until it is aborted.
type KernelEnv struct {
	*op.Env
	Ctx   context.Context // for their waits
	Grant Grant
	Claim *parallel.Claim

	cancel context.CancelCauseFunc
}

// NewKernelEnv returns an environment for kernels that use a grant. Step says which step is running.
func (s *Scope) NewKernelEnv(device string, grant Grant, claim *parallel.Claim, step func() StepID) *KernelEnv {
	e := &KernelEnv{Grant: grant, Claim: claim, Env: &op.Env{
		Device: device, Pool: &s.Pool, Threads: claim, Files: s.Files, Resources: grant.resources, Random: s.Scheduler.Random, Log: &s.Log,
		SkipsPacking: s.SkipsPacking,
	}}
	if s.IsShared {
		e.Generators = &s.generators
	}
	e.Ctx, e.cancel = context.WithCancelCause(context.Background())
	e.Collectives = s.Collectives(e.Ctx, device, step)
	return e
}

// Abort ends the kernels' waits, and tells them to stop.
func (e *KernelEnv) Abort(cause error) {
	e.cancel(cause) // First, so that whoever sees the flag finds the cause.
	e.Aborted.Store(true)
	e.Claim.Cancel()
}

// WithinGrace calls then when an environment's aborted kernels have left. One that outstays the grace
// period is abandoned, and its client's resources on the device fail, since it may be holding them.
func (s *Scope) WithinGrace(e *KernelEnv, left *wait.Promise[struct{}], then func()) {
	cancel := s.Scheduler.After(s.Timeouts.Grace, func() {
		if !left.IsSettled() && e != nil && e.Grant.Owner != nil { // On a busy machine, the cancel below can come too late.
			e.Claim.Abandon()
			s.Send(e.Grant.Owner, kernelOverdue{errs.New(codes.Internal, "a kernel went on for %v after its step had failed", s.Timeouts.Grace)})
		}
		left.Finish(nil)
	})
	left.Then(func() {
		cancel()
		then()
	})
}
