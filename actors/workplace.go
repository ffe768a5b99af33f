package actors

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
)

// workplace is what kernels on one device need, until it is aborted.
type workplace struct {
	*op.Env
	ctx    context.Context // for their waits
	cancel context.CancelCauseFunc
	grant  resourceGrant
	claim  *parallel.Claim
}

func (c *contextActor) newWorkplace(device string, grant resourceGrant, claim *parallel.Claim, step func() stepID) workplace {
	t := c.task
	w := workplace{grant: grant, claim: claim, Env: &op.Env{
		Device: device, Pool: &t.pool, Threads: claim, Files: t.files, Resources: grant.resources, Random: t.scheduler.Random, Log: &t.log,
	}}
	if c.isShared {
		w.Generators = &c.generators
	}
	w.ctx, w.cancel = context.WithCancelCause(context.Background())
	w.Collectives = &joiner{c, w.ctx, device, step}
	return w
}

func (w workplace) abort(cause error) {
	w.cancel(cause) // First, so that whoever sees the flag finds the cause.
	w.Aborted.Store(true)
	w.claim.Cancel()
}

// withinGrace calls then when the aborted kernels of a workplace have left. One that outstays the
// grace period is abandoned, and its client's resources on the device fail, since it may be holding them.
func (t *Task) withinGrace(left *promise[struct{}], w workplace, then func()) {
	cancel := t.scheduler.After(t.timeouts.Grace, func() {
		if w.grant.owner != nil && !left.isSettled.Load() { // On a busy machine, the cancel below can come too late.
			w.claim.Abandon()
			t.root.Send(w.grant.owner, kernelOverdue{errs.New(codes.Internal, "a kernel went on for %v after its step had failed", t.timeouts.Grace)})
		}
		left.settle(struct{}{}, nil)
	})
	left.then(func() {
		cancel()
		then()
	})
}
