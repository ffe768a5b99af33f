package compile_test

import (
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAUsersElementwiseOpIsFused(t *testing.T) {
	registry := graph.NewRegistry()
	expect.OK(t, registry.Add(op.Op{
		Signature: "Triple(x: T) -> (y: T)",
		Kernel:    func(*op.Node) (op.Kernel, error) { return nil, nil },
		Elementwise: &op.Loop{Unary: func(y, x []float32) {
			for i := range y {
				y[i] = 3 * x[i]
			}
		}},
	}))
	b := graph.NewBuilder(registry)
	b.Op("Neg", b.Op("Triple", b.Placeholder("x", tensor.Float32))).Named("y")
	g, err := graph.Import(defOf(t, b), registry)
	expect.OK(t, err)
	program := compiled(t, compile.New(g, compile.Options{Cluster: &fakeCluster{}}), compile.Request{Feeds: []string{"x"}, Fetches: []string{"y"}})
	g, err = graph.Import(program.Parts[0].Graph, registry)
	expect.OK(t, err)
	fused := g.Node("y")
	expect.Equal(t, "the op of y", fused.Op, "_FusedElementwise")
	kernel, err := fused.Def.Kernel(&fused.Node)
	expect.OK(t, err)
	outputs := make([]*tensor.Tensor, 1)
	expect.OK(t, (&op.Context{Env: kernelutil.CompileTimeEnv()}).Call(kernel, []*tensor.Tensor{tensor.Of([]float32{1, 2})}, outputs))
	expect.Equal(t, "y", outputs[0].String(), "float32[2] [-3 -6]")
}

func TestAUsersOpSetsTroupesFlagsInItsSignature(t *testing.T) {
	seeded := op.With("seed2", 7)
	for _, c := range []struct {
		signature         string
		attrs             op.Attrs
		changes, portable bool
	}{
		{"F(x: T) -> ()", nil, false, false},
		{"F(x: T) -> () portable", nil, false, true},
		{"F(x: &T) -> ()", nil, true, false},
		{"F(x: &T) -> () transient", nil, false, false},
		{"F() -> () stateful", nil, true, false},
		{"F() -> () stateful transient", seeded, false, false},
		{"F() -> () stateful random", nil, false, false},
		{"F() -> () stateful random", seeded, true, false},
	} {
		var registry op.Registry
		expect.OK(t, registry.Add(op.Op{Signature: c.signature}))
		expect.Equal(t, c.signature+" changes state", registry.Find("F").ChangesState(c.attrs), c.changes)
		expect.Equal(t, c.signature+" runs on an NPU", registry.Find("F").RunsOn("NPU"), c.portable)
	}
}
