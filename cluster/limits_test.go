package cluster_test

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestTooManyTasksOrDevicesAreRefused(t *testing.T) {
	_, err := cluster.StartLocal(map[string]int{"ps": 1, "worker": 256}, cluster.Config{})
	expect.Error(t, err, codes.InvalidArgument, "at most 256")
	_, err = cluster.Start(cluster.Config{Devices: 1025})
	expect.Error(t, err, codes.InvalidArgument, "from 1 to 1024")
	_, err = cluster.ParseConfig([]byte(`{"cluster": {"worker": {"65536": "a:1"}}}`))
	expect.Error(t, err, codes.InvalidArgument, `job "worker"`)
}

func TestHandlesAndVariablesCountAgainstTheMemoryBudgetUntilTheyAreFreed(t *testing.T) {
	const size, room = 16 << 20, 4
	budget.Collect()
	heap := budget.Collect() // The second empties the pools.
	local, err := cluster.StartLocal(map[string]int{"worker": 1}, cluster.Config{Memory: heap + room*size})
	expect.OK(t, err)
	defer local.Close()
	ctx := t.Context()
	fill := func(asVariables bool) (held int) {
		rt, err := troupe.New(ctx, troupe.WithCluster(local.Spec))
		expect.OK(t, err)
		defer rt.Close()
		dims, err := rt.Put(ctx, tensor.Of([]int32{size}), "/job:worker")
		expect.OK(t, err)
		zero, err := rt.Put(ctx, tensor.Scalar[uint8](0), "/job:worker")
		expect.OK(t, err)
		var kept []*troupe.Handle
		for ; held <= room; held++ {
			h, err := rt.Op("Fill").Run(ctx, dims, zero)
			if err != nil {
				expect.Error(t, err, codes.ResourceExhausted, "memory budget")
				break
			}
			if value := h; asVariables {
				h, err = rt.Op("VarHandleOp").On("/job:worker").With("dtype", tensor.Uint8).With("shape", tensor.Ranked(size)).With("shared_name", strings.Repeat("v", held+1)).Run(ctx)
				expect.OK(t, err)
				_, err = rt.Op("AssignVariableOp").Run(ctx, h, value)
				expect.OK(t, err)
				value.Release()
			}
			kept = append(kept, h)
		}
		runtime.KeepAlive(kept)
		return held
	}
	for _, asVariables := range []bool{false, true, false} {
		if held := fill(asVariables); held < 1 || held > room {
			t.Errorf("the node held %d tensors, with room for %d", held, room)
		}
	}
}

func TestOverTwoGibibytesOfStringsFailTheirStepAndTheNextOneRuns(t *testing.T) {
	if os.Getenv("TROUPE_TEST_HUGE") == "" {
		t.Skip("it takes 5 GiB of memory; set TROUPE_TEST_HUGE=1 to run it")
	}
	ops := graph.NewRegistry()
	configs := twoWorkers(t, ops)
	start(t, configs[1])
	c := newClient(t, start(t, configs[0]), ops, tensor.String, through("StringLength", "/task:1"))
	_, err := c.run(t, tensor.Of(slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 2048)))
	expect.Error(t, err, codes.Unavailable, "too many for one message")
	_, err = c.run(t, tensor.Scalar("x"))
	expect.OK(t, err)
}

func TestAModelScatteredOverThirtyTwoTasksGivesTheAnswerOfOne(t *testing.T) {
	image := troupe.Tensors{"image": tensor.Of(slices.Repeat([]float32{0, 3, 16, 9}, 16), 1, 64)}
	scores := func(tasks int) []float32 {
		model, err := troupe.Load(t.Context(), "../testdata/digits", troupe.WithLocalCluster(map[string]int{"worker": tasks}),
			troupe.WithPlacement(compile.Scatter(1)), troupe.WithOptimizers(optimize.None()))
		expect.OK(t, err)
		defer model.Close()
		out, err := model.Call(t.Context(), "serving_default", image)
		expect.OK(t, err)
		return tensor.MustData[float32](out["scores"])
	}
	expect.Equal(t, "the scores", scores(32), scores(1))
}
