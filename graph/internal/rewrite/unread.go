package rewrite

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/op"
)

// markUnread skips the arithmetic of products that are only control inputs. TensorFlow's optimizers
// make each update wait for all of its layer's gradients, even that of the model's input.
// The node stays, since its operands may not fit and the step must then fail.
func markUnread(g *Graph) {
	read := make([]bool, len(g.Nodes()))
	for _, root := range g.Roots {
		read[root.ID()] = true
	}
	for _, n := range g.order {
		for _, input := range n.Inputs {
			read[input.Node.ID()] = true
		}
	}
	products := []string{"MatMul", "Conv2DBackpropInput", "Conv3DBackpropInputV2"}
	for _, n := range g.order {
		if !read[n.ID()] && slices.Contains(products, n.Op) && !n.Bool(gemm.Unread) {
			attrs := maps.Clone(n.Attrs)
			attrs[gemm.Unread] = op.Attr(true)
			g.replace(n, n.Op, attrs, n.Inputs...)
		}
	}
}
