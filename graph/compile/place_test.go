package compile_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

const scatterSeeds = 30

var soft = compile.Config{Soft: true}

func placing(placement compile.Placement) compile.Options {
	return compile.Options{Config: compile.Config{Placement: placement}}
}

func variable(b *graph.Builder, opName, name string) graph.Value {
	return b.Op(opName).Named(name).With("dtype", tensor.Float32).With("shape", tensor.Shape{})
}

func read(b *graph.Builder, v graph.Value) graph.Value {
	return b.Op("ReadVariableOp", v).With("dtype", tensor.Float32)
}

func lone(requested string) *graph.Builder {
	b := graph.NewBuilder(ops)
	b.Op("Effect").Named("n").On(requested)
	return b
}

func TestANodeGoesOnTheFirstDeviceThatMatchesItsRequest(t *testing.T) {
	for requested, want := range map[string]string{
		"": cpu(0, 0), "/job:worker": cpu(0, 0), "/cpu:1": cpu(0, 1), "/task:2": cpu(2, 0), "/job:worker/task:1/device:CPU:1": cpu(1, 1),
	} {
		program := compiled(t, compilerOf(t, lone(requested), compile.Options{}), targets("n"))
		expect.Equal(t, requested, devicesOf(program)["n"], want)
		expect.Equal(t, "the device filled in", program.Parts[0].Graph.GetNode()[0].GetDevice(), want)
	}
}

func TestAPassMayMoveAVariableBeforePlacement(t *testing.T) {
	for _, requested := range []string{"", "/task:1"} {
		b, passes := graph.NewBuilder(ops), new(compile.Passes)
		read(b, variable(b, "VarHandleOp", "v").On(requested)).Named("r")
		expect.OK(t, passes.Add(compile.Pass{Name: "move", Phase: compile.BeforePlacement, Run: func(_ context.Context, s *compile.State) error {
			s.Graph.Node("v").Device = "/task:2"
			return nil
		}}))
		devices := devicesOf(compiled(t, compilerOf(t, b, compile.Options{Passes: passes}), compile.Request{Fetches: []string{"r"}}))
		expect.Equal(t, "the variable's device", devices["v"], cpu(2, 0))
		expect.Equal(t, "its reader's", devices["r"], cpu(2, 0))
	}
}

func TestAnUnknownDeviceIsAnErrorUnlessPlacementIsSoft(t *testing.T) {
	for _, c := range []struct{ requested, choice, soft string }{
		{"/job:ps", "/job:worker/replica:0/task:2", cpu(0, 0)},
		{"/task:1/gpu:0", cpu(1, 1), cpu(1, 0)},
		{"/task:2/cpu:7", cpu(2, 1), cpu(2, 0)},
	} {
		_, err := compilerOf(t, lone(c.requested), compile.Options{}).Compile(t.Context(), targets("n"))
		expect.Error(t, err, codes.InvalidArgument, `node "n"`, "there is no device", c.choice)
		program := compiled(t, compilerOf(t, lone(c.requested), compile.Options{Config: soft}), targets("n"))
		expect.Equal(t, c.requested, devicesOf(program)["n"], c.soft)
	}
	_, err := compilerOf(t, lone("worker1"), compile.Options{Config: soft}).Compile(t.Context(), targets("n"))
	expect.Error(t, err, codes.InvalidArgument, `node "n"`, "not a device name")
}

func TestTiedNodesShareADevice(t *testing.T) {
	const there = "/task:2/cpu:1"
	for name, tie := range map[string]func(*graph.Builder) graph.Value{
		"colocation": func(b *graph.Builder) graph.Value {
			b.Op("Floats").Named("peer").On(there) // It doesn't even run.
			return b.Op("Effect").With("_class", []string{"loc:@peer"})
		},
		"resource edge, whatever the user asks": func(b *graph.Builder) graph.Value {
			return read(b, variable(b, "VarHandleOp", "v").On(there)).On("/task:1")
		},
		"resource edge, from a user that doesn't run": func(b *graph.Builder) graph.Value {
			v := variable(b, "VarHandleOp", "v")
			read(b, v).On(there)
			return read(b, v)
		},
		"reference edge": func(b *graph.Builder) graph.Value {
			return b.Op("Assign", variable(b, "VariableV2", "v").On(there), b.Op("Floats"))
		},
		"variant edge": func(b *graph.Builder) graph.Value {
			return b.Op("TensorListPushBack", b.Placeholder("list", tensor.Variant).On(there), b.Op("Floats"))
		},
		"parts of a name": func(b *graph.Builder) graph.Value {
			return read(b, variable(b, "VarHandleOp", "v").On("/task:2")).On("/cpu:1")
		},
	} {
		b := graph.NewBuilder(ops)
		n := tie(b).Node()
		for _, placement := range []compile.Placement{{}, compile.Scatter(1), compile.Scatter(2)} {
			program := compiled(t, compilerOf(t, b, placing(placement)), targets(n))
			expect.Equal(t, fmt.Sprint(name, " with ", placement), devicesOf(program)[n], cpu(2, 1))
		}
	}
}

func TestANodeCannotBeBesideVariablesOnTwoTasks(t *testing.T) {
	b := graph.NewBuilder(ops)
	w := variable(b, "VarHandleOp", "w").On("/task:1")
	read(b, variable(b, "VarHandleOp", "v").On("/task:0")).Named("torn").With("_class", []string{"loc:@w"}).After(w)
	_, err := compilerOf(t, b, compile.Options{}).Compile(t.Context(), targets("torn"))
	expect.Error(t, err, codes.InvalidArgument, `node "torn"`, "/task:0", "/task:1")
}

func TestConstantsAndFeedsStayBesideTheirConsumer(t *testing.T) {
	b := graph.NewBuilder(ops)
	b.Op("Combine", b.Placeholder("x", tensor.Float32), b.Const(tensor.Scalar[float32](1))).Named("y").On("/task:1")
	cluster := new(fakeCluster)
	program := compiled(t, compilerOf(t, b, compile.Options{Cluster: cluster}), compile.Request{Feeds: []string{"x"}, Fetches: []string{"y"}})
	expect.Equal(t, "parts", len(program.Parts), 1)
	expect.Equal(t, "tasks asked", cluster.asked, []device.Name{device.Task("worker", 1)})
}

func TestTasksThatAProgramDoesNotNeedAreNeverAsked(t *testing.T) {
	b := graph.NewBuilder(ops)
	b.Op("Neg", b.Op("Floats").On("/task:2")).Named("y").On("/task:1")
	b.Op("Effect").On("/task:0")
	cluster := new(fakeCluster)
	program := compiled(t, compilerOf(t, b, compile.Options{Cluster: cluster}), targets("y"))
	expect.Equal(t, "tasks asked", cluster.asked, []device.Name{device.Task("worker", 2), device.Task("worker", 1)})
	recv := withOp(imported(t, program.Parts[0].Graph), "_Recv")[0]
	expect.Equal(t, "the sender's incarnation", recv.Int("send_device_incarnation"), 102)
}

func TestSoftPlacementDoesNotHideATaskThatIsDown(t *testing.T) {
	cluster := &fakeCluster{err: errs.New(codes.Unavailable, "no answer")}
	_, err := compilerOf(t, lone("/task:1"), compile.Options{Cluster: cluster, Config: soft}).Compile(t.Context(), targets("n"))
	expect.Error(t, err, codes.Unavailable, "no answer")
}

func TestScatterKeepsAVariableOnOneDeviceForEveryRequest(t *testing.T) {
	f := graph.NewBuilder(ops)
	peek := function(t, f, "peek", read(f, f.Arg("v", tensor.Resource)))
	b := graph.NewBuilder(ops, peek)
	v := variable(b, "VarHandleOp", "v").With("shared_name", "weights")
	b.Op("AssignVariableOp", v, b.Op("Floats")).Named("assign")
	b.Op("peek", v).Named("call")
	read(b, variable(b, "VarHandleOp", "namesake").With("shared_name", "weights")).Named("read")
	b.Op("Effect").Named("pinned").On("/task:1/cpu:1")

	homes := map[string]bool{}
	for seed := range uint64(scatterSeeds) {
		where := func(node string, request compile.Request) string { // A new compiler each time, as another client would have.
			return devicesOf(compiled(t, compilerOf(t, b, placing(compile.Scatter(seed))), request))[node]
		}
		home := where("v", targets("assign"))
		homes[home] = true
		expect.Equal(t, "for a call", where("v", targets("call")), home)
		expect.Equal(t, "for a fetch", where("v", compile.Request{Fetches: []string{"v"}}), home)
		expect.Equal(t, "under another node's name", where("namesake", targets("read")), home)
		expect.Equal(t, "a node with a request", where("pinned", targets("pinned")), cpu(1, 1))
	}
	expect.Equal(t, "devices that some seed chose", len(homes), 6)
}

func TestCheckpointsAreReadByTheClient(t *testing.T) {
	b := graph.NewBuilder(ops)
	text := b.Const(tensor.Of([]string{""}))
	b.Op("RestoreV2", text, text, text).With("dtypes", []tensor.DType{tensor.Float32}).Named("restore").On("/task:1")
	program := compiled(t, compilerOf(t, b, compile.Options{}), targets("restore"))
	expect.Equal(t, "device", devicesOf(program)["restore"], new(fakeCluster).Client().Name.String())
}

func TestPlacementsAreReadAsTheyAreWritten(t *testing.T) {
	for text, want := range map[string]compile.Placement{"requested": {}, "scatter:0": compile.Scatter(0), "scatter:42": compile.Scatter(42)} {
		got, err := compile.ParsePlacement(text)
		expect.OK(t, err)
		expect.Equal(t, text, got, want)
		expect.Equal(t, "spelling", got.String(), text)
	}
	for _, text := range []string{"", "7", "scatter", "scatter:-1"} {
		_, err := compile.ParsePlacement(text)
		expect.Error(t, err, codes.InvalidArgument, `"requested"`, `"scatter:SEED"`)
	}
}
