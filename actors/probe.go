package actors

import (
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
