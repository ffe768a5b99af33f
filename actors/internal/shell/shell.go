// Package shell makes Proto.Actor actors of plain behaviours, with the rules that all of Troupe's actors follow.
package shell

import (
	"slices"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// Behaviour is what one kind of actor does with its messages.
type Behaviour interface {
	Receive(ctx actor.Context, message any)
}

// Supervisor is a [Behaviour] that deals with its children's failures. Any other fails with them.
type Supervisor interface {
	ChildFailed(ctx actor.Context, child *actor.PID, cause error)
}

// Observer is told what becomes of one actor.
type Observer interface {
	Failed(cause error)
	Stopped()
}

// Messages that every actor takes.
type (
	// Failure makes an actor fail.
	Failure struct{ Cause error }
	// Do is called as one of the actor's messages.
	Do func(actor.Context)
)

// Spawner starts the actors of one task, and counts them.
type Spawner struct {
	Root *actor.RootContext
	// Observe, if set, is told of each actor that starts. Crash makes that actor fail.
	Observe func(kind, name string, crash func(error)) Observer

	Actors, Handles, Keys atomic.Int64 // that are alive
}

func (s *Spawner) count(kind string, change int64) {
	switch s.Actors.Add(change); kind {
	case "handle":
		s.Handles.Add(change)
	case "key":
		s.Keys.Add(change)
	}
}

// Props returns what spawns one actor.
func (s *Spawner) Props(kind string, b Behaviour, options ...actor.PropsOption) *actor.Props {
	a := &shell{behaviour: b, spawner: s, kind: kind, mailbox: newMailbox()}
	s.count(kind, 1)
	return actor.PropsFromProducer(func() actor.Actor { return a }, append(options, actor.WithMailbox(func() actor.Mailbox { return a.mailbox }))...)
}

// Spawn starts a child, which has handled Started by the time that Spawn returns.
func (s *Spawner) Spawn(parent actor.Context, kind string, b Behaviour) *actor.PID {
	return parent.SpawnPrefix(s.Props(kind, b), kind)
}

// Send may be called from anywhere.
func (s *Spawner) Send(to *actor.PID, message any) { s.Root.Send(to, message) }

// shell makes an actor of a behaviour, and sees that it can always be stopped.
type shell struct {
	behaviour Behaviour
	spawner   *Spawner
	kind      string
	mailbox   *mailbox
	observer  Observer // nil but in a fault experiment
	stopping  bool
}

func (s *shell) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		if self := ctx.Self(); s.spawner.Observe != nil {
			s.observer = s.spawner.Observe(s.kind, s.label(), func(cause error) { s.spawner.Send(self, Failure{cause}) })
		}
		s.behaviour.Receive(ctx, message)
	case *actor.Stopping:
		s.stopping, s.mailbox.closed = true, true
		s.receiveWhileStopping(ctx, message)
	case *actor.Stopped:
		if s.spawner.count(s.kind, -1); s.observer != nil {
			s.observer.Stopped()
		}
		s.receiveWhileStopping(ctx, message)
	case *StatusRequest:
		s.show(ctx, message)
	case Failure:
		Fail(ctx, message.Cause)
	case Do:
		message(ctx)
	default:
		if !s.stopping { // A child that was spawned now would never be stopped.
			s.behaviour.Receive(ctx, message)
		}
	}
}

// receiveWhileStopping recovers, since a panic here would leave the actor and its parent stopping for ever.
func (s *shell) receiveWhileStopping(ctx actor.Context, message any) {
	defer func() {
		if reason := recover(); reason != nil {
			ctx.Logger().Error("an actor panicked while stopping", "actor", ctx.Self().Id, "reason", reason)
		}
	}()
	s.behaviour.Receive(ctx, message)
}

// HandleFailure implements [actor.SupervisorStrategy].
func (s *shell) HandleFailure(_ *actor.ActorSystem, self actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	cause, ok := reason.(*errs.Error)
	if !ok {
		cause = errs.From(errs.New(codes.Internal, "actor %s panicked: %v", child.Id, reason))
	}
	switch parent, supervises := s.behaviour.(Supervisor); {
	case s.stopping:
	case supervises:
		parent.ChildFailed(self.(actor.Context), child, cause)
	default:
		Fail(self.(actor.Context), cause)
	}
}

// Fail fails the actor. It gets no more messages but those of its stopping.
func Fail(ctx actor.Context, cause error) {
	if observer := ctx.Actor().(*shell).observer; observer != nil {
		observer.Failed(cause)
	}
	ctx.(actor.Supervisor).EscalateFailure(errs.From(cause), nil)
}

// StatusRequest asks an actor what it is doing. The answer is nil if it has stopped.
type StatusRequest struct{ wait.Promise[*Status] }

// Undelivered implements [Returnable].
func (r *StatusRequest) Undelivered() { r.Finish(nil) }

// Status is what an actor shows of itself. Some kinds fill in one of the pointers.
type Status struct {
	status.Actor
	ChildPIDs []*actor.PID

	Peer   *status.Peer
	Step   *status.Step
	Wait   *status.Wait
	Handle *status.Handle
}

// A behaviour has Label if it stands for something with a name, and Show if it has more to say.
type (
	labelled interface{ Label() string }
	shown    interface{ Show(*Status) }
)

func (s *shell) label() string {
	if b, ok := s.behaviour.(labelled); ok {
		return b.Label()
	}
	return ""
}

func (s *shell) show(ctx actor.Context, r *StatusRequest) {
	defer r.Undelivered() // in case of a panic
	answer := &Status{Actor: status.Actor{Kind: s.kind, Name: s.label()}, ChildPIDs: slices.Clone(ctx.Children())}
	if b, ok := s.behaviour.(shown); ok {
		b.Show(answer)
	}
	r.Settle(answer, nil)
}
