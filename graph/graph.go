// Package graph holds dataflow graphs: reading, building, checking and writing
// them, and the functions that they call.
package graph

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Graph is a set of nodes with distinct names. It may be read concurrently.
type Graph struct {
	Library  *Library
	Versions *tfpb.VersionDef

	nodes    []*Node
	byName   map[string]*Node
	suffixes map[string]int // the last one tried for each name that was taken
}

// Node is a node of a graph. If its op is neither registered nor a function, it
// has no Def and no types: that is an error only if the node has to run.
type Node struct {
	op.Node
	Op       string
	Inputs   []Output
	Controls []*Node // the nodes that must run first

	id int
}

// Output is one of a node's results.
type Output struct {
	Node  *Node
	Index int
}

// New returns an empty graph.
func New(library *Library) *Graph {
	return &Graph{Library: library, byName: map[string]*Node{}, suffixes: map[string]int{}}
}

// Nodes returns the nodes, in the order that they were added. The caller must not change the slice.
func (g *Graph) Nodes() []*Node { return g.nodes }

// NodesOf returns the nodes that run an op.
func (g *Graph) NodesOf(opName string) []*Node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *Node) bool { return n.Op != opName })
}

// Node returns the node of this name, or nil.
func (g *Graph) Node(name string) *Node { return g.byName[name] }

// Add adds a node, with the type attributes that its inputs imply. If the name
// is taken it gets a suffix.
func (g *Graph) Add(name, opName string, attrs op.Attrs, inputs ...Output) (*Node, error) {
	n, err := g.bind(name, opName, attrs, inputs)
	if err != nil {
		return nil, err
	}
	return g.adopt(n), nil
}

func (g *Graph) bind(name, opName string, attrs op.Attrs, inputs []Output) (*Node, error) {
	def := g.Library.Find(opName)
	if def == nil {
		return nil, errs.AtNode(errs.Invalid("there is no op or function called %q", opName), name, opName)
	}
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		types[i] = input.DType()
	}
	attrs, err := def.InferAttrs(attrs, types)
	if err != nil {
		return nil, errs.AtNode(err, name, opName)
	}
	bound, err := def.Bind(name, attrs)
	if err != nil {
		return nil, errs.AtNode(err, name, opName)
	}
	bound.Ops = g.Library.ops
	return &Node{Node: bound, Op: opName, Inputs: slices.Clone(inputs)}, nil
}

// Copy adds a copy of a node, which may be another graph's. Its edges still lead
// where the original's do, so the caller must mend them. If the name is taken it gets a suffix.
func (g *Graph) Copy(name string, original *Node) *Node {
	n := original.clone()
	n.Name = name
	return g.adopt(n)
}

func (n *Node) clone() *Node {
	clone := *n
	clone.Inputs, clone.Controls, clone.Attrs = slices.Clone(n.Inputs), slices.Clone(n.Controls), maps.Clone(n.Attrs)
	return &clone
}

func (g *Graph) adopt(n *Node) *Node {
	for wanted := n.Name; g.byName[n.Name] != nil; {
		g.suffixes[wanted]++
		n.Name = wanted + "_" + strconv.Itoa(g.suffixes[wanted])
	}
	n.id = len(g.nodes)
	g.nodes, g.byName[n.Name] = append(g.nodes, n), n
	return n
}

// Clone returns a copy of the graph. Each node has its original's ID.
func (g *Graph) Clone() *Graph {
	clone := New(g.Library)
	clone.Versions, clone.nodes, clone.byName = g.Versions, make([]*Node, len(g.nodes)), make(map[string]*Node, len(g.nodes))
	for id, n := range g.nodes {
		clone.nodes[id] = n.clone()
		clone.byName[n.Name] = clone.nodes[id]
	}
	for _, n := range clone.nodes {
		n.Rewire(func(source *Node) *Node { return clone.nodes[source.id] })
	}
	return clone
}

// Sinks returns the nodes that no other needs.
func (g *Graph) Sinks() []*Node {
	uses := g.Uses()
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *Node) bool { return uses[n.id] > 0 })
}

// Prune removes every node but the roots and those that they need.
func (g *Graph) Prune(roots []*Node) {
	needed, count := make([]bool, len(g.nodes)), 0
	for stack := slices.Clone(roots); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !needed[n.id] {
			needed[n.id], count = true, count+1
			for source := range n.Sources {
				stack = append(stack, source)
			}
		}
	}
	if count == len(g.nodes) {
		return
	}
	kept := make([]*Node, 0, count)
	for id, n := range g.nodes {
		if needed[id] {
			n.id = len(kept)
			kept = append(kept, n)
		} else {
			delete(g.byName, n.Name)
		}
	}
	g.nodes = kept
}

// ID returns the node's place in [Graph.Nodes]. Pruning changes it.
func (n *Node) ID() int { return n.id }

// Out returns one of the node's outputs.
func (n *Node) Out(index int) Output { return Output{n, index} }

// Sources yields the node behind each input, and then each control input.
func (n *Node) Sources(yield func(*Node) bool) {
	for _, input := range n.Inputs {
		if !yield(input.Node) {
			return
		}
	}
	for _, control := range n.Controls {
		if !yield(control) {
			return
		}
	}
}

// Rewire replaces the node behind each input and control input.
func (n *Node) Rewire(replace func(*Node) *Node) {
	for i, input := range n.Inputs {
		n.Inputs[i].Node = replace(input.Node)
	}
	for i, control := range n.Controls {
		n.Controls[i] = replace(control)
	}
}

// After adds control inputs, but none that is nil or there already. It returns n.
func (n *Node) After(controls ...*Node) *Node {
	for _, control := range controls {
		if control != nil && !slices.Contains(n.Controls, control) {
			n.Controls = append(n.Controls, control)
		}
	}
	return n
}

// IsPlaceholder reports whether the node is there to be fed.
func (n *Node) IsPlaceholder() bool {
	return n.Op == "Placeholder" || n.Op == "PlaceholderV2" || n.Op == "PlaceholderWithDefault"
}

// IsStateful reports whether the node's op is known to be stateful.
func (n *Node) IsStateful() bool { return n.Def != nil && n.Def.Proto.GetIsStateful() }

// Errorf returns an INVALID_ARGUMENT error that names the node.
func (n *Node) Errorf(format string, args ...any) error {
	return errs.AtNode(errs.Invalid(format, args...), n.Name, n.Op)
}

// DType returns the output's type, which is Invalid if the node's op is unknown.
func (o Output) DType() tensor.DType {
	if o.Node == nil || o.Index >= len(o.Node.OutputTypes) {
		return tensor.Invalid
	}
	return o.Node.OutputTypes[o.Index]
}

// String returns the output's name, such as "x:0".
func (o Output) String() string { return o.Node.Name + ":" + strconv.Itoa(o.Index) }

// Replace makes a node run another op, as if [Graph.Add] had made it so. It keeps
// its name, device and control inputs, and the nodes that use it still do.
func (g *Graph) Replace(n *Node, opName string, attrs op.Attrs, inputs ...Output) error {
	other, err := g.bind(n.Name, opName, attrs, inputs)
	if err != nil {
		return err
	}
	other.Device, other.Controls, other.id = n.Device, n.Controls, n.id
	*n = *other
	return nil
}

// Uses returns how many edges leave each node, control edges among them, by ID.
func (g *Graph) Uses() []int {
	uses := make([]int, len(g.nodes))
	for _, n := range g.nodes {
		for source := range n.Sources {
			uses[source.id]++
		}
	}
	return uses
}

// Distinct sorts nodes by ID in place, and removes repeats.
func Distinct(nodes []*Node) []*Node {
	slices.SortFunc(nodes, func(a, b *Node) int { return a.ID() - b.ID() })
	return slices.Compact(nodes)
}
