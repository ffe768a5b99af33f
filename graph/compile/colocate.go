package compile

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// A node asks to be beside another with "loc:@NAME" in its _class attribute.
const (
	colocationAttr   = "_class"
	colocationPrefix = "loc:@"
)

// group is a set of nodes that go on one device.
type group struct {
	merged *group // the group that this one became part of
	name   string // the least of its nodes' names, which seeds its scattering
	size   int
	want   device.Name
	// anchored is set if want comes from a node that holds state. Nodes that use
	// the state go there, whatever they ask for.
	anchored bool
	chosen   string // its device, once it is placed
}

func (g *group) root() *group {
	for g.merged != nil {
		if g.merged.merged != nil {
			g.merged = g.merged.merged
		}
		g = g.merged
	}
	return g
}

// absorb merges another group into g, which then wants want.
func (g *group) absorb(other *group, want device.Name) {
	g.name, g.size, g.want, g.anchored = min(g.name, other.name), g.size+other.size, want, g.anchored || other.anchored
	other.merged = g
}

// tie is a node's group in a whole graph, and the device that the node asks for there.
type tie struct {
	group *group
	asked string
}

// tiesOf returns the group of each node of a whole graph that is tied to others, by name. A
// request that initializes a variable doesn't show what else it must be beside; this does.
func tiesOf(source *graph.Graph) map[string]tie {
	g, groups := groupWhole(source)
	ties := map[string]tie{}
	for id, member := range groups {
		if member.size > 1 {
			n := g.Nodes()[id]
			ties[n.Name] = tie{member, n.Device}
		}
	}
	return ties
}

// groupWhole returns a whole graph with its functions inlined, which must not be changed,
// and each node's group by ID. Faults are left for the requests that meet them.
func groupWhole(source *graph.Graph) (*graph.Graph, []*group) {
	g := source
	if slices.ContainsFunc(g.Nodes(), func(n *graph.Node) bool { return isExpandable(g, n) }) {
		g = source.Clone()
		_ = newExpander(g).expandAll(true)
		for _, n := range g.Nodes() {
			if isExpandable(g, n) {
				n.Inputs, n.OutputTypes = nil, nil // A call's resources may be anywhere.
			}
		}
	}
	groups, _ := colocate(g, nil, true)
	return g, groups
}

// colocation finds the groups of one graph.
type colocation struct {
	graph  *graph.Graph
	groups []*group // by node ID
}

// colocate returns each node's group, by ID, starting from the ties of those that
// have one. With keepGoing, it ignores errors.
func colocate(g *graph.Graph, ties map[string]tie, keepGoing bool) ([]*group, error) {
	c := &colocation{graph: g, groups: make([]*group, len(g.Nodes()))}
	singles, copies, bySharedName := make([]group, len(g.Nodes())), map[*group]*group{}, map[[2]string]*graph.Node{}
	start := func(n *graph.Node) error {
		want, err := device.Parse(n.Device)
		singles[n.ID()] = group{name: n.Name, size: 1, want: want, anchored: want != device.Name{} && holdsState(n)}
		c.groups[n.ID()] = &singles[n.ID()]
		if tie, ok := ties[n.Name]; ok {
			if copies[tie.group] == nil {
				copies[tie.group] = new(*tie.group)
			}
			own, shared := &singles[n.ID()], copies[tie.group]
			if movedByPass := n.Device != tie.asked && n.Device != ""; movedByPass && (own.anchored || !shared.anchored) {
				shared.want, shared.anchored = own.want, own.anchored
			}
			c.groups[n.ID()] = shared
		}
		if err != nil {
			return n.Errorf("%w", err)
		}
		return nil
	}
	// Unplaced nodes that name one resource would meet on the default device, so scattering must not separate them.
	joinSharedNames := func(n *graph.Node) error {
		if holdsState(n) && n.Str("shared_name") != "" && n.Device == "" {
			key := [2]string{n.Str("container"), n.Str("shared_name")}
			if bySharedName[key] != nil {
				c.joinIfAgreed(bySharedName[key], n)
			}
			bySharedName[key] = n
		}
		return nil
	}
	for _, rule := range []func(*graph.Node) error{start, c.joinRequested, c.joinStateEdges, joinSharedNames, c.joinVariantEdges} {
		for _, n := range g.Nodes() {
			if err := rule(n); err != nil && !keepGoing {
				return nil, err
			}
		}
	}
	for id, member := range c.groups {
		c.groups[id] = member.root()
	}
	return c.groups, nil
}

func isState(dtype tensor.DType) bool { return dtype == tensor.Resource || dtype.IsRef() }

// holdsState reports whether a node is where a resource or a reference comes from.
func holdsState(n *graph.Node) bool {
	return n.IsStateful() && len(n.OutputTypes) > 0 && isState(n.OutputTypes[0]) && (len(n.InputTypes) == 0 || !isState(n.InputTypes[0]))
}

func (c *colocation) of(n *graph.Node) *group { return c.groups[n.ID()].root() }

// joinIfAgreed joins two nodes' groups unless they want different devices, and reports whether they are now one.
func (c *colocation) joinIfAgreed(a, b *graph.Node) bool {
	first, second := c.of(a), c.of(b)
	want, agree := first.want.Merge(second.want)
	if agree && first != second {
		first.absorb(second, want)
	}
	return agree
}

// join joins two nodes' groups. If they want different devices, the one with state wins, or else the first.
func (c *colocation) join(a, b *graph.Node) error {
	if c.joinIfAgreed(a, b) {
		return nil
	}
	first, second := c.of(a), c.of(b)
	switch {
	case first.anchored && second.anchored:
		return b.Errorf("the node must be colocated with both %q on %v and %q on %v", first.name, first.want, second.name, second.want)
	case second.anchored:
		first.absorb(second, second.want)
	default:
		first.absorb(second, first.want)
	}
	return nil
}

func (c *colocation) joinRequested(n *graph.Node) error {
	for _, name := range n.Strs(colocationAttr) {
		if peer := c.graph.Node(strings.TrimPrefix(name, colocationPrefix)); peer != nil {
			if err := c.join(peer, n); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *colocation) joinStateEdges(n *graph.Node) error {
	for i, input := range n.Inputs {
		if i < len(n.InputTypes) && isState(n.InputTypes[i]) && isState(input.DType()) {
			if err := c.join(input.Node, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// joinVariantEdges keeps a tensor list on one device where it can, since it crosses whole each time.
func (c *colocation) joinVariantEdges(n *graph.Node) error {
	for _, input := range n.Inputs {
		if input.DType() == tensor.Variant {
			c.joinIfAgreed(input.Node, n)
		}
	}
	return nil
}
