package infer_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func TestEachStageOfASpreadGraphHasTensorProperties(t *testing.T) {
	const floatTenByOne = "\x08\x01\x12\x08\x12\x02\x08\x0a\x12\x02\x08\x01" // as TensorFlow serializes it
	b := graph.NewBuilder(ops)
	x := b.Op("RandomStandardNormal", ints(b, 10, 1)).With("dtype", tensor.Float32)
	for stage := range 4 {
		x = b.Op("AddN", x).Named(fmt.Sprint("stage", stage)).On(device.Task("worker", stage%3).Device(device.CPU, 0).String())
	}
	g := imported(t, b)
	properties := inferred(t, g, sound)
	for stage := range 4 {
		n := g.Node(fmt.Sprint("stage", stage))
		for _, described := range [][]*tfpb.OpInfo_TensorProperties{properties.Inputs(n), properties.Outputs(n)} {
			expect.Equal(t, "the number of tensors", len(described), 1)
			spec := tensor.Spec{DType: tensor.DType(described[0].GetDtype()), Shape: tensor.ShapeFromProto(described[0].GetShape())}
			expect.Equal(t, "the tensor", spec.String(), "float32[10,1]")
			wire, err := proto.Marshal(described[0])
			expect.OK(t, err)
			expect.Equal(t, "its serialized form", string(wire), floatTenByOne)
		}
	}
}

func TestEachOptionChangesWhatIsInferred(t *testing.T) {
	b := graph.NewBuilder(ops)
	b.Op("Neg", b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(-1, 3))).Named("fed")
	b.Op("Fill", b.Op("Square", ints(b, 2, 3)), scalar(b, 0)).Named("filled")
	b.Op("Identity", ints(b, 7)).Named("seven")
	g := imported(t, b)
	report := func(options infer.Options) [4]string {
		p := inferred(t, g, options)
		shape := func(name string) string { return tensor.ShapeFromProto(p.Outputs(g.Node(name))[0].GetShape()).String() }
		value := func(described []*tfpb.OpInfo_TensorProperties) string {
			if described[0].GetValue() == nil {
				return "none"
			}
			value, err := tensor.FromProto(described[0].GetValue())
			expect.OK(t, err)
			return fmt.Sprint(tensor.MustData[int32](value))
		}
		return [4]string{shape("fed"), shape("filled"), value(p.Inputs(g.Node("seven"))), value(p.Outputs(g.Node("seven")))}
	}
	for options, want := range map[infer.Options][4]string{
		{}:                       {"[...]", "[?,?]", "none", "none"},
		{AssumeValidFeeds: true}: {"[?,3]", "[?,?]", "none", "none"},
		{Aggressive: true}:       {"[...]", "[4,9]", "none", "none"},
		{InputValues: true}:      {"[...]", "[?,?]", "[7]", "none"},
		{OutputValues: true}:     {"[...]", "[?,?]", "none", "[7]"},
	} {
		expect.Equal(t, fmt.Sprintf("with %+v", options), report(options), want)
	}
}

func TestAggressiveInferenceRunsNothingLargeRandomOrFailing(t *testing.T) {
	b := graph.NewBuilder(ops)
	left := []graph.Value{
		b.Op("Fill", ints(b, 1<<20, 1<<20), scalar(b, 1)),
		b.Op("RandomUniform", ints(b, 2)).With("dtype", tensor.Float32),
		b.Op("FloorDiv", scalar(b, 1), scalar(b, 0)),
		b.Op("PlaceholderWithDefault", scalar(b, 1)).With("shape", tensor.Ranked()),
	}
	g := imported(t, b)
	properties := inferred(t, g, infer.Options{Aggressive: true, AssumeValidFeeds: true})
	for _, v := range left {
		expect.Equal(t, v.String()+" has a value", properties.Fact(g.Node(v.Node()).Out(0)).Value != nil, false)
	}
}

func TestShapesThatAGraphComputesAreFollowed(t *testing.T) {
	b := graph.NewBuilder(ops)
	x := floats(b, -1, 4, 6)
	size := func(axis int32) graph.Value {
		return b.Op("StridedSlice", b.Op("Shape", x), ints(b, axis), ints(b, axis+1), ints(b, 1)).With("shrink_axis_mask", 1)
	}
	expectShapes(t, b, sound, map[graph.Value]string{
		b.Op("Reshape", x, b.Op("Pack", size(0), size(2), scalar(b, 2), scalar(b, 2))): "[?,6,2,2]",
		b.Op("Range", scalar(b, 1), size(1), scalar(b, 1)):                             "[3]",
	})
}

func TestNothingUnenforcedIsTrustedUnlessAsked(t *testing.T) {
	b := graph.NewBuilder(ops)
	pair := tensor.Ranked(2)
	handle := b.Op("VarHandleOp").With("dtype", tensor.Float32).With("shape", pair)
	reference := b.Op("VariableV2").With("dtype", tensor.Float32).With("shape", pair)
	unknown, declared := map[graph.Value]string{}, map[graph.Value]string{}
	for _, v := range []graph.Value{
		b.Op("ReadVariableOp", b.Op("Identity", handle)).With("dtype", tensor.Float32),
		b.Op("Identity", reference),
		b.Op("Identity", b.Op("Assign", reference, floats(b, 2))),
		b.Placeholder("x", tensor.Float32).With("shape", pair),
		b.Op("PlaceholderWithDefault", floats(b, 3)).With("shape", pair),
	} {
		unknown[v], declared[v] = "[...]", "[2]"
	}
	annotated := b.Placeholder("y", tensor.Float32).With("_output_shapes", []tensor.PartialShape{pair})
	unknown[annotated], declared[annotated] = "[...]", "[...]"
	unknown[b.Arg("checked", tensor.Float32).With(infer.FeedShapeAttr, pair)] = "[2]"
	expectShapes(t, b, sound, unknown)
	expectShapes(t, b, trusting, declared)
}

func TestALoopForgetsOnlyWhatItChanges(t *testing.T) {
	b := graph.NewBuilder(ops)
	grow := func(x graph.Value) graph.Value { return doubled(b, x) }
	sizes := loop(b, ints(b, 2, 3), func(v graph.Value) graph.Value { return b.Op("GatherV2", v, ints(b, 0, 0), scalar(b, 0)) })
	list := func(dims ...int32) graph.Value {
		return b.Op("TensorListReserve", ints(b, dims...), scalar(b, 1)).With("element_dtype", tensor.Float32)
	}
	lists := loop(b, list(2, 3), func(v graph.Value) graph.Value { return list(2, 4).After(v) })
	expectShapes(t, b, sound, map[graph.Value]string{
		loop(b, floats(b, 2, 3), func(x graph.Value) graph.Value { return b.Op("Neg", x) }):   "[2,3]",
		loop(b, floats(b, 2, 3), func(x graph.Value) graph.Value { return loop(b, x, grow) }): "[?,3]",
		loop(b, floats(b, 2, 3), grow): "[?,3]",
		loop(b, floats(b, 2), func(x graph.Value) graph.Value { return b.Op("Pack", x) }):                   "[...]",
		b.Op("Fill", sizes, scalar(b, 0)):                                                                   "[2,?]",
		b.Op("TensorListGetItem", lists, scalar(b, 0), ints(b, 2, 3)).With("element_dtype", tensor.Float32): "[2,?]",
	})
}

func TestAMergeKeepsOnlyAValueThatAllItsInputsHave(t *testing.T) {
	b := graph.NewBuilder(ops)
	alike := b.Op("Merge", b.Const(tensor.Scalar[float32](1)), b.Const(tensor.Scalar[float32](1)))
	unlike := b.Op("Merge", b.Const(tensor.Scalar[float32](1)), b.Const(tensor.Scalar[float32](2)))
	counter := loop(b, scalar(b, 0), func(i graph.Value) graph.Value { return b.Op("AddV2", i, scalar(b, 1)) })
	g := imported(t, b)
	properties := inferred(t, g, infer.Options{Aggressive: true})
	for v, want := range map[graph.Value]bool{alike: true, unlike: false, counter: false} {
		expect.Equal(t, v.String()+" has a value", properties.Fact(g.Node(v.Node()).Out(0)).Value != nil, want)
	}
}

func TestShapesPassThroughFunctions(t *testing.T) {
	b := graph.NewBuilder(ops,
		function(t, "double", doubled),
		function(t, "negate", func(b *graph.Builder, x graph.Value) graph.Value { return b.Op("Neg", x) }),
		function(t, "coin", func(b *graph.Builder, _ graph.Value) graph.Value { return b.Op("Coin") }),
		function(t, "endless", func(b *graph.Builder, x graph.Value) graph.Value { return call(b, "endless", x) }),
	)
	x := floats(b, 2, 3)
	branch := func(then, otherwise string) graph.Value {
		return b.Op("If", b.Op("Coin"), x).With("then_branch", named(then)).With("else_branch", named(otherwise)).With("Tout", oneFloat)
	}
	repeat := func(body string) graph.Value {
		return b.Op("While", x).With("cond", named("coin")).With("body", named(body))
	}
	choice := b.Op("Case", scalar(b, 0), x).With("branches", []*tfpb.NameAttrList{named("negate"), named("double")}).With("Tout", oneFloat)
	expectShapes(t, b, sound, map[graph.Value]string{
		call(b, "double", b.Op("double", x)): "[8,3]",
		branch("double", "double"):           "[4,3]",
		branch("double", "negate"):           "[?,3]",
		branch("double", "absent"):           "[...]",
		choice:                               "[?,3]",
		repeat("negate"):                     "[2,3]",
		repeat("double"):                     "[?,3]",
		call(b, "endless", x):                "[...]",
	})
}

func TestAFaultIsAnErrorOnlyIfItsNodeIsSureToRun(t *testing.T) {
	faulty := function(t, "faulty", func(b *graph.Builder, _ graph.Value) graph.Value { return misfit(b) })
	sides := func(b *graph.Builder) (left, right graph.Value) {
		s := b.Op("Switch", floats(b), b.Op("Coin"))
		return b.Op("Identity", s), b.Op("Identity", s.Out(1))
	}
	for name, c := range map[string]struct {
		isSure bool
		build  func(*graph.Builder)
	}{
		"alone":     {true, func(b *graph.Builder) { misfit(b) }},
		"in a call": {true, func(b *graph.Builder) { call(b, "faulty", floats(b)) }},
		"after both branches": {true, func(b *graph.Builder) {
			left, right := sides(b)
			misfit(b).After(b.Op("Merge", left, right))
		}},
		"after a loop": {true, func(b *graph.Builder) {
			misfit(b).After(loop(b, floats(b), func(x graph.Value) graph.Value { return x }))
		}},
		"in a branch": {false, func(b *graph.Builder) {
			left, _ := sides(b)
			call(b, "faulty", left)
		}},
		"after branches of two predicates": {false, func(b *graph.Builder) {
			left, _ := sides(b)
			_, right := sides(b)
			misfit(b).After(b.Op("Merge", left, right))
		}},
		"in a loop's body": {false, func(b *graph.Builder) {
			loop(b, floats(b), func(x graph.Value) graph.Value { return call(b, "faulty", x) })
		}},
		"in an If": {false, func(b *graph.Builder) {
			b.Op("If", b.Op("Coin"), floats(b)).With("then_branch", named("faulty")).With("else_branch", named("faulty")).With("Tout", oneFloat)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := graph.NewBuilder(ops, faulty)
			c.build(b)
			g := imported(t, b)
			inferred(t, g, infer.Options{KeepGoing: true})
			if _, err := infer.Graph(g, sound); c.isSure {
				expect.Error(t, err, codes.InvalidArgument, `"misfit"`, "[2,3]", "[4,5]")
			} else {
				expect.OK(t, err)
			}
		})
	}
}

func TestAShapeFunctionsPanicIsAnError(t *testing.T) {
	b := graph.NewBuilder(ops)
	b.Op("Broken").Named("culprit")
	_, err := infer.Graph(imported(t, b), sound)
	expect.Error(t, err, codes.Internal, `"culprit"`, "panicked")
}

func TestALongChainOfLoopsIsSolved(t *testing.T) {
	b := graph.NewBuilder(ops)
	x := floats(b, 2, 3)
	for range 2000 {
		x = loop(b, x, func(x graph.Value) graph.Value { return doubled(b, x) })
	}
	expectShapes(t, b, sound, map[graph.Value]string{x: "[?,3]"})
}

func TestCallsThatDoubleAtEachLevelEnd(t *testing.T) {
	functions := []*tfpb.FunctionDef{function(t, "f0", func(b *graph.Builder, x graph.Value) graph.Value { return b.Op("Neg", x) })}
	for level := range 50 {
		inner := fmt.Sprint("f", level)
		functions = append(functions, function(t, fmt.Sprint("f", level+1), func(b *graph.Builder, x graph.Value) graph.Value {
			return call(b, inner, call(b, inner, x))
		}))
	}
	b := graph.NewBuilder(ops, functions...)
	expectShapes(t, b, sound, map[graph.Value]string{call(b, "f50", floats(b, 2)): "[...]"})
}

func TestRanksThatDoubleAtEachNodeAreForgotten(t *testing.T) {
	b := graph.NewBuilder(ops)
	x := floats(b, 1)
	for range 20 {
		x = b.Op("Diag", x)
	}
	expectShapes(t, b, sound, map[graph.Value]string{x: "[...]"})
}

func TestKnownValuesTakeBoundedMemory(t *testing.T) {
	const elements, constants = 1024, 5000
	b := graph.NewBuilder(ops)
	repeated := &tfpb.TensorProto{Dtype: tfpb.DataType(tensor.Complex128), TensorShape: tensor.Ranked(elements).Proto()}
	for range constants {
		b.Op("Const").With("dtype", tensor.Complex128).With("value", &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: repeated}})
	}
	g := imported(t, b)
	properties, known := inferred(t, g, sound), 0
	for _, n := range g.Nodes() {
		if properties.Fact(n.Out(0)).Value != nil {
			known += elements * tensor.Complex128.Size()
		}
	}
	expect.Equal(t, "bytes of known values", known, 64<<20)
}
