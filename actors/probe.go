package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/op"
)

// Probe lets a fault experiment see into a task, and disturb it. Actors call it, so it must not block.
type Probe interface {
	// Op returns what to run in place of a node's own op.
	Op(n *op.Node) *op.Def
	// Started is told of each actor. It returns what to tell of that actor's end.
	Started(Actor) Fate
}

// Actor is one of a task's actors, as a [Probe] sees it.
type Actor struct {
	Kind string // as in the package's tree
	Name string // of its device, key or task, if it has one
	// Crash makes the actor fail, as if it had panicked.
	Crash func(cause error)
}

// Fate is told what becomes of one actor.
type Fate interface {
	Failed(cause error)
	Stopped()
}

// named is a behaviour that stands for something with a name.
type named interface{ label() string }

func (d *deviceActor) label() string    { return d.name }
func (r *resourcesActor) label() string { return shortID(r.context) }
func (k *keyActor) label() string       { return k.route.Key }
func (k *bufferKey) label() string      { return k.first.key }
func (p *partitionActor) label() string { return p.plan.device }
func (s *streamActor) label() string    { return s.name }
func (p *proxyActor) label() string     { return p.task.String() }

// crash makes any actor fail.
type crash struct{ cause error }

// introduce tells the task's probe of an actor that has started.
func (s *shell) introduce(self *actor.PID) {
	seen := Actor{Kind: s.kind, Crash: func(cause error) { s.task.root.Send(self, crash{cause}) }}
	if b, ok := s.behaviour.(named); ok {
		seen.Name = b.label()
	}
	s.fate = s.task.probe.Started(seen)
}
