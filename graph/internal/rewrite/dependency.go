package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
)

// maxInherited is how many control inputs a node takes over from a node that it
// bypasses. An edge costs the executor a few nanoseconds, and a node ten times that.
const maxInherited = 8

// simplifyDependencies bypasses Identity and NoOp nodes, and drops the control edges that others imply.
func simplifyDependencies(g *Graph) {
	a := newAncestry(g)
	hasBranches := slices.ContainsFunc(g.order, func(n *graph.Node) bool { return n.Role() == graph.Switch })
	for _, n := range g.order {
		if n.Op != "_Retval" || !hasBranches { // The error for a dead fetch names the fetched node.
			g.bypassIdentities(n)
		}
		if len(n.Controls) > 0 {
			g.bypassRelays(n)
			before := len(n.Controls)
			if n.Controls = graph.Distinct(n.Controls); waitsForAll(n) {
				a.reduce(n)
			}
			g.changed = g.changed || len(n.Controls) < before
		}
		a.visit(n)
	}
	g.bypassRoots()
}

// bypassIdentities needs only one step for each input, since an Identity has itself bypassed those before it.
func (g *Graph) bypassIdentities(n *graph.Node) {
	for i, input := range n.Inputs {
		if from := input.Node; g.canBypass(from, n) {
			n.Inputs[i], n.Controls, g.changed = from.Inputs[0], append(n.Controls, from.Controls...), true
		}
	}
}

func (g *Graph) canBypass(identity, user *graph.Node) bool {
	if identity.Op != "Identity" || g.Preserved[identity] || readsReference(identity) || identity.Inputs[0].Node.IsLoopHead() {
		return false
	}
	if len(identity.Controls) > 0 { // An invariant is copied to each device that uses it, with its edges.
		return identity.Device == user.Device && len(identity.Controls) <= maxInherited && waitsForAll(user) && !user.IsInvariant()
	}
	return identity.Device == user.Device || identity.Device == identity.Inputs[0].Node.Device // Otherwise the user routed the tensor through that device.
}

// isRelay reports whether waiting for a node is the same as waiting for its sources:
// it has no effect, can't fail, brings nothing to its device and picks no branch.
func isRelay(n *graph.Node) bool {
	switch n.Op {
	case "NoOp", "Const", "_Arg", "VarHandleOp":
		return true
	case "Identity", "Shape", "Rank":
		input := n.Inputs[0]
		return input.Node.Device == n.Device && input.Node.Role() != graph.Switch && !input.Node.IsLoopHead() && !input.DType().IsRef()
	}
	return false
}

func (g *Graph) bypassRelays(n *graph.Node) {
	var inherited []*graph.Node
	n.Controls = slices.DeleteFunc(n.Controls, func(relay *graph.Node) bool {
		// Several edges would each cross to n's device, where now one does.
		sources := len(relay.Inputs) + len(relay.Controls)
		isCheaper := sources <= 1 || sources <= maxInherited && relay.Device == n.Device && !n.IsInvariant()
		if !isCheaper || !isRelay(relay) || g.Preserved[relay] || slices.ContainsFunc(relay.Controls, (*graph.Node).IsLoopHead) {
			return false
		}
		inherited, g.changed = slices.AppendSeq(inherited, relay.Sources), true
		return true
	})
	n.Controls = append(n.Controls, inherited...)
}

// bypassRoots puts its sources in the place of each root that is only a relay. A step waits for all its nodes anyway.
func (g *Graph) bypassRoots() {
	seen := make([]bool, len(g.Nodes()))
	pending := g.Roots
	g.Roots = nil
	for i := 0; i < len(pending); i++ {
		n := pending[i]
		switch {
		case seen[n.ID()]:
		case isRelay(n) && !g.Preserved[n] && len(n.Inputs)+len(n.Controls) > 0:
			pending, g.changed = slices.AppendSeq(pending, n.Sources), true
		default:
			g.Roots = append(g.Roots, n)
		}
		seen[n.ID()] = true
	}
}
