package rewrite

import (
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// lookAhead finds each MatMul of a list's item and weights, where the list and the weights are loop
// invariants. It gives the node the list as an input, so that it can multiply several items at once.
func lookAhead(g *Graph) {
	for _, n := range g.order {
		if n.Op != "MatMul" || n.Type("T") != tensor.Float32 || n.Bool("transpose_a") || n.Bool("transpose_b") || n.Bool(gemm.Unread) {
			continue
		}
		get, weights := n.Inputs[0].Node, n.Inputs[1].Node
		if weights.Op == "ReadVariableOp" {
			weights = weights.Inputs[0].Node
		}
		if get.Op != "TensorListGetItem" || !get.Inputs[0].Node.IsInvariant() || !weights.IsInvariant() {
			continue
		}
		hasRoom := g.fact(n.Inputs[0]).Shape.Dim(0) <= gemm.FewRows/2 // That includes an unknown size.
		if hasRoom && get.Device == n.Device && g.deviceType(n) == device.CPU && !readsReference(n) && !readsReference(get) {
			g.replace(n, "_MatMulOfItem", nil, n.Inputs[0], n.Inputs[1], get.Inputs[0], get.Inputs[1])
		}
	}
}
