package hosted_test

import (
	"fmt"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// collatzGraph has a branch in a loop in a loop. Its "total" adds up how many halvings
// and triplings bring each number from "n" down to 2 to one.
func collatzGraph(t *testing.T) *tfpb.GraphDef {
	type values = []graph.Value
	ops := graph.NewRegistry()
	var library []*tfpb.FunctionDef
	define := func(body func(b *graph.Builder, n, count graph.Value) values) *tfpb.NameAttrList {
		b := graph.NewBuilder(ops)
		def, err := b.Function(fmt.Sprint("f", len(library)), body(b, b.Arg("n", tensor.Int32), b.Arg("count", tensor.Int32))...)
		expect.OK(t, err)
		library = append(library, def)
		return &tfpb.NameAttrList{Name: def.GetSignature().GetName()}
	}
	with := func(b *graph.Builder, name string, x graph.Value, y int32) graph.Value {
		return b.Op(name, x, b.Const(tensor.Scalar(y)))
	}
	aboveOne := define(func(b *graph.Builder, n, _ graph.Value) values { return values{with(b, "Greater", n, 1)} })
	halve := define(func(b *graph.Builder, n, _ graph.Value) values { return values{with(b, "FloorDiv", n, 2)} })
	triple := define(func(b *graph.Builder, n, _ graph.Value) values {
		return values{with(b, "AddV2", with(b, "Mul", n, 3), 1)}
	})
	inner := define(func(b *graph.Builder, n, count graph.Value) values {
		next := b.Op("If", with(b, "FloorMod", n, 2), n, count).With("then_branch", triple).With("else_branch", halve).With("Tout", []tensor.DType{tensor.Int32})
		return values{next, with(b, "AddV2", count, 1)}
	})
	outer := define(func(b *graph.Builder, n, count graph.Value) values {
		return values{with(b, "Sub", n, 1), b.Op("While", n, count).With("cond", aboveOne).With("body", inner).Out(1)}
	})
	b := graph.NewBuilder(ops, library...)
	loop := b.Op("While", b.Placeholder("n", tensor.Int32), b.Const(tensor.Scalar[int32](0))).With("cond", aboveOne).With("body", outer)
	b.Op("Identity", loop.Out(1)).Named("total")
	def, err := b.Graph()
	expect.OK(t, err)
	return def
}

func collatz(n int32) (total int32) {
	for ; n > 1; n-- {
		for x := n; x > 1; total++ {
			x = [...]int32{x / 2, 3*x + 1}[x%2]
		}
	}
	return total
}

func TestScatteredLoopsAndBranchesAgreeWithGo(t *testing.T) {
	def := collatzGraph(t)
	onEveryNetwork(t, 4, func(t *testing.T, places []place) {
		rt, nodes := startCluster(t, places)
		for seed := range uint64(4) {
			model, err := rt.LoadGraph(t.Context(), def, troupe.WithPlacement(compile.Scatter(seed)))
			expect.OK(t, err)
			for _, n := range []int32{1, 2, 6} {
				out, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"n": tensor.Scalar(n)}, Fetches: []string{"total"}})
				expect.OK(t, err)
				expect.Equal[any](t, fmt.Sprintf("the total for %d with seed %d", n, seed), out["total"].At(0), collatz(n))
			}
		}
		for _, node := range nodes {
			expect.Equal(t, "whether "+node.Name().String()+" received any value", node.Stats().Keys > 0, true)
		}
	})
}
