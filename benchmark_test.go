package troupe_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// workload is a graph and a step of it.
type workload struct {
	def  *tfpb.GraphDef
	step troupe.Step
}

func noise(dims ...int) *tensor.Tensor {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]float32, tensor.Shape(dims).Size())
	for i := range data {
		data[i] = (random.Float32() - 0.5) / 4
	}
	return tensor.Of(data, dims...)
}

// denseLayers is a workload of square layers, each of which is three nodes.
func denseLayers(t testing.TB, layers, width, batch int) workload {
	b := graph.NewBuilder(graph.NewRegistry())
	x, weights, bias := b.Placeholder("x", tensor.Float32), b.Const(noise(width, width)), b.Const(noise(width))
	for range layers {
		x = b.Op("Tanh", b.Op("BiasAdd", b.Op("MatMul", x, weights), bias))
	}
	b.Op("Identity", x).Named("y")
	def, err := b.Graph()
	expect.OK(t, err)
	return workload{def, troupe.Step{Feeds: troupe.Tensors{"x": noise(batch, width)}, Fetches: []string{"y"}}}
}

// recurrence is a workload that applies one layer again and again, in a loop.
func recurrence(t testing.TB, iterations int) workload {
	const width = 128
	ops := graph.NewRegistry()
	arguments := func(b *graph.Builder) (i, n, x, weights graph.Value) {
		return b.Arg("i", tensor.Int32), b.Arg("n", tensor.Int32), b.Arg("x", tensor.Float32), b.Arg("y", tensor.Float32)
	}
	b := graph.NewBuilder(ops)
	i, n, _, _ := arguments(b)
	test, err := b.Function("test", b.Op("Less", i, n))
	expect.OK(t, err)

	b = graph.NewBuilder(ops)
	i, n, x, weights := arguments(b)
	x = b.Op("Tanh", b.Op("AddV2", b.Op("MatMul", x, weights), b.Const(noise(width))))
	body, err := b.Function("step", b.Op("AddV2", i, b.Const(tensor.Scalar(int32(1)))), n, x, weights)
	expect.OK(t, err)

	b = graph.NewBuilder(ops, test, body)
	loop := b.Op("While", b.Const(tensor.Scalar(int32(0))), b.Placeholder("n", tensor.Int32), b.Placeholder("x", tensor.Float32), b.Placeholder("y", tensor.Float32)).
		With("cond", &tfpb.NameAttrList{Name: "test"}).With("body", &tfpb.NameAttrList{Name: "step"})
	b.Op("Identity", loop.Out(2)).Named("lastX")
	def, err := b.Graph()
	expect.OK(t, err)
	feeds := troupe.Tensors{"n": tensor.Scalar(int32(iterations)), "x": noise(1, width), "y": noise(width, width)}
	return workload{def, troupe.Step{Feeds: feeds, Fetches: []string{"lastX"}}}
}

// warm loads the workload, runs it a few times, and returns a function that runs it again.
func (w workload) warm(t testing.TB) func() {
	rt, err := troupe.New(t.Context())
	expect.OK(t, err)
	t.Cleanup(func() { rt.Close() })
	model, err := rt.LoadGraph(t.Context(), w.def)
	expect.OK(t, err)
	step := func() {
		if _, err := model.Run(t.Context(), w.step); err != nil {
			t.Error(err)
		}
	}
	for range 4 {
		step()
	}
	return step
}

// BenchmarkCallers has as many callers of one model as -cpu gives cores.
func BenchmarkCallers(b *testing.B) {
	step := denseLayers(b, 3, 128, 1).warm(b)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(calls *testing.PB) {
		for calls.Next() {
			step()
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "steps/s")
}

// BenchmarkWarmStep gives a step's time and garbage at two sizes of each kind.
// Its cold-B is all that was allocated to load and warm it, which bounds the memory that it needs.
func BenchmarkWarmStep(b *testing.B) {
	for _, kind := range []struct {
		name string
		size int
		make func(t testing.TB, size int) workload
	}{
		{"batch", 100, func(t testing.TB, size int) workload { return denseLayers(t, 3, 256, size) }},
		{"nodes", 900, func(t testing.TB, size int) workload { return denseLayers(t, size/3, 16, 1) }},
		{"iterations", 1000, recurrence},
	} {
		for _, size := range []int{kind.size, 10 * kind.size} {
			b.Run(fmt.Sprintf("%s=%d", kind.name, size), func(b *testing.B) {
				var before, after runtime.MemStats
				w := kind.make(b, size)
				runtime.ReadMemStats(&before)
				step := w.warm(b)
				runtime.ReadMemStats(&after)
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc), "cold-B")
			})
		}
	}
}

func BenchmarkEagerOp(b *testing.B) {
	const remote = "/job:worker/task:0"
	for _, bench := range []struct {
		name, device string
		mode         troupe.Option
		readBack     bool
	}{{"local", "", nil, false}, {"remote with read-back", remote, nil, true}, {"remote pipelined", remote, troupe.WithAsync(), false}} {
		b.Run(bench.name, func(b *testing.B) {
			ctx := b.Context()
			rt, err := troupe.New(ctx, bench.mode, troupe.WithLocalCluster(map[string]int{"worker": 1}))
			expect.OK(b, err)
			defer rt.Close()
			x, err := rt.Put(ctx, tensor.Of(slices.Repeat([]float32{1}, 16)), bench.device)
			expect.OK(b, err)
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				y, err := rt.Op("AddV2").On(bench.device).Run(ctx, x, x)
				if err == nil && bench.readBack {
					_, err = y.Tensor(ctx)
				}
				if err != nil {
					b.Fatal(err)
				}
				y.Release()
			}
			expect.OK(b, rt.Wait(ctx))
			b.StopTimer()
		})
	}
}
