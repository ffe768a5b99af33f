package shell

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/messages/status"
)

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
