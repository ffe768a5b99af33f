package troupe_test

import (
	"runtime"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// A fetched feed is copied, and a computed result is handed over as it is.
func TestOnlyRecycledResultsAreReused(t *testing.T) {
	const size, steps = 1 << 18, 64
	b := graph.NewBuilder(graph.NewRegistry())
	b.Op("Neg", b.Placeholder("x", tensor.Float32)).Named("negated")
	def, err := b.Graph()
	expect.OK(t, err)
	rt, err := troupe.New(t.Context())
	expect.OK(t, err)
	defer rt.Close()
	model, err := rt.LoadGraph(t.Context(), def)
	expect.OK(t, err)
	run := func(fetch string, feed *tensor.Tensor) (*tensor.Tensor, error) {
		out, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"x": feed}, Fetches: []string{fetch}})
		return out[fetch], err
	}
	ones, twos := tensor.Of(slices.Repeat([]float32{1}, size)), tensor.Of(slices.Repeat([]float32{2}, size))
	for fetch, sign := range map[string]float32{"x": 1, "negated": -1} {
		first, err := run(fetch, ones)
		expect.OK(t, err)
		first.Recycle()
		kept, err := run(fetch, ones)
		expect.OK(t, err)
		first.Recycle() // Its memory is now kept's.
		_, err = run(fetch, first)
		expect.Error(t, err, codes.InvalidArgument, "recycled")

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range steps {
			result, err := run(fetch, twos)
			expect.OK(t, err)
			expect.Equal(t, "a result", tensor.MustData[float32](result)[size-1], 2*sign)
			result.Recycle()
		}
		runtime.ReadMemStats(&after)
		if fresh := (after.TotalAlloc - before.TotalAlloc) / (4 * size); fresh > steps*3/4 { // The race detector drops a quarter of what is pooled.
			t.Errorf("%d of %d results of %s took new memory", fresh, steps, fetch)
		}
		expect.Equal(t, "the result that was kept", tensor.MustData[float32](kept)[size-1], sign)
	}
}

func TestRecyclingLeavesOtherMemoryAlone(t *testing.T) {
	data := slices.Repeat([]float32{1}, 1<<18)
	tensor.Of(data).Recycle()
	expect.Equal(t, "the caller's element", data[0], 1)

	frozen := tensor.Of(data).Freeze()
	frozen.Recycle()
	expect.OK(t, frozen.Err())
}
