package linalg

import (
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func TestAnEinsumsCostFollowsItsEquation(t *testing.T) {
	d, x := kerneltest.New(t, Ops()), tensor.Of(make([]float32, 2000))
	for equation, isCostly := range map[string]bool{"i,i->": false, "i,j->ij": true} {
		node, _, err := d.Prepare("Einsum", op.With("equation", equation), x, x)
		if err != nil {
			t.Fatal(err)
		}
		if cost := node.CostFunc()([]*tensor.Tensor{x, x}); cost >= op.ChunkCost != isCostly {
			t.Errorf("%s costs %d ns", equation, cost)
		}
	}
}
