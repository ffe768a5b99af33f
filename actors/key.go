package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// slot tells apart the tensors of one key: there is one for each iteration of each step.
type slot struct {
	step uint64
	executor.Place
}

// Messages to a key.
type (
	offer struct {
		slot
		value   *tensor.Tensor        // nil if it is dead
		reader  *lender[executor.Run] // of the link that it came by, if any
		receipt func()                // if set, its sender is waiting to hear that it has been taken
	}
	request struct {
		slot
		ticket executor.Ticket
	}
)

// meeting holds whichever of an offer and its request comes first.
type meeting struct {
	offers   map[slot]*offer
	requests map[slot]*request
}

// offer returns the request that the offer meets, if that has come.
func (m *meeting) offer(o *offer) (*request, error) {
	if m.offers[o.slot] != nil {
		return nil, fmt.Errorf("it was sent twice in iteration %d", o.Iteration)
	}
	return meet(&m.offers, m.requests, o.slot, o), nil
}

// request returns the offer that the request meets, if that has come.
func (m *meeting) request(r *request) *offer { return meet(&m.requests, m.offers, r.slot, r) }

func meet[Mine, Theirs any](mine *map[slot]*Mine, theirs map[slot]*Theirs, at slot, arrived *Mine) *Theirs {
	if other := theirs[at]; other != nil {
		delete(theirs, at)
		return other
	}
	if *mine == nil {
		*mine = map[slot]*Mine{}
	}
	(*mine)[at] = arrived
	return nil
}

// keyActor is the rendezvous for one _Recv node. A tensor
// may come before this task has begun the step. What it holds is lost with its tree.
type keyActor struct {
	route     executor.Route
	partition *partitionActor
	meeting
}

func (k *keyActor) receive(ctx actor.Context, message any) {
	switch m := message.(type) {
	case *offer:
		waiting, err := k.offer(m)
		if m.value != nil && m.value.DType() != k.route.DType && k.route.DType != tensor.Invalid {
			err = fmt.Errorf("it should be %v, but is %v", k.route.DType, m.value.DType())
		}
		if err != nil {
			fail(ctx, errs.Invalid("receiving %q from %s: %w", k.route.Key, k.route.From, err))
		} else if waiting != nil {
			k.handOver(m, waiting)
		}
	case *request:
		if sent := k.request(m); sent != nil {
			k.handOver(sent, m)
		}
	case *actor.Stopping:
		for _, o := range slices.SortedFunc(maps.Values(k.offers), func(a, b *offer) int { return cmp.Compare(a.Iteration, b.Iteration) }) {
			o.acknowledge()
		}
		if k.offers = nil; len(k.requests) > 0 {
			ctx.Send(k.partition.step.pid, stalled{fmt.Sprintf("%q from %s", k.route.Key, k.route.From)})
		}
	}
}

func (k *keyActor) handOver(o *offer, r *request) {
	k.partition.run.Deliver(r.ticket, o.value, o.reader.offer)
	o.acknowledge()
}

func (o *offer) acknowledge() {
	if o.receipt != nil {
		o.receipt()
	}
}
