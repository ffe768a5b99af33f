package optimize_test

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExamplePlugin() {
	squares := optimize.Plugin{
		DeviceType: device.CPU,
		Switches:   optimize.Switches{optimize.Remapping: optimize.Off}, // Fusion would run first, and hide the Mul.
		Optimize: func(_ context.Context, _ any, item *optimize.Item) (*graph.Graph, error) {
			for _, n := range item.Graph.Nodes() {
				if n.Op == "Mul" && n.Inputs[0] == n.Inputs[1] {
					fmt.Println(n.Name, "becomes a Square")
					if err := item.Graph.Replace(n, "Square", nil, n.Inputs[0]); err != nil {
						return nil, err
					}
				}
			}
			return item.Graph, nil
		},
	}

	b := graph.NewBuilder(graph.NewRegistry())
	x := b.Placeholder("x", tensor.Float32)
	b.Op("AddV2", b.Op("Mul", x, x).Named("square"), x).Named("y")
	def, err := b.Graph()
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithPlugins(squares))
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	model, err := rt.LoadGraph(ctx, def)
	if err != nil {
		panic(err)
	}
	fmt.Println(model.Run(ctx, troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar[float32](3)}, Fetches: []string{"y"}}))
	// Output:
	// square becomes a Square
	// map[y:float32[] 12] <nil>
}
