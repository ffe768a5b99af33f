package troupe_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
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
	b := graph.NewBuilder(builtIn)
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
	def, fetches := countedLoop(t, builtIn, tensor.Float32, func(b *graph.Builder, _, x, weights graph.Value) (_, _ graph.Value) {
		return b.Op("Tanh", b.Op("AddV2", b.Op("MatMul", x, weights), b.Const(noise(width)))), weights
	})
	feeds := troupe.Tensors{"n": tensor.Scalar(int32(iterations)), "x": noise(1, width), "y": noise(width, width)}
	return workload{def, troupe.Step{Feeds: feeds, Fetches: fetches[:1]}}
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
