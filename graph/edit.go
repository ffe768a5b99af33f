package graph

import "github.com/tensortroupe/troupe/graph/op"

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

// Ops returns the registry in which the library finds ops.
func (l *Library) Ops() *op.Registry { return l.ops }
