package compile

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
)

// maxSwitchesNamed keeps an error short.
const maxSwitchesNamed = 4

// noteSwitches tells each _Retval node which Switch nodes can leave it dead, for its
// error. A dead value doesn't say where it came from, which may be another task.
func (u *unit) noteSwitches() error {
	results := u.graph.NodesOf("_Retval")
	if !slices.ContainsFunc(u.graph.Nodes(), isBranch) || len(unmergedSwitches(results...)) == 0 {
		return nil
	}
	for _, result := range results {
		if names := unmergedSwitches(result); len(names) > 0 {
			result.Attrs[graph.SwitchesAttr] = op.Attr(names)
		}
	}
	return nil
}

// isBranch reports whether a node is a Switch, and not the kind that ends a loop.
func isBranch(n *graph.Node) bool {
	return n.Role() == graph.Switch && n.Inputs[1].Node.Op != "LoopCond"
}

// unmergedSwitches names the branches that some nodes depend on, nearest first.
// It leaves out those that they reach only through a Merge, and by every alternative.
func unmergedSwitches(from ...*graph.Node) (names []string) {
	type alternative struct {
		predicate graph.Output
		index     int
	}
	var outputs []graph.Output // of branches
	reached, seen := map[alternative]bool{}, map[*graph.Node]bool{}
	walk := func(queue []*graph.Node, throughMerges bool) (merges []*graph.Node) {
		for i := 0; i < len(queue); i++ { // It grows.
			n := queue[i]
			if n.Role() == graph.Merge && !throughMerges && !slices.ContainsFunc(n.Inputs, func(o graph.Output) bool { return o.Node.IsLoopHead() }) {
				merges = append(merges, n)
				continue
			}
			for _, input := range n.Inputs {
				if isBranch(input.Node) {
					outputs, reached[alternative{predicateOf(input.Node), input.Index}] = append(outputs, input), true
				}
			}
			for source := range n.Sources {
				if !seen[source] {
					seen[source], queue = true, append(queue, source)
				}
			}
		}
		return merges
	}
	merges := walk(slices.Clone(from), false)
	direct := len(outputs)
	walk(merges, true)
	for i, o := range outputs {
		merged := i >= direct
		for index := range o.Node.OutputTypes {
			merged = merged && reached[alternative{predicateOf(o.Node), index}]
		}
		if !merged && len(names) < maxSwitchesNamed && !slices.Contains(names, o.Node.Name) {
			names = append(names, o.Node.Name)
		}
	}
	return names
}

// predicateOf returns where a Switch's predicate comes from, by way of any Identity nodes.
func predicateOf(n *graph.Node) graph.Output {
	predicate := n.Inputs[1]
	for predicate.Node.Op == "Identity" {
		predicate = predicate.Node.Inputs[0]
	}
	return predicate
}
