package systemtest

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestKerasModelsTrainAsTheyDidInTensorFlow(t *testing.T) {
	paths, err := filepath.Glob("testdata/cases/*/plan.json")
	expect.OK(t, err)
	if len(paths) == 0 {
		t.Fatal("there are no recorded cases")
	}
	alone, cluster := newRuntime(t), newRuntime(t, threeWorkers)
	for _, path := range paths {
		plan, err := troupe.ReadPlan(path)
		expect.OK(t, err)
		name := filepath.Base(plan.Dir)
		t.Run(name+"/one device", func(t *testing.T) { replay(t, alone, plan) })
		t.Run(name+"/scattered", func(t *testing.T) { replay(t, cluster, plan, troupe.WithPlacement(compile.Scatter(1))) })
	}
}

// replay runs a plan, and compares its results with those recorded beside it under STEP/NAME.
func replay(t *testing.T, rt *troupe.Runtime, plan *troupe.Plan, options ...troupe.ModelOption) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(plan.Dir, "want.npz"))
	expect.OK(t, err)
	want, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	expect.OK(t, err)
	model, err := rt.Load(t.Context(), plan.ModelPath(), options...)
	expect.OK(t, err)
	defer model.Close()

	got := troupe.Tensors{}
	for i := range plan.Steps {
		step, err := plan.ReadStepFor(nil, i)
		expect.OK(t, err)
		for name, result := range run(t, model, step) {
			got[fmt.Sprintf("%d/%s", i, name)] = result
		}
	}
	keys := slices.Sorted(maps.Keys(got))
	expect.Equal(t, "results", keys, slices.Sorted(maps.Keys(want)))
	for _, key := range keys {
		if recorded := want[key]; recorded != nil && !equalButForRounding(got[key], recorded) {
			t.Errorf("%s: got %v, want %v", key, got[key], recorded)
		}
	}
}

func equalButForRounding(got, want *tensor.Tensor) bool {
	const absolute, relative = 2e-6, 1e-4
	return got.DType() == want.DType() && got.Shape().Equal(want.Shape()) &&
		slices.EqualFunc(tensor.MustData[float32](got), tensor.MustData[float32](want), func(g, w float32) bool {
			return math.Abs(float64(g-w)) <= absolute+relative*math.Abs(float64(w))
		})
}
