package chaos_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func Example() {
	ctx := context.Background()
	lab, err := chaos.New(ctx, chaos.Workload{
		Cluster: map[string]int{"worker": 2},
		Options: []troupe.Option{troupe.WithPlacement(compile.Scatter(1))},
		Run: func(t *chaos.Trial) error {
			model, err := t.Runtime().Load(t.Context(), "../../testdata/digits")
			if err != nil {
				return err
			}
			defer model.Close()
			return t.Step(func(ctx context.Context) (troupe.Tensors, error) {
				return model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.Of(make([]float32, 64), 1, 64)})
			})
		},
	})
	if err != nil {
		panic(err)
	}

	freeze := chaos.Fault{Do: chaos.Freeze, Task: "worker:1", Step: new(0), For: time.Minute}
	result, err := lab.Run(ctx, chaos.Scenario{Faults: []chaos.Fault{freeze}})
	if err != nil {
		panic(err)
	}
	fmt.Println(errs.Code(result.Errors[0]), "after", result.Incidents()[0].Reported.Truncate(time.Second))

	summary, err := lab.Explore(ctx, chaos.Seeds{First: 1, Last: 10}, nil)
	if err != nil {
		panic(err)
	}
	fmt.Println(summary.Violations, "violations in", summary.Runs, "runs")
	// Output:
	// Unavailable after 2s
	// 0 violations in 10 runs
}
