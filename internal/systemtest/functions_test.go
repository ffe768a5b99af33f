package systemtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// sumOfReads reads its argument on each of three tasks, and returns the sum and then the three values.
func sumOfReads(t *testing.T) *tfpb.FunctionDef {
	text := `signature { name: "SumOfReads" input_arg { name: "v" type: DT_RESOURCE } output_arg { name: "sum" type: DT_FLOAT }`
	var body string
	for task := range 3 {
		text += fmt.Sprintf(`output_arg { name: "r%d" type: DT_FLOAT }`, task)
		body += fmt.Sprintf(`node_def { name: "read%[1]d" op: "ReadVariableOp" input: "v" device: %[2]q attr { key: "dtype" value { type: DT_FLOAT } } }
			ret { key: "r%[1]d" value: "read%[1]d:value:0" }`, task, taskDevice(task))
	}
	def, err := graph.ParseFunction([]byte(text + "}" + body + `
		node_def { name: "add1" op: "Add" input: "read0:value:0" input: "read1:value:0" attr { key: "T" value { type: DT_FLOAT } } }
		node_def { name: "add2" op: "Add" input: "add1:z:0" input: "read2:value:0" attr { key: "T" value { type: DT_FLOAT } } }
		ret { key: "sum" value: "add2:z:0" }`))
	expect.OK(t, err)
	return def
}

func (c *tasks) packedVariables() *troupe.Handle {
	c.t.Helper()
	variables := []*troupe.Handle{c.variable(1, 1).Handle(), c.variable(2, 2).Handle(), c.variable(3, 0).Handle()}
	expect.OK(c.t, c.Wait(c.t.Context()))
	packed, err := c.Pack(variables...)
	expect.OK(c.t, err)
	return packed
}

func TestAPackedHandleIsOneResourceOnTheCompositeDevice(t *testing.T) {
	c := newTasks(t, 3, nil, troupe.WithAsync())
	packed := c.packedVariables()
	shape, err := packed.Shape(t.Context())
	expect.OK(t, err)
	const composite = "/job:localhost/replica:0/task:0/device:COMPOSITE:0"
	expect.Equal(t, "dtype, rank, size and devices",
		[]any{packed.DType(), len(shape), shape.Size(), packed.Device(), packed.BackingDevice()}, []any{tensor.Resource, 0, 1, composite, composite})
	expectFloats(t, runOp(t, c.Op("ReadVariableOp").With("dtype", tensor.Float32).On(taskDevice(2)), packed), 2)
	_, err = c.Pack(c.put(ones(1), 1))
	expect.Error(t, err, codes.InvalidArgument, "only resource handles")
}

func callSumOfReads(t *testing.T, c *tasks, def *tfpb.FunctionDef, device string) {
	t.Helper()
	packed := c.packedVariables()
	expect.OK(t, c.AddFunctions(def))
	results, err := c.Op("SumOfReads").On(device).RunAll(t.Context(), packed)
	expect.OK(t, err)
	packed.Release()
	for i, want := range []float32{6, 3, 1, 2} {
		expectFloats(t, results[i], want)
	}
}

func TestEachReadInAFunctionUsesThePackedComponentOnItsOwnTask(t *testing.T) {
	t.Run("text", func(t *testing.T) { callSumOfReads(t, newTasks(t, 3, nil, troupe.WithAsync()), sumOfReads(t), "") })
	t.Run("binary", func(t *testing.T) {
		data, err := proto.Marshal(sumOfReads(t))
		expect.OK(t, err)
		def, err := graph.ParseFunction(data)
		expect.OK(t, err)
		callSumOfReads(t, newTasks(t, 3, nil), def, "")
	})
}

func TestACallPlacedOnAnotherTaskIsFannedOutFromThere(t *testing.T) {
	c := newTasks(t, 3, nil, troupe.WithAsync())
	callSumOfReads(t, c, sumOfReads(t), taskDevice(1))
	if c.accepted[0].Load() == 0 {
		t.Error("no task dialled task 0, so task 0 must have coordinated the call")
	}
}

func functionOf(t *testing.T, b *graph.Builder, name string, results ...graph.Value) *tfpb.FunctionDef {
	t.Helper()
	def, err := b.Function(name, results...)
	expect.OK(t, err)
	return def
}

// doubling adds a function that reads a variable wherever that is, doubles it on task 1 and passes it through task 0.
func doubling(t *testing.T, c *tasks) troupe.Op {
	b := newBuilder(t)
	value := b.Op("ReadVariableOp", b.Arg("v", tensor.Resource)).With("dtype", tensor.Float32)
	sum := b.Op("Add", value, value).On("/job:localhost/task:1/device:CPU:0")
	expect.OK(t, c.AddFunctions(functionOf(t, b, "Double", b.Op("Identity", sum).On(taskDevice(0)))))
	return c.Op("Double")
}

func TestAnUnplacedReadInAFunctionGoesToItsVariable(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		c := newTasks(t, 3, nil, mode)
		result := runOp(t, doubling(t, c), c.variable(2, 2).Handle())
		expectFloats(t, result, 4)
		expect.Equal(t, "the result's device", result.Device(), taskDevice(0))
	})
}

func TestGraphPassesRunOnceOnTheWholeFunction(t *testing.T) {
	c := newTasks(t, 3, nil)
	var runs sync.Mutex
	once := compile.Pass{Name: "once", Phase: compile.BeforePlacement, Run: func(context.Context, *compile.State) error {
		if !runs.TryLock() {
			return errors.New("it ran twice")
		}
		return nil
	}}
	for _, passes := range c.passes {
		expect.OK(t, passes.Add(once))
	}
	double, v := doubling(t, c), c.variable(2, 2)
	for range 2 {
		expectFloats(t, runOp(t, double, v.Handle()), 4)
	}
	expect.Equal(t, "whether it never ran", runs.TryLock(), false)
}

func TestAFunctionPassThatFailsOnOneTaskFailsTheCallWithItsError(t *testing.T) {
	c := newTasks(t, 3, nil)
	expect.OK(t, c.passes[2].Add(compile.Pass{Name: "picky", Phase: compile.EachFunction, Run: func(_ context.Context, s *compile.State) error {
		if slices.ContainsFunc(s.Graph.Nodes(), func(n *graph.Node) bool { return n.Op == "ReadVariableOp" && n.Device == taskDevice(2) }) {
			return errs.New(codes.Internal, "no reading on %v", s.Devices[0])
		}
		return nil
	}}))
	double, v := doubling(t, c), c.variable(2, 2)
	_, err := double.Run(t.Context(), v.Handle())
	expect.Error(t, err, codes.Internal, `pass "picky"`, "no reading on "+taskDevice(2))
	until(func() bool { return c.Stats().Keys+c.nodes[1].Stats().Keys+c.nodes[1].Stats().Handles == 0 })
	expectFloats(t, runOp(t, double, c.variable(3, 1).Handle()), 6)
}

func TestPassesRunByPhaseAndPriorityUntilRemoved(t *testing.T) {
	rt := newRuntime(t)
	var order []string
	for name, pass := range map[string]compile.Pass{
		"a": {Phase: compile.EachFunction}, "b": {Phase: compile.BeforePlacement, Priority: -1}, "c": {Phase: compile.BeforePlacement},
		"d": {Phase: compile.AfterPlacement}, "e": {Phase: compile.AfterOptimization}, "f": {Phase: compile.AfterPartitioning}, "removed": {},
	} {
		pass.Name, pass.Run = name, func(_ context.Context, s *compile.State) error {
			if order = append(order, name); name == "c" {
				negation := s.Graph.Node("F/negation")
				negation.Op, negation.Def = "Square", s.Graph.Library.Find("Square")
			}
			return nil
		}
		expect.OK(t, rt.Passes().Add(pass))
	}
	expect.Equal(t, "removed", rt.Passes().Remove("removed"), true)
	b := newBuilder(t)
	expect.OK(t, rt.AddFunctions(functionOf(t, b, "F", b.Op("Neg", b.Arg("x", tensor.Float32)).Named("negation"))))
	x, err := rt.Put(t.Context(), tensor.Scalar(float32(3)), "")
	expect.OK(t, err)
	expectFloats(t, runOp(t, rt.Op("F"), x), 9)
	expect.Equal(t, "passes", order, []string{"a", "b", "c", "d", "e", "f", "a"})
}

func TestCallsKeepTheirPlaceAmongAsyncOps(t *testing.T) {
	c := newTasks(t, 3, nil, troupe.WithAsync())
	b := newBuilder(t)
	arg := b.Arg("v", tensor.Resource)
	b.Op("AssignVariableOp", arg, b.Op("Mul", b.Op("ReadVariableOp", arg).With("dtype", tensor.Float32), b.Const(tensor.Scalar(float32(2)))).On(taskDevice(1)))
	expect.OK(t, c.AddFunctions(functionOf(t, b, "DoubleInPlace")))
	v, one, want := c.variable(0, 2), c.put(tensor.Scalar(float32(1)), 0), float32(0)
	for i := range 12 {
		runOp(t, c.Op("AssignAddVariableOp"), v.Handle(), one)
		runOp(t, c.Op("DoubleInPlace").On([]string{"", taskDevice(1), taskDevice(2)}[i%3]), v.Handle())
		want = (want + 1) * 2
	}
	expect.OK(t, c.RemoveFunction("DoubleInPlace"))
	value, err := v.Read(t.Context())
	expect.OK(t, err)
	expectFloats(t, value, want)
	_, err = c.Op("DoubleInPlace").Run(t.Context(), v.Handle())
	expect.Error(t, err, codes.InvalidArgument, "no op or function")
}

func TestAPackedHandleEntersLoops(t *testing.T) {
	c := newTasks(t, 3, nil)
	step, test := newBuilder(t), newBuilder(t)
	sum, v := step.Arg("sum", tensor.Float32), step.Arg("v", tensor.Resource)
	for task := range 3 {
		sum = step.Op("AddV2", sum, step.Op("ReadVariableOp", v).With("dtype", tensor.Float32).On(taskDevice(task)))
	}
	below := test.Op("Less", test.Arg("sum", tensor.Float32), test.Const(tensor.Scalar(float32(20))))
	test.Arg("v", tensor.Resource)
	expect.OK(t, c.AddFunctions(functionOf(t, step, "Step", sum, v), functionOf(t, test, "Test", below)))
	loop := c.Op("While").With("cond", &tfpb.NameAttrList{Name: "Test"}).With("body", &tfpb.NameAttrList{Name: "Step"})
	expectFloats(t, runOp(t, loop, c.put(tensor.Scalar(float32(0)), 0), c.packedVariables()), 24)
}

func TestAKernelsFailureInACallIsTheCallsError(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		g := newGate()
		failing := effect("Fail", func(*op.Context) error {
			<-g.reached
			return errs.New(codes.DataLoss, "the first cause")
		})
		c := newTasks(t, 3, []op.Op{g.op(), failing}, mode)
		b := newBuilder(t, g.op(), failing)
		b.Op("Gate").On(taskDevice(1))
		b.Op("Fail").On(taskDevice(2))
		expect.OK(t, c.AddFunctions(functionOf(t, b, "F")))
		for _, device := range []string{"", taskDevice(1)} {
			_, err := c.Op("F").On(device).Run(t.Context())
			expect.Error(t, errors.Join(err, c.Wait(t.Context())), codes.DataLoss, "the first cause", taskDevice(2))
		}
		expectFloats(t, runOp(t, c.Op("Neg"), c.put(ones(1), 1)), -1)
	})
}

func TestACallThatWouldInlineToAnyNumberOfNodesIsRefusedAndHoldsUpNothingElse(t *testing.T) {
	var functions []*tfpb.FunctionDef
	callee := "Neg"
	for depth := range 40 {
		b := graph.NewBuilder(builtIn, functions...)
		name := fmt.Sprint("Twice", depth)
		functions, callee = append(functions, functionOf(t, b, name, b.Op(callee, b.Op(callee, b.Arg("x", tensor.Int32))))), name
	}
	b := graph.NewBuilder(builtIn, functions...)
	b.Op(callee, constant(b, 7).Named("seven")).Named("huge")
	model := load(t, newRuntime(t, threeWorkers), b)
	expect.Equal(t, "seven", fetch(t, model, "seven", nil).At(0), any(int32(7)))
	_, err := model.Run(t.Context(), targets("huge"))
	expect.Error(t, err, codes.ResourceExhausted, "limit of 2000000 nodes")
}

func TestAGraphsOwnArgNodeIsRefused(t *testing.T) {
	b := newBuilder(t)
	b.Arg("x", tensor.Int32)
	_, err := load(t, newRuntime(t), b).Run(t.Context(), troupe.Step{Fetches: []string{"x"}})
	expect.Error(t, err, codes.InvalidArgument, `"x" (_Arg)`, "Placeholder")
}
