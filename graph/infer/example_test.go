package infer_test

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleGraph() {
	ops := graph.NewRegistry()
	b := graph.NewBuilder(ops)
	x := b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(tensor.Unknown, 3))
	b.Op("MatMul", x, b.Const(tensor.From([3][5]float32{}))).Named("y")
	def, err := b.Graph()
	if err != nil {
		panic(err)
	}
	g, err := graph.Import(def, ops)
	if err != nil {
		panic(err)
	}
	properties, err := infer.Graph(g, infer.Options{AssumeValidFeeds: true})
	if err != nil {
		panic(err)
	}
	fmt.Println(properties.Fact(g.Node("y").Out(0)).Shape)
	// Output: [?,5]
}
