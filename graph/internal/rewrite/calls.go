package rewrite

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// maxIdentityInputs bounds the IdentityN nodes that are taken apart, since each part waits for all the inputs.
const maxIdentityInputs = 8

// removeCallGlue removes nodes left over from inlining: the ToBool of a
// predicate that is a bool already, and the IdentityN around a custom gradient.
func removeCallGlue(g *Graph) {
	parts := substitutes{}
	for _, n := range g.order {
		parts.applyTo(n)
		switch {
		case n.Op == "ToBool" && n.Inputs[0].DType() == tensor.Bool:
			if shape := g.fact(n.Inputs[0]).Shape; shape.HasRank && len(shape.Dims) == 0 {
				g.forward(n, n.Inputs[0])
				n.Device = n.Inputs[0].Node.Device // It has no work left that would be worth a transfer.
			}
		case n.Op == "IdentityN" && len(n.Inputs) <= maxIdentityInputs && !readsReference(n) && !g.Preserved[n]:
			for i, input := range n.Inputs {
				part := g.add(n, "part", "Identity", nil, input)
				part.Controls = slices.Clone(n.Controls)
				g.waitFor(part, slices.DeleteFunc(slices.Clone(n.Inputs), func(o graph.Output) bool { return o == input })...)
				parts[n.Out(i)] = part.Out(0)
			}
		}
	}
}
