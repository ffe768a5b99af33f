package resources

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/op"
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
