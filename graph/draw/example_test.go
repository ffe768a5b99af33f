package draw_test

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/draw"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleLayout() {
	b := graph.NewBuilder(graph.NewRegistry())
	x := b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(256))
	b.Op("Neg", b.Op("Exp", x).Named("e").On("/cpu:0")).Named("y").On("/cpu:1")
	def, err := b.Graph()
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithDevices(2))
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	model, err := rt.LoadGraph(ctx, def)
	if err != nil {
		panic(err)
	}
	program, err := model.Compile(ctx, troupe.Step{Feeds: troupe.Tensors{"x": nil}, Fetches: []string{"y"}})
	if err != nil {
		panic(err)
	}
	layout, err := model.Survey(program)
	if err != nil {
		panic(err)
	}
	for _, cut := range layout.Cuts {
		fmt.Println(cut.Name, cut.Spec, "crosses, in", cut.Size)
	}
	fmt.Printf("%.7s\n", layout.DOT(draw.DefaultBoxes))
	// Output:
	// e:0 float32[256] crosses, in 1.0 KiB
	// digraph
}
