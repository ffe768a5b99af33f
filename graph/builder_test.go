package graph_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestBuilderInfersTypesAndCounts(t *testing.T) {
	b := graph.NewBuilder(graph.NewRegistry())
	x, ready := b.Placeholder("x", tensor.Int64), b.Op("NoOp").Named("ready")
	sum := b.Op("AddN", x, x, b.Const(tensor.Scalar[int64](1))).Named("sum").On("/cpu:1").After(ready)
	n := built(t, b).Node(sum.Node())
	expect.Equal(t, "T", n.Type("T"), tensor.Int64)
	expect.Equal(t, "N", n.Int("N"), 3)
	expect.Equal(t, "device", n.Device, "/cpu:1")
	expect.Equal(t, "controls", names(n.Controls), []string{"ready"})
	expect.Equal(t, "a second output's name", sum.Out(1).String(), "sum:1")
}

func TestBuilderReportsMistakesAtTheEnd(t *testing.T) {
	stranger := graph.NewBuilder(graph.NewRegistry()).Placeholder("stranger", tensor.Float32)
	for want, mistake := range map[string]func(b *graph.Builder, x graph.Value){
		`no op or function called "Negg"`: func(b *graph.Builder, x graph.Value) { b.Op("Negg", x) },
		`two nodes are called "x"`:        func(b *graph.Builder, x graph.Value) { b.Op("Neg", x).Named("x") },
		`"y:0" can't be the name`:         func(b *graph.Builder, x graph.Value) { b.Op("Neg", x).Named("y:0") },
		"can't take 2 inputs":             func(b *graph.Builder, x graph.Value) { b.Op("Neg", x, x) },
		`no tensor "x:1"`:                 func(b *graph.Builder, x graph.Value) { b.Op("Neg", x.Out(1)) },
		`no tensor "x:-1"`:                func(b *graph.Builder, x graph.Value) { b.Op("Neg", x.Out(-1)) },
		"not made by this builder":        func(b *graph.Builder, _ graph.Value) { b.Op("Neg", stranger) },
		"input 0: a value was not made":   func(b *graph.Builder, _ graph.Value) { b.Op("Neg", graph.Value{}) },
		"not a node of the graph":         func(_ *graph.Builder, x graph.Value) { x.After(stranger) },
		"must be float32":                 func(b *graph.Builder, x graph.Value) { b.Op("AddV2", x, b.Const(tensor.Scalar(true))) },
		"the tensor is nil":               func(b *graph.Builder, _ graph.Value) { b.Const(nil) },
		"don't fit shape":                 func(b *graph.Builder, _ graph.Value) { b.Const(tensor.Of([]float32{1}, 2)) },
		"cycle":                           func(b *graph.Builder, x graph.Value) { x.After(b.Op("Neg", x)) },
	} {
		t.Run(want, func(t *testing.T) {
			b := graph.NewBuilder(graph.NewRegistry())
			mistake(b, b.Placeholder("x", tensor.Float32))
			_, err := b.Graph()
			expect.Error(t, err, codes.InvalidArgument, want)
			_, err = b.Function("f")
			expect.Error(t, err, codes.InvalidArgument, want)
		})
	}
}

func TestABuiltFunctionHasItsArgumentsResultsAndEffects(t *testing.T) {
	b := graph.NewBuilder(graph.NewRegistry())
	v, x := b.Arg("v", tensor.Resource), b.Arg("x", tensor.Float32)
	b.Op("AssignVariableOp", v, x).Named("store")
	def, err := b.Function("f", b.Op("Merge", x, x).Named("either").Out(1), x)
	expect.OK(t, err)
	expect.Equal(t, "results", def.GetRet(), map[string]string{"output_0": "either:value_index:0", "output_1": "x"})
	expect.Equal(t, "effects", def.GetControlRet(), map[string]string{"store": "store"})
	expect.Equal(t, "statefulness", def.GetSignature().GetIsStateful(), true)

	caller := graph.NewBuilder(graph.NewRegistry(), def)
	caller.Op("f", caller.Placeholder("v", tensor.Resource), caller.Placeholder("x", tensor.Float32)).Named("call")
	expect.Equal(t, "a call's types", built(t, caller).Node("call").OutputTypes, []tensor.DType{tensor.Int32, tensor.Float32})
}

func enter(b *graph.Builder, frame string, x graph.Value) graph.Value {
	return b.Op("Enter", x).With("frame_name", frame)
}

func TestScopesFollowNestedLoops(t *testing.T) {
	b := graph.NewBuilder(graph.NewRegistry())
	merge := b.Op("Merge", enter(b, "outer", b.Placeholder("x", tensor.Float32))).Named("merge")
	left := b.Op("Exit", enter(b, "inner", merge).Named("enter")).Named("exit")
	merge.AddInput(b.Op("NextIteration", left))
	g := built(t, b)
	scopes, err := g.Scopes()
	expect.OK(t, err)
	for name, want := range map[string]string{
		"x":     "no loop to no loop",
		"merge": `loop "outer" to loop "outer"`,
		"enter": `loop "outer" to loop "inner"`,
		"exit":  `loop "inner" to loop "outer"`,
	} {
		scope := scopes[g.Node(name).ID()]
		expect.Equal(t, name, scope.Runs.String()+" to "+scope.Outputs.String(), want)
	}
}

func TestScopesRefuseNodesThatCouldNeverRun(t *testing.T) {
	for want, mistake := range map[string]func(b *graph.Builder, x graph.Value){
		`its input "x" is in no loop`:   func(b *graph.Builder, x graph.Value) { b.Op("AddV2", enter(b, "l", x), x) },
		"must be in a loop":             func(b *graph.Builder, x graph.Value) { b.Op("Exit", x) },
		"another node enters that loop": func(b *graph.Builder, x graph.Value) { enter(b, "l", enter(b, "l", x)) },
	} {
		b := graph.NewBuilder(graph.NewRegistry())
		mistake(b, b.Placeholder("x", tensor.Float32))
		_, err := built(t, b).Scopes()
		expect.Error(t, err, codes.InvalidArgument, want)
	}
}
