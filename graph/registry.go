package graph

import (
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/kernels/arith"
	"github.com/tensortroupe/troupe/graph/internal/kernels/array"
	"github.com/tensortroupe/troupe/graph/internal/kernels/collective"
	"github.com/tensortroupe/troupe/graph/internal/kernels/conv"
	"github.com/tensortroupe/troupe/graph/internal/kernels/flow"
	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/internal/kernels/image"
	"github.com/tensortroupe/troupe/graph/internal/kernels/linalg"
	"github.com/tensortroupe/troupe/graph/internal/kernels/list"
	"github.com/tensortroupe/troupe/graph/internal/kernels/nn"
	"github.com/tensortroupe/troupe/graph/internal/kernels/order"
	"github.com/tensortroupe/troupe/graph/internal/kernels/random"
	"github.com/tensortroupe/troupe/graph/internal/kernels/remapped"
	"github.com/tensortroupe/troupe/graph/internal/kernels/saver"
	"github.com/tensortroupe/troupe/graph/internal/kernels/segment"
	"github.com/tensortroupe/troupe/graph/internal/kernels/signal"
	"github.com/tensortroupe/troupe/graph/internal/kernels/snapshot"
	"github.com/tensortroupe/troupe/graph/internal/kernels/sparse"
	"github.com/tensortroupe/troupe/graph/internal/kernels/state"
	"github.com/tensortroupe/troupe/graph/internal/kernels/table"
	"github.com/tensortroupe/troupe/graph/internal/kernels/tensorarray"
	"github.com/tensortroupe/troupe/graph/internal/kernels/text"
	"github.com/tensortroupe/troupe/graph/op"
)

// NewRegistry returns a registry of the built-in ops, to which more can be added.
func NewRegistry() *op.Registry { return builtIn().Clone() }

// IsBuiltIn reports whether an op is one of Troupe's own, rather than a user's.
func IsBuiltIn(def *op.Def) bool {
	own := builtIn().Find(def.Proto.GetName())
	return own != nil && own.Proto == def.Proto
}

var builtIn = sync.OnceValue(func() *op.Registry {
	ops := new(op.Registry)
	if err := ops.Add(slices.Concat(
		arith.Ops(),
		array.Ops(),
		collective.Ops(),
		conv.Ops(),
		flow.Ops(),
		fused.Ops(ops),
		image.Ops(),
		linalg.Ops(),
		list.Ops(),
		nn.Ops(),
		order.Ops(),
		random.Ops(),
		saver.Ops(),
		segment.Ops(),
		signal.Ops(),
		snapshot.Ops(),
		sparse.Ops(),
		state.Ops(),
		table.Ops(),
		tensorarray.Ops(),
		text.Ops(),
	)...); err != nil {
		panic(err) // Every test would show this.
	}
	if err := ops.Add(remapped.Ops(ops)...); err != nil { // They are made of the others.
		panic(err)
	}
	return ops
})
