package remapped

import (
	"maps"

	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type value = fused.Value

// expansion is the subgraph of one node.
type expansion struct{ *fused.Subgraph }

// expandFunc adds a node's steps to its expansion, and returns its outputs.
type expandFunc func(e *expansion) []value

func (expand expandFunc) op(registry *op.Registry, signature string, cost kernelutil.CostFunc) op.Op {
	return fused.Expansion(func(g *fused.Subgraph) []value { return expand(&expansion{g}) }).Op(registry, signature, cost)
}

// like adds an op that has the node's own attributes, but for some changes.
func (e *expansion) like(name string, changes op.Attrs, inputs ...value) value {
	attrs := maps.Clone(e.Attrs)
	maps.Copy(attrs, changes)
	return e.Add(name, attrs, inputs...)
}

func (e *expansion) constant(t *tensor.Tensor) value {
	return e.Add("Const", op.With("dtype", t.DType(), "value", t))
}

// number returns a scalar of the node's type.
func (e *expansion) number(x float64) value {
	return e.Add("Cast", op.With("DstT", e.Type("T")), e.constant(tensor.Scalar(x)))
}

func (e *expansion) apply(name string, inputs ...value) value { return e.Add(name, nil, inputs...) }
