package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// removeUntakenBranches removes what a constant predicate never lets run, with its Switch and Merge nodes.
func removeUntakenBranches(g *Graph) {
	p := &pruner{Graph: g, dead: make([]bool, len(g.Nodes())), taken: map[*graph.Node]int{}, live: substitutes{}}
	for _, n := range g.order {
		if n.Role() == graph.Switch {
			if index, ok := takenBranch(n); ok {
				p.taken[n] = index
			}
		}
	}
	if len(p.taken) == 0 {
		return
	}
	for _, n := range g.order {
		p.live.applyTo(n)
		p.visit(n)
	}
	g.Roots = slices.DeleteFunc(g.Roots, func(n *graph.Node) bool { return p.isDead(n) && n.Op != "_Retval" && !g.Preserved[n] })
	if g.changed = true; len(g.Roots) == 0 { // A program needs a node.
		g.Roots = g.order[:1:1]
	}
}

type pruner struct {
	*Graph
	dead  []bool              // by ID
	taken map[*graph.Node]int // the branch of each Switch whose predicate is known
	live  substitutes
}

func takenBranch(s *graph.Node) (int, bool) {
	predicate := smallConstant(s.Inputs[1])
	if predicate == nil || predicate.Rank() != 0 || readsReference(s) {
		return 0, false
	}
	switch value := predicate.At(0).(type) {
	case bool:
		if value {
			return 1, true
		}
		return 0, true
	case int32:
		if last := len(s.OutputTypes) - 1; value < 0 || int(value) > last {
			return last, true
		}
		return int(value), true
	}
	return 0, false
}

// smallConstant returns the value of a Const of a few elements, if that is what a tensor is or has just come from.
func smallConstant(o graph.Output) *tensor.Tensor {
	const maxBytes, maxSteps = 256, 4
	n := o.Node
	for range maxSteps {
		if n.Op == "Identity" || n.IsInvariant() {
			n = n.Inputs[0].Node
		}
	}
	if n.Op != "Const" {
		return nil
	}
	if bytes, ok := constantBytes(n); !ok || bytes > maxBytes {
		return nil
	}
	value, err := n.Tensor("value")
	if err != nil || value.DType() != o.DType() {
		return nil
	}
	return value
}

func (p *pruner) isDead(n *graph.Node) bool { return n.ID() < len(p.dead) && p.dead[n.ID()] }

func (p *pruner) isDeadOutput(o graph.Output) bool {
	index, known := p.taken[o.Node]
	return known && index != o.Index || p.isDead(o.Node)
}

func (p *pruner) visit(n *graph.Node) {
	switch role := n.Role(); {
	case role == graph.Merge:
		p.visitMerge(n)
	case role == graph.Enter || !waitsForAll(n): // A loop stays whole.
	case slices.ContainsFunc(n.Inputs, p.isDeadOutput) || slices.ContainsFunc(n.Controls, p.isDead):
		p.markDead(n)
	case role == graph.Switch:
		if index, known := p.taken[n]; known && !p.Preserved[n] {
			passed := p.add(n, "taken", "Identity", nil, n.Inputs[0])
			passed.Controls = slices.Clone(n.Controls)
			p.waitFor(passed, n.Inputs[1])
			p.live[n.Out(index)] = passed.Out(0)
			p.Roots = append(p.Roots, passed) // Its input is still computed, and may fail.
		}
	}
}

// markDead marks a node as dead. Its live sources still run, since they may fail.
func (p *pruner) markDead(n *graph.Node) {
	p.dead[n.ID()] = true
	for source := range n.Sources {
		if _, isSettled := p.taken[source]; !p.isDead(source) && !isSettled && !isFreeConstant(source) {
			p.Roots = append(p.Roots, source)
		}
	}
}

func (p *pruner) visitMerge(n *graph.Node) {
	if slices.ContainsFunc(n.Inputs, func(o graph.Output) bool { return o.Node.IsLoopHead() }) {
		return
	}
	live := slices.DeleteFunc(slices.Clone(n.Inputs), p.isDeadOutput)
	switch {
	case len(live) == 0:
		p.markDead(n)
	case len(live) == 1 && len(n.Inputs) > 1 && len(n.Controls) == 0 && !readsReference(n) && !p.Preserved[n]:
		index := int32(slices.Index(n.Inputs, live[0]))
		p.forward(n, live[0])
		p.live[n.Out(1)] = p.add(n, "index", "Const", constantAttrs(tensor.Scalar(index))).After(n).Out(0)
	}
}
