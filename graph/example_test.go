package graph_test

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleBuilder() {
	b := graph.NewBuilder(graph.NewRegistry())
	x := b.Placeholder("x", tensor.Float32)
	b.Op("AddV2", b.Op("Square", x).Named("square"), x).On("/task:1").Named("y")
	def, err := b.Graph()
	if err != nil {
		panic(err)
	}
	for _, node := range def.GetNode() {
		fmt.Println(node.GetName(), "=", node.GetOp(), node.GetInput())
	}
	// Output:
	// x = Placeholder []
	// square = Square [x]
	// y = AddV2 [square x]
}

func ExampleImport() {
	def, err := graph.Parse([]byte(`
		node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
		node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT32 } } }`))
	if err != nil {
		panic(err)
	}
	g, err := graph.Import(def, graph.NewRegistry())
	if err != nil {
		panic(err)
	}
	for _, sink := range g.Sinks() {
		fmt.Println(sink.Out(0), "is the", sink.Out(0).DType(), sink.Op, "of", sink.Inputs[0])
	}
	// Output: y:0 is the int32 Neg of x:0
}
