// Package resources holds a task's devices, and the variables and tables that each client has on them.
package resources

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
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
