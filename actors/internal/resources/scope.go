// Package resources holds a task's devices, and the variables and tables that each client has on them.
package resources

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/wire"
)

// shared stands for a context where a device keeps the variables that are its own.
const shared = 0

// Scope says which resources a context's kernels use.
type Scope struct {
	*taskenv.Context
	IsShared    bool   // they are the devices' own, as for TensorFlow's sessions
	Alias       string // what the client calls this task, if not by its name
	Collectives func(ctx context.Context, device string, step func() StepID) op.Collectives

	generators op.Resources               // a sharing context's random ops still start afresh
	loss       atomic.Pointer[errs.Error] // set if the client had an earlier context here
}

// StepID tells a client's steps apart. An eager op's is zero.
type StepID struct{ Program, Tree, Step uint64 }

// RequestGrant asks for the resources on a device. The requester gets [DeviceFound] and then a [Grant], or else [Refused].
func (s *Scope) RequestGrant(device string, requester *actor.PID) {
	if rest, ok := strings.CutPrefix(device, s.Alias); ok && s.Alias != "" {
		device = s.Hello.GetTask() + rest
	}
	request := grantRequest{device, s.ID, requester, s.loss.Load()}
	if s.IsShared {
		request.context = shared
	}
	s.Send(s.Task.PID, request)
}

// Ready tells a client which context it has found.
func (s *Scope) Ready() *wire.Ready {
	return &wire.Ready{ContextIncarnation: s.Incarnation, TaskIncarnation: s.Hello.GetIncarnation(), Threads: uint32(s.Threads.Threads())}
}

// NoteOrigin finds out from a client's frame whether the context takes the place of an earlier one.
func (s *Scope) NoteOrigin(origin *wire.Origin) {
	if origin == nil || origin.GetContextIncarnation() == s.Incarnation || s.loss.Load() != nil {
		return
	}
	if hasRestarted := origin.GetTaskIncarnation() != s.Hello.GetIncarnation(); hasRestarted || !s.IsShared { // Shared state outlives a lease.
		s.loss.Store(&errs.Error{Code: codes.FailedPrecondition, Message: describeLoss(s.Name, hasRestarted)})
	}
}

func describeLoss(task device.Name, hasRestarted bool) string {
	if hasRestarted {
		return "task " + task.String() + " restarted"
	}
	return "this client's lease on task " + task.String() + " expired"
}

// ContextLost returns the error for what a client had in a context that is gone.
func ContextLost(task device.Name, hasRestarted bool) error {
	return lostState(task, describeLoss(task, hasRestarted))
}

// ContextUnknown is [ContextLost] as the task itself must put it, since it can't tell which happened.
func ContextUnknown(task device.Name) error {
	return lostState(task, describeLoss(task, true)+", or this client's lease on it expired")
}

func lostState(task device.Name, why string) error {
	return &errs.Error{Code: codes.Aborted, Task: task.String(), Message: why + ": the client's variables and handles there are lost, but new work will run"}
}

// ErrDeviceStopped is the cause for work that was using a device as it failed.
var ErrDeviceStopped = errs.New(codes.Aborted, "the device has stopped, and has lost its variables")

// ErrDeviceRestarted is the cause for later work that misses what the device had.
var ErrDeviceRestarted = errs.New(codes.Aborted, "the device has restarted, and has lost its variables")

// OnDevice returns a copy of an error that names a device.
func OnDevice(device string, err error) *errs.Error {
	cause := errs.From(err)
	cause.Device = device
	return cause
}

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
