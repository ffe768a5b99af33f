package graph

import (
	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Replayer is how the runtime runs an element-wise node many times with no kernel call. It is nil
// unless the node has such a built-in op, with that op's own kernel.
//
// It takes the tensors of a call that succeeded, and returns a function that computes the output
// again from whatever the inputs then hold, or nil if their shapes don't allow that.
func (n *Node) Replayer() func(output *tensor.Tensor, inputs []*tensor.Tensor) func() {
	if n.Def == nil || n.Def != builtIn().Find(n.Op) {
		return nil
	}
	return arith.Replayer(&n.Node)
}
