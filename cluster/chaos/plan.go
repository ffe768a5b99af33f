package chaos

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/internal/progress"
)

// FromPlan returns a workload whose rounds load a plan's model, and run its steps under the same numbers.
// A step that fails with no fault must fail alike in every run. If the plan has no cluster, give the workload one.
func FromPlan(plan *troupe.Plan) Workload {
	assets, _ := filepath.Abs(plan.ModelPath()) // Loading the model finds any fault in its path.
	if info, err := os.Stat(assets); err == nil && !info.IsDir() {
		assets = filepath.Dir(assets)
	}
	steps := make([]troupe.Step, 0, len(plan.Steps)) // The first round reads them, and has no other beside it.
	return Workload{
		Name: filepath.Base(plan.Model), Cluster: plan.Cluster, Devices: plan.Devices,
		readOnly: map[string]fs.FS{assets: os.DirFS(assets)}, keepsGoing: true,
		Run: func(t *Trial) error {
			model, err := t.Runtime().Load(t.Context(), plan.ModelPath())
			if err != nil {
				return err
			}
			defer model.Close()
			for i := len(steps); i < len(plan.Steps); i++ {
				step, err := plan.ReadStepFor(model, i)
				if err != nil {
					return err
				}
				steps = append(steps, step)
			}
			for i := 0; err == nil && i < len(steps); i++ {
				err = t.Step(repeating(model, steps[i], plan.Steps[i].Repeat))
			}
			return err
		},
	}
}

func repeating(model *troupe.Model, step troupe.Step, times int) Call {
	return func(ctx context.Context) (results troupe.Tensors, err error) {
		results, err = model.Run(ctx, step)
		for run := 1; err == nil && run < times; run++ {
			progress.Report(ctx)
			results, err = model.Run(ctx, step)
		}
		return results, err
	}
}
