package infer

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
)

// condition is enough to make a node run: that, within some other condition, a
// predicate picks one branch. The condition of a node that always runs is nil.
type condition struct {
	choice
	branch int
}

type choice struct {
	within    *condition
	predicate graph.Output
	branches  int
}

// conditions finds the condition of each node of a body.
type conditions struct {
	of       []*condition // by ID
	interned map[condition]*condition
	unknown  *condition // stands for any that is too intricate to follow
}

// certainError returns the first error of a node that runs whenever its body does.
func (s *solution) certainError() error {
	if len(s.errors) == 0 {
		return nil
	}
	c := &conditions{of: make([]*condition, len(s.order)), interned: map[condition]*condition{}, unknown: &condition{}}
	for _, n := range s.order {
		if c.of[n.ID()] = c.ofNode(n); c.of[n.ID()] == nil && s.errors[n] != nil {
			return s.errors[n]
		}
	}
	return nil
}

func (c *conditions) ofNode(n *graph.Node) (needed *condition) {
	switch {
	case n.Op == "_Recv" || n.Def == nil: // Its outputs may be dead.
		return c.unknown
	case n.Role() == graph.Merge:
		needed = c.ofMerge(n)
	default:
		for _, input := range n.Inputs {
			needed = c.both(needed, c.ofOutput(input))
		}
	}
	for _, control := range n.Controls {
		if control.Role() == graph.Switch {
			return c.unknown
		}
		needed = c.both(needed, c.of[control.ID()])
	}
	return needed
}

func (c *conditions) ofOutput(o graph.Output) *condition {
	n := o.Node
	within := c.of[n.ID()]
	switch {
	case n.Role() != graph.Switch || within == c.unknown:
		return within
	case len(n.Inputs) != 2:
		return c.unknown
	case n.Inputs[1].Node.Op == "LoopCond" && o.Index == 0: // A loop is taken to end.
		return within
	}
	key := condition{choice{within, n.Inputs[1], len(n.OutputTypes)}, o.Index}
	if c.interned[key] == nil {
		c.interned[key] = &key
	}
	return c.interned[key]
}

// both returns the stricter of two conditions, if one lies within the other.
func (c *conditions) both(a, b *condition) *condition {
	switch {
	case a.implies(b):
		return a
	case b.implies(a):
		return b
	}
	return c.unknown
}

func (a *condition) implies(b *condition) bool {
	const maxSteps = 32 // keeps the work linear
	for step := 0; a != nil && a != b && step < maxSteps; step++ {
		a = a.within
	}
	return a == b || b == nil
}

// ofMerge looks for an input from each branch of one choice. Failing that, any one input is enough.
func (c *conditions) ofMerge(n *graph.Node) *condition {
	var arrived []*condition
	for _, input := range n.Inputs {
		if input.Node.Role() != graph.NextIteration {
			arrived = append(arrived, c.ofOutput(input))
		}
	}
	switch {
	case len(arrived) == 0:
		return c.unknown
	case slices.Contains(arrived, nil):
		return nil
	}
	first, covered := arrived[0], map[int]bool{}
	for _, input := range arrived {
		if input.choice == first.choice {
			covered[input.branch] = true
		}
	}
	if len(covered) == first.branches {
		return first.within
	}
	return first
}
