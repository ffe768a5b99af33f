package compile

import (
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
)

// checkShapes refuses a graph with a node that is sure to run, and whose inputs can't fit it.
func (u *unit) checkShapes() (err error) {
	u.properties, err = infer.Graph(u.graph, infer.Options{})
	return err
}

// verifyFacts, in checking mode, gives each tensor of which something is inferred
// a consumer on its own device, which fails the step if the tensor disagrees.
func (u *unit) verifyFacts() error {
	if !u.options.Check {
		return nil
	}
	properties, err := infer.Graph(u.graph, infer.Options{Aggressive: true, KeepGoing: true})
	if err != nil {
		return err
	}
	for _, n := range u.graph.Nodes() {
		if role := n.Role(); role == graph.Enter || role == graph.Exit || role == graph.NextIteration {
			continue // They only pass on a tensor that has been checked.
		}
		for i := range n.OutputTypes {
			fact := properties.Fact(n.Out(i))
			if !fact.Shape.HasRank {
				continue
			}
			attrs := op.With("of", n.Out(i).String()+" ("+n.Op+")", "shape", fact.Shape, "entries", fact.Ints)
			verifier, err := u.graph.Add(n.Name+"/_verify", "_Verify", attrs, n.Out(i))
			if err != nil {
				return err
			}
			verifier.Device, u.roots = n.Device, append(u.roots, verifier)
		}
	}
	return nil
}
