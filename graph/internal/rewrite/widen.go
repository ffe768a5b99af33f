package rewrite

import (
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// foldWidening lets a float32 product read narrow weights as they are. It then widens
// them once, as it packs them, where a Cast would make new weights to pack for each step.
func foldWidening(g *Graph) {
	for _, n := range g.order {
		if n.Op != "MatMul" && n.Op != "BatchMatMulV2" || n.Type("T") != tensor.Float32 || n.Bool(gemm.Unread) || !g.isOnCPU(n) {
			continue
		}
		cast := g.producer(n, 1, "Cast")
		if cast == nil || !linalg.CanWiden(cast.InputTypes[0]) {
			continue
		}
		isMatrix := func(o graph.Output) bool { return len(g.fact(o).Shape.Dims) == 2 }
		if isMatrix(n.Inputs[1]) && (n.Op != "MatMul" || isMatrix(n.Inputs[0])) { // A MatMul refuses any other rank.
			flipX, flipY := n.Bool("transpose_a") || n.Bool("adj_x"), n.Bool("transpose_b") || n.Bool("adj_y")
			g.replace(n, "BatchMatMulV3", op.With("Tout", tensor.Float32, "adj_x", flipX, "adj_y", flipY, linalg.Widens, true), n.Inputs[0], cast.Inputs[0])
		}
	}
}
