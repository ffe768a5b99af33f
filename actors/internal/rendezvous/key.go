// Package rendezvous holds the key actors, at which a tensor meets its receiver.
// [Key] serves a _Recv node, [Pairs] a collective, and [Pulls] TensorFlow's clients.
package rendezvous

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// Slot tells apart the tensors of one key: there is one for each iteration of each step.
type Slot struct {
	Step uint64
	executor.Place
}

// Offer is the message to a key that brings a tensor.
type Offer struct {
	Slot
	Value   *tensor.Tensor                   // nil if it is dead
	Reader  *wait.InlineWorker[executor.Run] // of the link that it came by, if any
	Receipt func()                           // if set, its sender is waiting to hear that it has been taken
}

func (o *Offer) acknowledge() {
	if o.Receipt != nil {
		o.Receipt()
	}
}

// Request is the message to a key that asks for a tensor.
type Request struct {
	Slot
	Run    *executor.Run
	Ticket executor.Ticket
}

// Awaited says what a key was still waiting for when it was stopped.
type Awaited string

// Key is the rendezvous for one _Recv node. It holds whichever of an offer and its request comes first,
// since a tensor may come before this task has begun the step. What it holds is lost with its tree.
type Key struct {
	Route executor.Route
	Step  *actor.PID // gets [Awaited]

	offers   map[Slot]*Offer
	requests map[Slot]*Request
}

// meet returns the other party at a slot, or else keeps the one that has arrived.
func meet[Mine, Theirs any](mine *map[Slot]*Mine, theirs map[Slot]*Theirs, at Slot, arrived *Mine) *Theirs {
	if other := theirs[at]; other != nil {
		delete(theirs, at)
		return other
	}
	if *mine == nil {
		*mine = map[Slot]*Mine{}
	}
	(*mine)[at] = arrived
	return nil
}

// Receive implements [shell.Behaviour].
func (k *Key) Receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *Offer:
		if err := k.check(m); err != nil {
			shell.Fail(ctx, errs.Invalid("tensor %q from %s %w", k.Route.Key, k.Route.From, err))
		} else if waiting := meet(&k.offers, k.requests, m.Slot, m); waiting != nil {
			handOver(m, waiting)
		}
	case *Request:
		if sent := meet(&k.requests, k.offers, m.Slot, m); sent != nil {
			handOver(sent, m)
		}
	case *actor.Stopping:
		for _, o := range slices.SortedFunc(maps.Values(k.offers), func(a, b *Offer) int { return cmp.Compare(a.Iteration, b.Iteration) }) {
			o.acknowledge() // Or the request for its receipt would stay open on its sender's link.
		}
		if k.offers = nil; len(k.requests) > 0 {
			ctx.Send(k.Step, Awaited(fmt.Sprintf("%q from %s", k.Route.Key, k.Route.From)))
		}
	}
}

func (k *Key) check(o *Offer) error {
	switch want := k.Route.DType; {
	case k.offers[o.Slot] != nil:
		return fmt.Errorf("was sent twice in iteration %d", o.Iteration)
	case o.Value != nil && o.Value.DType() != want && want != tensor.Invalid:
		return fmt.Errorf("should be %v, but is %v", want, o.Value.DType())
	}
	return nil
}

func handOver(o *Offer, r *Request) {
	r.Run.Deliver(r.Ticket, o.Value, o.Reader.Offer)
	o.acknowledge()
}

// Label names the key in a status.
func (k *Key) Label() string { return k.Route.Key }

// Show says what the key is waiting for.
func (k *Key) Show(s *shell.Status) {
	switch {
	case len(k.requests) > 0:
		s.State, s.Wait = "waiting", &status.Wait{Key: k.Route.Key, From: k.Route.From, To: k.Route.To, Iteration: math.MaxUint64}
		for at := range k.requests {
			s.Wait.Iteration = min(s.Wait.Iteration, at.Iteration)
		}
	case len(k.offers) > 0:
		s.State = "holding"
	}
}
