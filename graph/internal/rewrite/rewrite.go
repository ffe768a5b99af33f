// Package rewrite holds the built-in optimizers. They work on a placed graph whose
// functions have been inlined, and take time in proportion to its size.
//
// Each keeps what a step can observe: which nodes with effects run, and in what
// order; which values are dead; when a reference is read; which errors are raised;
// and which device does each piece of work. Most turn a node into a Const or an
// Identity where it stands, and leave it to the dependency optimizer to bypass it.
package rewrite

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
)

// Graph is a graph that is being optimized.
type Graph struct {
	*graph.Graph
	// Roots are the nodes that must run. A pass may put others in their place.
	Roots []*graph.Node
	// Preserved nodes stay, under their names and with their users. Each must be a root.
	Preserved map[*graph.Node]bool
	// Properties are inferred on first use, if they are nil.
	Properties *infer.Properties

	order   []*graph.Node // each node after its sources; nil when it must be found again
	changed bool
	kinds   map[string]string // the type of each device
	err     error             // the first from add or replace
}

// Run runs a pass, and prunes what it has left unused.
func (g *Graph) Run(p Pass) (err error) {
	if g.order == nil {
		if g.order, err = g.Sorted(); err != nil {
			return err
		}
	}
	g.changed = false
	if p.run(g); g.changed {
		g.Prune(g.Roots)
		g.order = nil
	}
	return g.err
}

func (g *Graph) fact(o graph.Output) op.Fact {
	if g.Properties == nil {
		var err error
		if g.Properties, err = infer.Graph(g.Graph, infer.Options{KeepGoing: true}); err != nil {
			g.Properties, g.err = new(infer.Properties), cmp.Or(g.err, err)
		}
	}
	return g.Properties.Fact(o)
}

func (g *Graph) deviceType(n *graph.Node) string {
	kind, ok := g.kinds[n.Device]
	if !ok {
		if g.kinds == nil {
			g.kinds = map[string]string{}
		}
		name, _ := device.Parse(n.Device) // Placement wrote it.
		kind, g.kinds[n.Device] = name.Type(), name.Type()
	}
	return kind
}

// add adds a node on the device of another. After an error it returns that other.
func (g *Graph) add(beside *graph.Node, suffix, opName string, attrs op.Attrs, inputs ...graph.Output) *graph.Node {
	n, err := g.Add(beside.Name+"/_"+suffix, opName, attrs, inputs...)
	if err != nil {
		g.err = cmp.Or(g.err, err)
		return beside
	}
	n.Device, g.changed = beside.Device, true
	return n
}

func (g *Graph) replace(n *graph.Node, opName string, attrs op.Attrs, inputs ...graph.Output) {
	g.err, g.changed = cmp.Or(g.err, g.Replace(n, opName, attrs, inputs...)), true
}

// anchor returns a node that is dead just when a tensor is, for use as a control input.
func (g *Graph) anchor(o graph.Output) *graph.Node {
	if o.Node.Role() == graph.Switch {
		return g.add(o.Node, "taken", "Identity", nil, o)
	}
	return o.Node
}

// waitFor makes n wait for tensors that it no longer reads.
func (g *Graph) waitFor(n *graph.Node, dropped ...graph.Output) {
	for _, o := range dropped {
		if !isFreeConstant(o.Node) {
			n.Controls = append(n.Controls, g.anchor(o))
		}
	}
	n.Controls = graph.Distinct(n.Controls)
}

// forward makes n an Identity of value, which still waits for the inputs that it drops.
func (g *Graph) forward(n *graph.Node, value graph.Output, dropped ...graph.Output) {
	g.waitFor(n, dropped...)
	g.replace(n, "Identity", nil, value)
}

// substitutes are tensors to use in place of others.
type substitutes map[graph.Output]graph.Output

func (s substitutes) applyTo(n *graph.Node) {
	for i, input := range n.Inputs {
		if other, ok := s[input]; ok {
			n.Inputs[i] = other
		}
	}
}

// isFreeConstant reports whether a node is a Const that waits for nothing, and so is in no branch or loop.
func isFreeConstant(n *graph.Node) bool { return n.Op == "Const" && len(n.Controls) == 0 }

// readsReference reports whether it matters just when a node runs.
func readsReference(n *graph.Node) bool {
	return slices.ContainsFunc(n.Inputs, func(o graph.Output) bool { return o.DType().IsRef() })
}

// sideUsed returns the nodes of which an output other than the first is used.
func (g *Graph) sideUsed() map[*graph.Node]bool {
	used := map[*graph.Node]bool{}
	for _, n := range g.order {
		for _, input := range n.Inputs {
			if input.Index > 0 {
				used[input.Node] = true
			}
		}
	}
	return used
}
