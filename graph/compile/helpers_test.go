package compile_test

import (
	"context"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

var ops = func() *op.Registry {
	registry := graph.NewRegistry()
	if err := registry.Add(
		op.Op{Signature: "Floats() -> (value: float32)"},
		op.Op{Signature: "Bools() -> (value: bool)"},
		op.Op{Signature: "Combine(a: float32, b: float32) -> (value: float32)"},
		op.Op{Signature: "Effect() -> () stateful"},
	); err != nil {
		panic(err)
	}
	return registry
}()

func defOf(t *testing.T, b *graph.Builder) *tfpb.GraphDef {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	return def
}

func imported(t *testing.T, def *tfpb.GraphDef) *graph.Graph {
	t.Helper()
	g, err := graph.Import(def, ops)
	expect.OK(t, err)
	return g
}

func function(t *testing.T, b *graph.Builder, name string, results ...graph.Value) *tfpb.FunctionDef {
	t.Helper()
	def, err := b.Function(name, results...)
	expect.OK(t, err)
	return def
}

// call calls a function from a float to a float, which need not exist.
func call(b *graph.Builder, name string, x graph.Value) graph.Value {
	return b.Op("PartitionedCall", x).With("f", &tfpb.NameAttrList{Name: name}).With("Tout", []tensor.DType{tensor.Float32})
}

func withOp(g *graph.Graph, opName string) []*graph.Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes()), func(n *graph.Node) bool { return n.Op != opName })
}

// fakeCluster has three workers with two devices each, and a client that is none of them.
type fakeCluster struct {
	asked []device.Name
	err   error // what every task answers
}

func (*fakeCluster) Tasks() []device.Name {
	return []device.Name{device.Task("worker", 0), device.Task("worker", 1), device.Task("worker", 2)}
}

func (c *fakeCluster) Devices(_ context.Context, task device.Name) ([]compile.Device, error) {
	if !slices.Contains(c.asked, task) {
		c.asked = append(c.asked, task)
	}
	incarnation := uint64(100 + slices.Index(c.Tasks(), task))
	return []compile.Device{
		{Name: task.Device(device.CPU, 0), Incarnation: incarnation},
		{Name: task.Device(device.CPU, 1), Incarnation: incarnation},
	}, c.err
}

func (*fakeCluster) Client() compile.Device {
	return compile.Device{Name: device.Task("client", 0).Device(device.CPU, 0), Incarnation: 1}
}

func cpu(task, index int) string {
	return device.Task("worker", task).Device(device.CPU, index).String()
}

func compilerOf(t *testing.T, b *graph.Builder, options compile.Options) *compile.Compiler {
	t.Helper()
	if options.Cluster == nil {
		options.Cluster = new(fakeCluster)
	}
	return compile.New(imported(t, defOf(t, b)), options)
}

func compiled(t *testing.T, c *compile.Compiler, request compile.Request) *compile.Program {
	t.Helper()
	program, err := c.Compile(t.Context(), request)
	expect.OK(t, err)
	return program
}

func targets(names ...string) compile.Request { return compile.Request{Targets: names} }

// devicesOf returns the device of each node that a program runs.
func devicesOf(program *compile.Program) map[string]string {
	devices := map[string]string{}
	for _, part := range program.Parts {
		for _, n := range part.Graph.GetNode() {
			devices[n.GetName()] = part.Device.String()
		}
	}
	return devices
}
