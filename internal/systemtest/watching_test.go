package systemtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAClustersStatusIsOfTheTasksThatRunModelsNow(t *testing.T) {
	own := newRuntime(t).ClusterStatus(t.Context()).Tasks
	expect.Equal(t, "the tasks of a runtime that stands alone", fmt.Sprint(len(own), own[0].Status.Name), "1/job:localhost/replica:0/task:0")

	rt := newRuntime(t, threeWorkers)
	before := rt.ClusterStatus(t.Context()).Tasks
	expect.OK(t, rt.UpdateCluster(cluster.Spec{"worker": {"", before[1].Address}}))
	after := rt.ClusterStatus(t.Context()).Tasks
	expect.Equal(t, "the tasks after an update", fmt.Sprint(len(after), after[0].Status.Name), "1/job:worker/replica:0/task:1")
}

func TestAProfileHasJustTheStepsThatRanDuringIt(t *testing.T) {
	b := newBuilder(t)
	b.Op("Neg", b.Placeholder("x", tensor.Int32)).Named("y")
	everywhere(t, b, 1, func(t *testing.T, model *troupe.Model) {
		step := func() {
			_, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar[int32](1)}, Fetches: []string{"y"}})
			expect.OK(t, err)
		}
		for range 2 {
			step()
			p, err := model.Profile(t.Context(), func() { step(); step() })
			expect.OK(t, err)
			expect.Equal(t, "the costliest op", fmt.Sprintln(len(p.Kernels), p.Ops[0].Op, p.Ops[0].Calls), "2 Neg 2\n")
		}
	})
}

func TestALocalClusterLogsOneLineForAFailedStepAndNoneForItsClosing(t *testing.T) {
	var lines strings.Builder
	rt := newRuntime(t, threeWorkers, troupe.WithLogger(zerolog.New(zerolog.SyncWriter(&lines)).Level(zerolog.InfoLevel)))
	b := newBuilder(t)
	x := b.Op("Neg", b.Placeholder("x", tensor.Int32)).On("/task:0")
	b.Op("Neg", b.Op("Div", x, x).On("/task:1").Named("ratio")).On("/task:2").Named("y")
	_, err := load(t, rt, b).Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar[int32](0)}, Fetches: []string{"y"}})
	expect.Contains(t, fmt.Sprint(err), "zero")
	expect.OK(t, rt.Close())
	expect.Equal(t, "lines in "+lines.String(), strings.Count(lines.String(), "\n"), 1)
	expect.Contains(t, lines.String(), `"task":"/job:worker/replica:0/task:1"`, `"node":"ratio"`)
}
