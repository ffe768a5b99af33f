package graph

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Validate checks that each node has the inputs that its signature asks for, and
// that the only cycles are loops: those that pass through a NextIteration node.
func (g *Graph) Validate() error {
	for _, n := range g.nodes {
		if err := g.checkInputs(n); err != nil {
			return err
		}
	}
	_, err := g.Sorted()
	return err
}

func (g *Graph) checkInputs(n *Node) error {
	for source := range n.Sources {
		if source == nil || g.byName[source.Name] != source {
			return n.Errorf("an input is not a node of the graph")
		}
	}
	// In a function, one name can stand for all the outputs of an op, so an unknown one hides how many there are.
	if n.Def == nil || slices.ContainsFunc(n.Inputs, func(o Output) bool { return o.Node.Def == nil }) && len(n.Inputs) < len(n.InputTypes) {
		return nil
	}
	if len(n.Inputs) != len(n.InputTypes) {
		return n.Errorf("the node has %d inputs, but needs %d", len(n.Inputs), len(n.InputTypes))
	}
	for i, input := range n.Inputs {
		got, want := input.DType(), n.InputTypes[i]
		if input.Node.Def != nil && got != want && got.Base() != want && got != tensor.Invalid && want != tensor.Invalid {
			return n.Errorf("input %d must be %v, but %q is %v", i, want, input.String(), got)
		}
	}
	return nil
}

// Sorted returns the nodes with each after its sources, the back edges of loops
// aside. If there is no such order, the error shows a cycle.
func (g *Graph) Sorted() ([]*Node, error) {
	// The edges from each node are a list, threaded through one slice. Place 0 ends a list.
	type edge struct{ consumer, next int32 }
	waiting, firstEdge := make([]int32, len(g.nodes)), make([]int32, len(g.nodes))
	edges, order := make([]edge, 1, 2*len(g.nodes)+1), make([]*Node, 0, len(g.nodes))
	for _, n := range slices.Backward(g.nodes) { // So that each list is in the nodes' order.
		for source := range n.Sources {
			if !isBackEdge(source, n) {
				waiting[n.id]++
				edges = append(edges, edge{int32(n.id), firstEdge[source.id]})
				firstEdge[source.id] = int32(len(edges) - 1)
			}
		}
		if waiting[n.id] == 0 {
			order = append(order, n)
		}
	}
	slices.Reverse(order)
	for next := 0; next < len(order); next++ {
		for at := firstEdge[order[next].id]; at != 0; at = edges[at].next {
			id := edges[at].consumer
			if waiting[id]--; waiting[id] == 0 {
				order = append(order, g.nodes[id])
			}
		}
	}
	if len(order) < len(g.nodes) {
		return nil, g.cycleAmong(func(n *Node) bool { return waiting[n.id] > 0 })
	}
	return order, nil
}

func isBackEdge(source, consumer *Node) bool {
	return consumer.Role() == Merge && source.Role() == NextIteration
}

// cycleAmong follows stuck sources, of which every stuck node has one, until it comes round.
func (g *Graph) cycleAmong(stuck func(*Node) bool) error {
	const maxShown = 12
	var path []string
	placeInPath := map[*Node]int{}
	n := g.nodes[slices.IndexFunc(g.nodes, stuck)]
	for placeInPath[n] == 0 {
		path = append(path, strconv.Quote(n.Name))
		placeInPath[n] = len(path)
		for source := range n.Sources {
			if stuck(source) && !isBackEdge(source, n) {
				n = source
				break
			}
		}
	}
	cycle := path[placeInPath[n]-1:]
	if len(cycle) > maxShown {
		cycle = append(cycle[:maxShown], "...")
	}
	return errs.Invalid("the graph has a cycle: %s needs %q", strings.Join(cycle, " needs "), n.Name)
}
