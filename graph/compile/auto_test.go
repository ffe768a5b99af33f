package compile_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

var automatically = compile.Options{Config: compile.Config{Placement: compile.Auto()}}

// weights adds a variable and its initializer, and returns its value.
func weights(b *graph.Builder, name string, dims ...int) graph.Value {
	v := b.Op("VarHandleOp").Named(name).With("dtype", tensor.Float32).With("shape", tensor.Shape(dims))
	b.Op("AssignVariableOp", v, b.Placeholder(name+"/first", tensor.Float32)).Named(name + "/init")
	return b.Op("ReadVariableOp", v).With("dtype", tensor.Float32)
}

// perceptron adds layers w0, w1 and so on between these widths, from "x" to "y".
func perceptron(b *graph.Builder, widths ...int) graph.Value {
	x := b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(tensor.Unknown, widths[0]))
	for i, width := range widths[1:] {
		name := fmt.Sprint("w", i)
		x = b.Op("Softmax", b.Op("MatMul", x, weights(b, name, widths[i], width)).Named(name+"/product"))
	}
	return x.Named("y")
}

var predict = compile.Request{Feeds: []string{"x"}, Fetches: []string{"y"}}

func initializer(name string) compile.Request {
	return compile.Request{Feeds: []string{name + "/first"}, Targets: []string{name + "/init"}}
}

func transfers(program *compile.Program) (count int) {
	for _, part := range program.Parts {
		for _, n := range part.Graph.GetNode() {
			if n.GetOp() == "_Send" {
				count++
			}
		}
	}
	return count
}

func TestAutoGivesEachDeviceAnEvenStretchForEveryRequest(t *testing.T) {
	b := graph.NewBuilder(ops)
	perceptron(b, slices.Repeat([]int{64}, 13)...)
	for i := range 6 {
		weights(b, fmt.Sprint("idle", i), 128, 64)
	}
	c := compilerOf(t, b, automatically)
	idle := map[string]bool{}
	for i := range 6 {
		name := fmt.Sprint("idle", i)
		idle[devicesOf(compiled(t, c, initializer(name)))[name]] = true
	}
	expect.Equal(t, "the devices with an idle variable", len(idle), 6)

	program := compiled(t, c, predict)
	expect.Equal(t, "the tensors that cross", transfers(program), 5)
	for i := range 12 {
		name, want := fmt.Sprint("w", i), cpu(i/4, i/2%2)
		expect.Equal(t, name, devicesOf(program)[name], want)
		expect.Equal(t, name+"'s product", devicesOf(program)[name+"/product"], want)
		expect.Equal(t, name+", to initialize it", devicesOf(compiled(t, c, initializer(name)))[name], want)
	}
}

func TestAutoCutsWhereFewBytesCross(t *testing.T) {
	b := graph.NewBuilder(ops)
	widths := []int{4096}
	for range 6 {
		widths = append(widths, slices.Repeat([]int{2, 4096}, 5)...)
	}
	perceptron(b, widths...)
	devices := devicesOf(compiled(t, compilerOf(t, b, automatically), predict))
	for i := 1; i < len(widths)-1; i++ {
		if widths[i] > 2 && devices[fmt.Sprint("w", i-1)] != devices[fmt.Sprint("w", i)] {
			t.Errorf("it cut before layer %d, where %d elements cross", i, widths[i])
		}
	}
	expect.Equal(t, "it spreads", len(slices.Compact(slices.Sorted(maps.Values(devices)))) >= 5, true)
}

func TestAutoKeepsAnOptimizersMomentsBesideTheirWeights(t *testing.T) {
	b := graph.NewBuilder(ops)
	x := b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(tensor.Unknown, 64))
	var values []graph.Value
	for i := range 12 {
		values = append(values, weights(b, fmt.Sprint("w", i), 64, 64))
		x = b.Op("MatMul", x, values[i])
	}
	request := compile.Request{Feeds: []string{"x"}}
	for i, w := range values {
		gradient := b.Op("Mul", w, b.Op("Sum", x, b.Const(tensor.Of([]int32{0, 1}, 2))))
		request.Fetches = append(request.Fetches, b.Op("AddV2", weights(b, fmt.Sprint("m", i), 64, 64), gradient).Node())
	}
	devices := devicesOf(compiled(t, compilerOf(t, b, automatically), request))
	for i := range values {
		expect.Equal(t, fmt.Sprint("moment ", i), devices[fmt.Sprint("m", i)], devices[fmt.Sprint("w", i)])
	}
}

func TestAutoSpreadsWorkWithoutWeightsAndObeysRequests(t *testing.T) {
	b := graph.NewBuilder(ops)
	var request compile.Request
	for i := range 6 {
		x := b.Placeholder(fmt.Sprint("x", i), tensor.Float32).With("shape", tensor.Ranked(256, 256))
		request.Feeds, request.Fetches = append(request.Feeds, x.Node()), append(request.Fetches, b.Op("MatMul", x, x).Node())
	}
	request.Targets = []string{b.Op("Effect").Named("pinned").On(cpu(2, 1)).Node()}
	program := compiled(t, compilerOf(t, b, automatically), request)
	expect.Equal(t, "the devices", len(program.Parts), 6)
	expect.Equal(t, "the tensors that cross", transfers(program), 0)
	expect.Equal(t, "the pinned node's device", devicesOf(program)["pinned"], cpu(2, 1))
}

func TestAutoLeavesACollectiveWhereItAsksToBe(t *testing.T) {
	b := graph.NewBuilder(ops)
	last, key := perceptron(b, slices.Repeat([]int{64}, 7)...), b.Const(tensor.Scalar[int32](1))
	b.Op("CollectiveGatherV2", last, key, key, key).Named("gather").On("/device:CPU:1")
	devices := devicesOf(compiled(t, compilerOf(t, b, automatically), compile.Request{Feeds: []string{"x"}, Fetches: []string{"gather"}}))
	expect.Equal(t, "the last layer's device", devices["w5"], cpu(2, 1))
	expect.Equal(t, "the collective's", devices["gather"], cpu(0, 1))
}

func TestAutoChoosesAgainAfterATaskWasDown(t *testing.T) {
	b, cluster, options := graph.NewBuilder(ops), &fakeCluster{err: errs.New(codes.Unavailable, "down")}, automatically
	perceptron(b, 64, 64, 64)
	options.Cluster = cluster
	c := compilerOf(t, b, options)
	_, err := c.Compile(t.Context(), predict)
	expect.Error(t, err, codes.Unavailable)
	cluster.err = nil
	expect.Equal(t, "the devices", len(compiled(t, c, predict).Parts), 2)
}
