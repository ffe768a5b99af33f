package resources

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
)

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
