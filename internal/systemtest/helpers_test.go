// Package systemtest tests the library as a whole, through the root package's API.
package systemtest

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil { // The tests' paths start at the module's root.
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	digits  = "testdata/digits"
	serving = "serving_default"
)

var (
	builtIn      = graph.NewRegistry()
	threeWorkers = troupe.WithLocalCluster(map[string]int{"worker": 3})
)

func newRuntime(t *testing.T, options ...troupe.Option) *troupe.Runtime {
	t.Helper()
	rt, err := troupe.New(t.Context(), options...)
	expect.OK(t, err)
	t.Cleanup(func() { rt.Close() })
	return rt
}

func newBuilder(t *testing.T, ops ...op.Op) *graph.Builder {
	t.Helper()
	registry := graph.NewRegistry()
	expect.OK(t, registry.Add(ops...))
	return graph.NewBuilder(registry)
}

func defOf(t *testing.T, b *graph.Builder) *tfpb.GraphDef {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	return def
}

func load(t *testing.T, rt *troupe.Runtime, b *graph.Builder, options ...troupe.ModelOption) *troupe.Model {
	t.Helper()
	model, err := rt.LoadGraph(t.Context(), defOf(t, b), options...)
	expect.OK(t, err)
	return model
}

// everywhere checks a graph on one device, and then scattered over three tasks with so many seeds.
func everywhere(t *testing.T, b *graph.Builder, seeds uint64, check func(*testing.T, *troupe.Model)) {
	t.Helper()
	t.Run("one device", func(t *testing.T) { check(t, load(t, newRuntime(t), b)) })
	rt := newRuntime(t, threeWorkers, troupe.WithDevices(2))
	for seed := range seeds {
		placement := compile.Scatter(seed)
		t.Run(placement.String(), func(t *testing.T) {
			model := load(t, rt, b, troupe.WithPlacement(placement))
			defer model.Close()
			check(t, model)
		})
	}
}

func run(t *testing.T, model *troupe.Model, step troupe.Step) troupe.Tensors {
	t.Helper()
	results, err := model.Run(t.Context(), step)
	expect.OK(t, err)
	return results
}

func fetch(t *testing.T, model *troupe.Model, name string, feeds troupe.Tensors) *tensor.Tensor {
	t.Helper()
	return run(t, model, troupe.Step{Feeds: feeds, Fetches: []string{name}})[name]
}

// start runs a step in the background.
func start(t *testing.T, model *troupe.Model, step troupe.Step) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := model.Run(t.Context(), step)
		ended <- err
	}()
	return ended
}

func targets(names ...string) troupe.Step { return troupe.Step{Targets: names} }

func constant(b *graph.Builder, value int32) graph.Value { return b.Const(tensor.Scalar(value)) }

// variable adds an int32 variable of any shape.
func variable(b *graph.Builder) graph.Value {
	return b.Op("VarHandleOp").With("dtype", tensor.Int32).With("shape", tensor.PartialShape{}).With("shared_name", "v")
}

func read(b *graph.Builder, v graph.Value) graph.Value {
	return b.Op("ReadVariableOp", v).With("dtype", tensor.Int32)
}

func sample(t *testing.T) troupe.Tensors {
	t.Helper()
	data, err := os.ReadFile("testdata/digits_sample.npz")
	expect.OK(t, err)
	tensors, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	expect.OK(t, err)
	return tensors
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	expect.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// gate is an op, Gate, that holds up its step until the gate is opened or the step is aborted.
type gate struct{ reached, opened chan struct{} }

func newGate() *gate { return &gate{make(chan struct{}, 1), make(chan struct{})} }

func (g *gate) op() op.Op {
	return effect("Gate", func(c *op.Context) error {
		g.reached <- struct{}{}
		for poll := time.Tick(time.Millisecond); !c.Aborted.Load(); {
			select {
			case <-g.opened:
				return nil
			case <-poll:
			}
		}
		return op.ErrAborted
	})
}

// effect returns an op with no input or output.
func effect(name string, kernel op.Kernel) op.Op {
	return op.Op{Signature: fmt.Sprintf("%s() -> () stateful", name), Kernel: func(*op.Node) (op.Kernel, error) { return kernel, nil }}
}
