package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
)

// ancestry tells when an edge adds nothing: when its node is sure to run after the
// source anyway, and to be dead if the source is. It may miss such an edge, since it
// looks only so far. Nodes must be visited in order, each after its edges are settled.
type ancestry struct {
	nodes  []nodeInfo // by ID; it knows nothing of nodes that are added later
	queue  []*graph.Node
	next   int // in the queue
	search int // numbers the searches, so that marks need no clearing
	floor  int // no place below this can be of use to the search
	steps  int // left to the search
	budget int // left to all searches
}

type nodeInfo struct {
	place int // in the order
	mark  int // the last search that reached it
	gate  gate
	// isPivot is set if waiting for the node means no more than being behind its gate.
	isPivot bool
}

// gate is a branch that must have been taken for a node to run. Of several, it is the innermost.
type gate struct {
	branch
	place int // of a Switch that takes it
}

type branch struct {
	predicate graph.Output
	index, of int
}

// stepsPerEdge is how many edges a search may follow for each that it hopes to remove.
const stepsPerEdge = 64

func newAncestry(g *Graph) *ancestry {
	a := &ancestry{nodes: make([]nodeInfo, len(g.Nodes()))}
	for place, n := range g.order {
		a.nodes[n.ID()].place = place
		a.budget += stepsPerEdge * (1 + len(n.Controls))
	}
	return a
}

func (a *ancestry) of(n *graph.Node) *nodeInfo {
	if n.ID() >= len(a.nodes) {
		return &nodeInfo{}
	}
	return &a.nodes[n.ID()]
}

// waitsForAll reports whether a node runs after all its sources, and is dead if any is.
func waitsForAll(n *graph.Node) bool {
	return n.Role() != graph.Merge && n.Op != "ControlTrigger" && n.Op != "_Recv"
}

func (a *ancestry) visit(n *graph.Node) {
	l := a.of(n)
	switch role := n.Role(); {
	case role == graph.Merge:
		l.gate = a.gateAround(n)
	case waitsForAll(n) && (role == graph.Ordinary || role == graph.Switch): // A gate means nothing in another frame.
		for _, input := range n.Inputs {
			l.gate = inner(l.gate, a.gateOf(input))
		}
		for _, control := range n.Controls {
			l.gate = inner(l.gate, a.of(control).gate)
		}
	}
	if n.Op == "Identity" && len(n.Controls) == 0 && n.Inputs[0].Node.Role() == graph.Switch && !readsReference(n) {
		l.isPivot = a.waitsOnlyForPredicate(n.Inputs[0].Node)
	}
}

func inner(a, b gate) gate {
	if b.place > a.place {
		return b
	}
	return a
}

func (a *ancestry) gateOf(o graph.Output) gate {
	l := a.of(o.Node)
	if o.Node.Role() == graph.Switch {
		return gate{branch{o.Node.Inputs[1], o.Index, len(o.Node.OutputTypes)}, l.place}
	}
	return l.gate
}

// gateAround returns the gate of the predicate whose branches a Merge joins.
func (a *ancestry) gateAround(merge *graph.Node) gate {
	predicate := a.gateOf(merge.Inputs[0]).predicate
	if predicate.Node == nil || slices.ContainsFunc(merge.Inputs, func(o graph.Output) bool { return a.gateOf(o).predicate != predicate }) {
		return gate{}
	}
	return a.gateOf(predicate)
}

func (a *ancestry) waitsOnlyForPredicate(s *graph.Node) bool {
	data, predicate := s.Inputs[0], s.Inputs[1]
	switch {
	case len(s.Controls) > 0 || readsReference(s):
		return false
	case data == predicate:
		return true
	}
	a.searchFrom(s.Inputs[1:], data.Node)
	return data.Node.Role() != graph.Switch && a.reached(data.Node)
}

// searchFrom marks the ancestors of some tensors, as far back as the wanted nodes or, for relays, their sources.
func (a *ancestry) searchFrom(inputs []graph.Output, wanted ...*graph.Node) {
	a.search++
	a.queue, a.next, a.floor, a.steps = a.queue[:0], 0, len(a.nodes), 0
	want := func(n *graph.Node) { a.floor, a.steps = min(a.floor, a.of(n).place), a.steps+stepsPerEdge }
	for _, n := range wanted {
		if want(n); isRelay(n) && a.spend(len(n.Controls)) {
			for source := range n.Sources {
				want(source)
			}
		}
	}
	for _, input := range inputs {
		a.mark(input.Node)
	}
	a.spread()
}

func (a *ancestry) spend(steps int) bool {
	if steps > a.budget {
		return false
	}
	a.budget -= steps
	return true
}

func (a *ancestry) mark(n *graph.Node) {
	if l := a.of(n); l.mark != a.search && l.place >= a.floor {
		l.mark, a.queue = a.search, append(a.queue, n)
	}
}

func (a *ancestry) markSources(n *graph.Node) {
	if edges := len(n.Inputs) + len(n.Controls); waitsForAll(n) && edges <= a.steps && a.spend(edges) {
		a.steps -= edges
		for source := range n.Sources {
			a.mark(source)
		}
	}
}

func (a *ancestry) spread() {
	for ; a.next < len(a.queue); a.next++ {
		a.markSources(a.queue[a.next])
	}
}

func (a *ancestry) reached(n *graph.Node) bool { return a.of(n).mark == a.search }

// unimplied returns those of the controls that are not implied by waiting for the inputs. It reuses their slice.
func (a *ancestry) unimplied(controls []*graph.Node, inputs []graph.Output) []*graph.Node {
	var behind gate
	for _, input := range inputs {
		behind = inner(behind, a.gateOf(input))
	}
	a.searchFrom(inputs, controls...)
	return slices.DeleteFunc(controls, func(control *graph.Node) bool {
		l := a.of(control)
		return a.reached(control) || l.isPivot && l.gate.branch == behind.branch || isRelay(control) && a.reachedSources(control)
	})
}

func (a *ancestry) reachedSources(n *graph.Node) bool {
	if !a.spend(len(n.Controls)) {
		return false
	}
	for source := range n.Sources {
		if !a.reached(source) {
			return false
		}
	}
	return true
}

// reduce removes the control inputs that a node's other edges imply.
func (a *ancestry) reduce(n *graph.Node) {
	if n.Controls = a.unimplied(n.Controls, n.Inputs); len(n.Controls) < 2 {
		return
	}
	for _, control := range n.Controls {
		a.markSources(control)
	}
	a.spread()
	n.Controls = slices.DeleteFunc(n.Controls, a.reached)
}
