package systemtest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// plugin calls edit on each item, and returns its graph.
func plugin(deviceType string, switches optimize.Switches, edit func(*optimize.Item)) optimize.Plugin {
	return optimize.Plugin{DeviceType: deviceType, Switches: switches, Optimize: func(_ context.Context, _ any, item *optimize.Item) (*graph.Graph, error) {
		if edit != nil {
			edit(item)
		}
		return item.Graph, nil
	}}
}

func convolutionWithBias() *graph.Builder {
	b := graph.NewBuilder(builtIn)
	conv := b.Op("Conv2D", b.Placeholder("image", tensor.Float32), b.Const(tensor.Of([]float32{2}, 1, 1, 1, 1)).Named("filter"))
	conv.With("strides", []int{1, 1, 1, 1}).With("padding", "VALID").Named("Conv")
	b.Op("BiasAdd", conv, b.Const(tensor.Of([]float32{1}))).Named("BiasAdd")
	return b
}

func onePixel(fetches ...string) troupe.Step {
	return troupe.Step{Feeds: troupe.Tensors{"image": tensor.Of([]float32{3}, 1, 1, 1, 1)}, Fetches: fetches}
}

func programOf(t *testing.T, model *troupe.Model, step troupe.Step) *compile.Program {
	t.Helper()
	program, err := model.Compile(t.Context(), step)
	expect.OK(t, err)
	return program
}

// whereItRuns returns the type of the device of each op in a program.
func whereItRuns(program *compile.Program) map[string]string {
	kinds := map[string]string{}
	for _, part := range program.Parts {
		for _, n := range part.Graph.GetNode() {
			kinds[n.GetOp()] = part.Device.Type()
		}
	}
	return kinds
}

func TestAPluginThatTurnsRemappingOffStopsFusion(t *testing.T) {
	rt := newRuntime(t, troupe.WithPassTrace())
	model := load(t, rt, convolutionWithBias())
	expectFusion := func(want bool) {
		t.Helper()
		program := programOf(t, model, onePixel("BiasAdd"))
		expect.Equal(t, "use of _FusedConv2D", whereItRuns(program)["_FusedConv2D"] != "", want)
		ran := slices.ContainsFunc(program.Trace, func(p compile.PassTrace) bool { return strings.HasPrefix(p.Name, "remapping") })
		expect.Equal(t, "a run of remapping", ran, want)
	}
	off := optimize.Switches{optimize.Remapping: optimize.Off}
	expect.OK(t, rt.Plugins().Add(plugin("NPU", off, func(*optimize.Item) { t.Error("the graph has no NPU, but its plug-in ran") })))
	expectFusion(true)

	expect.OK(t, rt.Plugins().Add(plugin("CPU", off, nil)))
	chosen, switches := rt.Plugins().For(nil, "CPU")
	expect.Equal(t, "plug-ins", len(chosen), 1)
	expect.Equal(t, "switches", switches, off)
	expectFusion(false)
}

func TestWhereTwoPluginsDisagreeOffWinsWithAWarning(t *testing.T) {
	var log strings.Builder
	rt := newRuntime(t, troupe.WithLogger(zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.WarnLevel)), troupe.WithPlugins(
		plugin("CPU", optimize.Switches{optimize.Remapping: optimize.On, optimize.ConstantFolding: optimize.On}, nil),
		plugin("NPU", optimize.Switches{optimize.Remapping: optimize.Off}, nil),
	))
	chosen, switches := rt.Plugins().For(nil, "NPU", "CPU")
	expect.Equal(t, "plug-ins", len(chosen), 2)
	expect.Equal(t, "switches", switches, optimize.Switches{optimize.Remapping: optimize.Off, optimize.ConstantFolding: optimize.On})
	expect.Equal(t, "warnings", strings.Count(log.String(), "\n"), 1)
	expect.Contains(t, log.String(), `"level":"warn"`, `"optimizer":"remapping"`, `"on":["CPU"]`, `"off":["NPU"]`)
}

func TestAPluginNeedsADeviceTypeAndAnOptimizeFunction(t *testing.T) {
	plugins := newRuntime(t).Plugins()
	expect.Error(t, plugins.Add(plugin("", nil, nil)), codes.FailedPrecondition, "DeviceType")
	expect.Error(t, plugins.Add(optimize.Plugin{DeviceType: "CPU"}), codes.FailedPrecondition, "Optimize")
	expect.Error(t, plugins.Add(plugin("CPU", optimize.Switches{"remaping": optimize.Off}, nil)), codes.InvalidArgument, "remaping", "remapping")
	expect.OK(t, plugins.Add(plugin("CPU", nil, nil)))
	expect.Error(t, plugins.Add(plugin("CPU", nil, nil)), codes.AlreadyExists, `"CPU"`)
	_, err := troupe.New(t.Context(), troupe.WithPlugins(optimize.Plugin{}))
	expect.Error(t, err, codes.FailedPrecondition, "DeviceType")
}

func TestAnItemListsItsFetchesInOrderAndWhatToPreserve(t *testing.T) {
	b := convolutionWithBias()
	b.Op("NoOp").Named("init")
	var seen *optimize.Item
	rt := newRuntime(t, troupe.WithPlugins(plugin("CPU", nil, func(item *optimize.Item) { seen = item })))
	model := load(t, rt, b, troupe.WithKeptNodes("filter"))
	for _, fetches := range [][]string{{"Conv", "BiasAdd"}, {"BiasAdd", "Conv"}} {
		step := onePixel(fetches...)
		step.Targets = []string{"init"}
		expect.Equal(t, "the result", tensor.MustData[float32](run(t, model, step)["BiasAdd"]), []float32{7})
		expect.Equal(t, "fetches", seen.Fetches, fetches)
		expect.Equal(t, "nodes to preserve", seen.Preserved(), []string{"BiasAdd", "Conv", "filter", "image/_feed", "init"})
	}
}

func TestALibraryFindsOpsAndItsOwnFunctionsAlike(t *testing.T) {
	encoded := func(def *tfpb.OpDef) []byte {
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(def)
		expect.OK(t, err)
		return data
	}
	empty, err := graph.Import(new(tfpb.GraphDef), builtIn)
	expect.OK(t, err)
	expect.Equal(t, "Add", encoded(empty.Library.Find("Add").Proto), encoded(builtIn.Find("Add").Proto))
	expect.Equal(t, "the name", empty.Library.Find("Add").Proto.GetName(), "Add")

	b := graph.NewBuilder(builtIn)
	negate, err := b.Function("Negate", b.Op("Neg", b.Arg("x", tensor.Float32)))
	expect.OK(t, err)
	def := defOf(t, convolutionWithBias())
	def.Library = &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{negate}}
	var library *graph.Library
	model, err := newRuntime(t, troupe.WithPlugins(plugin("CPU", nil, func(item *optimize.Item) { library = item.Graph.Library }))).LoadGraph(t.Context(), def)
	expect.OK(t, err)
	programOf(t, model, onePixel("Conv"))
	expect.Equal(t, "Negate", encoded(library.Find("Negate").Proto), encoded(negate.GetSignature()))
	expect.Equal(t, "an unknown name", library.Find("Nothing"), nil)
}

func TestAPluginIsCreatedBeforeItOptimizesAndDestroyedAfter(t *testing.T) {
	var calls []string
	p := optimize.Plugin{
		DeviceType: "CPU",
		Create:     func() (any, error) { return "its state", nil },
		Destroy:    func(state any) { calls = append(calls, fmt.Sprint("destroy ", state)) },
		Optimize: func(_ context.Context, state any, item *optimize.Item) (*graph.Graph, error) {
			calls = append(calls, fmt.Sprint("optimize ", state))
			sum := item.Graph.Node("BiasAdd")
			return item.Graph, item.Graph.Replace(sum, "Neg", nil, sum.Inputs[0])
		},
	}
	model := load(t, newRuntime(t, troupe.WithPlugins(p)), convolutionWithBias())
	expect.Equal(t, "the result", tensor.MustData[float32](run(t, model, onePixel("Conv", "BiasAdd"))["BiasAdd"]), []float32{-6})
	expect.Equal(t, "calls", calls, []string{"optimize its state", "destroy its state"})
}

func TestAFaultyPluginIsNamedAndTheRuntimeLivesOn(t *testing.T) {
	released := make(chan struct{})
	defer close(released)
	editing := func(edit func(*graph.Graph)) optimize.Plugin {
		return plugin("CPU", nil, func(item *optimize.Item) { edit(item.Graph) })
	}
	returning := func(err error) optimize.Plugin {
		return optimize.Plugin{DeviceType: "CPU", Optimize: func(context.Context, any, *optimize.Item) (*graph.Graph, error) { return nil, err }}
	}
	stuck := editing(func(*graph.Graph) { <-released })
	stuck.Timeout = time.Millisecond
	for words, c := range map[string]struct {
		plugin optimize.Plugin
		code   codes.Code
	}{
		"out of ideas":           {returning(errors.New("out of ideas")), codes.Unknown},
		"no graph":               {returning(nil), codes.InvalidArgument},
		"panicked: oops":         {editing(func(*graph.Graph) { panic("oops") }), codes.Internal},
		"called runtime.Goexit":  {editing(func(*graph.Graph) { runtime.Goexit() }), codes.Internal},
		"longer than its limit":  {stuck, codes.DeadlineExceeded},
		"cycle":                  {editing(func(g *graph.Graph) { g.Node("Conv").After(g.Node("BiasAdd")) }), codes.InvalidArgument},
		`"padding"`:              {editing(func(g *graph.Graph) { delete(g.Node("Conv").Attrs, "padding") }), codes.InvalidArgument},
		`dropped node "BiasAdd"`: {editing(func(g *graph.Graph) { g.Prune([]*graph.Node{g.Node("Conv")}) }), codes.InvalidArgument},
		"_Retval":                {editing(func(g *graph.Graph) { g.Prune([]*graph.Node{g.Node("BiasAdd")}) }), codes.InvalidArgument},
		"the program's devices":  {editing(func(g *graph.Graph) { g.Node("Conv").Device = "/job:elsewhere" }), codes.InvalidArgument},
	} {
		t.Run(words, func(t *testing.T) {
			c.plugin.Name = "culprit"
			rt := newRuntime(t, troupe.WithDeviceType(op.DeviceType{Name: "NPU"}), troupe.WithPlugins(c.plugin))
			_, err := load(t, rt, convolutionWithBias()).Run(t.Context(), onePixel("Conv", "BiasAdd"))
			expect.Error(t, err, c.code, `plug-in "culprit"`, words)

			b := graph.NewBuilder(builtIn)
			constant(b, 5).Named("five").On("/device:NPU:0")
			expectInts(t, "a step with no plug-in", fetch(t, load(t, rt, b), "five", nil), 5)
		})
	}
}

// subtracter is a device whose only kernel is an AddV2 of int32 scalars that subtracts, so that its work shows.
var subtracter = op.DeviceType{Name: "NPU", Kernels: map[string]func(*op.Node) (op.Kernel, error){
	"AddV2": func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			op.Output[int32](c, 0, nil)[0] = tensor.MustData[int32](c.Inputs[0])[0] - tensor.MustData[int32](c.Inputs[1])[0]
			return nil
		}, nil
	},
}}

func TestADeviceTypeRunsItsOwnKernelsInALoopOnAnotherTask(t *testing.T) {
	const npu = "/job:worker/task:2/device:NPU:0"
	b := graph.NewBuilder(builtIn)
	count := b.Op("Merge", b.Op("Enter", constant(b, 10)).With("frame_name", "loop")).With("N", 2).On(npu)
	goOn := b.Op("Switch", count, b.Op("LoopCond", b.Op("Greater", count, constant(b, 0).After(count)))).On(npu)
	left := b.Op("Identity", goOn.Out(1))
	count.AddInput(b.Op("NextIteration", b.Op("AddV2", left, constant(b, 3).After(left)).On(npu)))
	b.Op("AddV2", b.Op("Exit", goOn), b.Op("AddV2", constant(b, 300), constant(b, 200)).On(npu)).Named("y")
	rt := newRuntime(t, threeWorkers, troupe.WithDeviceType(subtracter), troupe.WithChecks())
	for _, placement := range []compile.Placement{{}, compile.Auto(), compile.Scatter(1), compile.Scatter(2)} {
		expectInts(t, placement.String(), fetch(t, load(t, rt, b, troupe.WithPlacement(placement)), "y", nil), -2+100)
	}
}

func TestAnOpWithNoKernelForItsDeviceNeedsSoftPlacement(t *testing.T) {
	b := graph.NewBuilder(builtIn)
	v := variable(b).On("/device:NPU:0")
	b.Op("Neg", read(b, v).After(b.Op("AssignVariableOp", v, constant(b, 4)))).Named("y").On("/device:NPU:0")
	rt := newRuntime(t, troupe.WithDeviceType(subtracter))
	_, err := load(t, rt, b).Run(t.Context(), troupe.Step{Fetches: []string{"y"}})
	expect.Error(t, err, codes.InvalidArgument, "VarHandleOp", "no kernel for devices of type NPU", "soft placement")
	expectInts(t, "y", fetch(t, load(t, rt, b, troupe.WithSoftPlacement()), "y", nil), -4)
}

func TestAnOpThatOnlyADeviceTypeHasGoesThere(t *testing.T) {
	minus := op.Op{Signature: "Minus(x: int32, y: int32) -> (z: int32)"}
	kind := op.DeviceType{Name: "NPU", Kernels: map[string]func(*op.Node) (op.Kernel, error){"Minus": subtracter.Kernels["AddV2"]}}
	b := newBuilder(t, minus)
	b.Op("Minus", constant(b, 7), constant(b, 2)).Named("y")
	model := load(t, newRuntime(t, troupe.WithDeviceType(kind), troupe.WithOps(minus)), b)
	expectInts(t, "y", fetch(t, model, "y", nil), 5)
	expect.Equal(t, "its device", whereItRuns(programOf(t, model, troupe.Step{Fetches: []string{"y"}}))["Minus"], "NPU")
}

func TestAnEagerOpNeedsAKernelForItsDevice(t *testing.T) {
	const npu = "/device:NPU:0"
	rt := newRuntime(t, troupe.WithDeviceType(subtracter))
	x, err := rt.Put(t.Context(), tensor.Scalar(int32(3)), npu)
	expect.OK(t, err)
	compute := func(name string, inputs ...*troupe.Handle) (*tensor.Tensor, error) {
		y, err := rt.Op(name).On(npu).Run(t.Context(), inputs...)
		if err != nil {
			return nil, err
		}
		return y.Tensor(t.Context())
	}
	difference, err := compute("AddV2", x, x)
	expect.OK(t, err)
	expectInts(t, "the device's own sum", difference, 0)
	_, err = compute("Neg", x)
	expect.Error(t, err, codes.InvalidArgument, "no kernel for devices of type NPU")
}

func TestABadDeviceTypeIsRefused(t *testing.T) {
	for words, c := range map[string]struct {
		kind op.DeviceType
		code codes.Code
	}{
		"a word":             {op.DeviceType{Name: "N/PU"}, codes.InvalidArgument},
		"already registered": {op.DeviceType{Name: "CPU"}, codes.AlreadyExists},
		"nil kernel":         {op.DeviceType{Name: "NPU", Kernels: map[string]func(*op.Node) (op.Kernel, error){"Neg": nil}}, codes.InvalidArgument},
		"not registered":     {op.DeviceType{Name: "NPU", Kernels: map[string]func(*op.Node) (op.Kernel, error){"Minus": nil}}, codes.NotFound},
	} {
		_, err := troupe.New(t.Context(), troupe.WithDeviceType(c.kind))
		expect.Error(t, err, c.code, words)
	}
}
