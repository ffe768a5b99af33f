package compile_test

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Users meet the compiler through a runtime, to which they can add passes.
func ExamplePass() {
	ctx := context.Background()
	rt, err := troupe.New(ctx)
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	err = rt.Passes().Add(compile.Pass{Name: "no softmax", Phase: compile.BeforePlacement, Run: func(_ context.Context, s *compile.State) error {
		if slices.ContainsFunc(s.Graph.Nodes(), func(n *graph.Node) bool { return n.Op == "Softmax" }) {
			return errs.New(codes.PermissionDenied, "this service returns only logits")
		}
		return nil
	}})
	if err != nil {
		panic(err)
	}
	model, err := rt.Load(ctx, "../../testdata/digits")
	if err != nil {
		panic(err)
	}
	_, err = model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.From([1][64]float32{})})
	fmt.Println(errs.Code(err))
	// Output: PermissionDenied
}

func ExamplePartition() {
	const first, second = "/job:a/replica:0/task:0/device:CPU:0", "/job:b/replica:0/task:0/device:CPU:0"
	ops := graph.NewRegistry()
	b := graph.NewBuilder(ops)
	b.Op("Neg", b.Placeholder("x", tensor.Float32).On(first)).On(second)
	def, err := b.Graph()
	if err != nil {
		panic(err)
	}
	g, err := graph.Import(def, ops)
	if err != nil {
		panic(err)
	}
	parts, err := compile.Partition(g, compile.PartitionOptions{})
	if err != nil {
		panic(err)
	}
	for _, name := range []string{first, second} {
		for _, node := range parts[name].GetNode() {
			fmt.Println(name[:6], node.GetOp())
		}
	}
	// Unordered output:
	// /job:a Placeholder
	// /job:a _Send
	// /job:b _Recv
	// /job:b Neg
}
