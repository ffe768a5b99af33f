package infer_test

import (
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

var ops = func() *op.Registry {
	registry := graph.NewRegistry()
	if err := registry.Add(
		op.Op{Signature: "Floats() -> (value: float32) {shape: shape} stateful", Shape: func(in *op.Inference) error {
			in.Outputs[0].Shape = in.Shape("shape")
			return nil
		}},
		op.Op{Signature: "Coin() -> (value: bool) stateful", Shape: op.ScalarShape},
		op.Op{Signature: "Broken() -> (value: float32)", Shape: op.SameShape},
	); err != nil {
		panic(err)
	}
	return registry
}()

var (
	sound    = infer.Options{}
	trusting = infer.Options{AssumeValidFeeds: true}
	oneFloat = []tensor.DType{tensor.Float32}
)

func floats(b *graph.Builder, dims ...int) graph.Value {
	return b.Op("Floats").With("shape", tensor.Ranked(dims...))
}

func ints(b *graph.Builder, entries ...int32) graph.Value {
	return b.Const(tensor.Of(entries, len(entries)))
}

func scalar(b *graph.Builder, value int32) graph.Value { return b.Const(tensor.Scalar(value)) }

func doubled(b *graph.Builder, x graph.Value) graph.Value {
	return b.Op("ConcatV2", x, x, scalar(b, 0))
}

// misfit adds a product that can't be right.
func misfit(b *graph.Builder) graph.Value {
	return b.Op("MatMul", floats(b, 2, 3), floats(b, 4, 5)).Named("misfit")
}

// loop adds a loop of one value, and returns its Exit.
func loop(b *graph.Builder, first graph.Value, body func(graph.Value) graph.Value) graph.Value {
	merge := b.Op("Merge", b.Op("Enter", first).With("frame_name", first.Node())).With("N", 2)
	s := b.Op("Switch", merge, b.Op("LoopCond", b.Op("Coin").After(merge)))
	merge.AddInput(b.Op("NextIteration", body(b.Op("Identity", s.Out(1)))))
	return b.Op("Exit", s)
}

// function returns a function from a float to a float.
func function(t *testing.T, name string, body func(*graph.Builder, graph.Value) graph.Value) *tfpb.FunctionDef {
	t.Helper()
	b := graph.NewBuilder(ops)
	def, err := b.Function(name, body(b, b.Arg("x", tensor.Float32)))
	expect.OK(t, err)
	return def
}

func named(name string) *tfpb.NameAttrList { return &tfpb.NameAttrList{Name: name} }

func call(b *graph.Builder, name string, x graph.Value) graph.Value {
	return b.Op("PartitionedCall", x).With("f", named(name)).With("Tout", oneFloat)
}

func imported(t *testing.T, b *graph.Builder) *graph.Graph {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	g, err := graph.Import(def, ops)
	expect.OK(t, err)
	return g
}

func inferred(t *testing.T, g *graph.Graph, options infer.Options) *infer.Properties {
	t.Helper()
	properties, err := infer.Graph(g, options)
	expect.OK(t, err)
	return properties
}

// expectShapes checks the shapes of some values.
func expectShapes(t *testing.T, b *graph.Builder, options infer.Options, want map[graph.Value]string) {
	t.Helper()
	g := imported(t, b)
	properties := inferred(t, g, options)
	for value, shape := range want {
		output, err := g.Output(value.String())
		expect.OK(t, err)
		expect.Equal(t, "the shape of "+value.String(), properties.Fact(output).Shape.String(), shape)
	}
}
