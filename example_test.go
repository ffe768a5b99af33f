package troupe_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleLoad() {
	ctx := context.Background()
	model, err := troupe.Load(ctx, "testdata/digits")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer model.Close()

	pixels := []float32{
		0, 0, 4, 14, 14, 4, 0, 0,
		0, 2, 15, 8, 8, 15, 2, 0,
		0, 4, 14, 0, 0, 12, 6, 0,
		0, 6, 12, 0, 0, 8, 8, 0,
		0, 6, 12, 0, 0, 8, 8, 0,
		0, 4, 14, 0, 0, 12, 6, 0,
		0, 2, 15, 8, 8, 15, 2, 0,
		0, 0, 4, 14, 14, 4, 0, 0,
	}
	out, err := model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.Of(pixels, 1, 64)})
	if err != nil {
		fmt.Println(err)
		return
	}
	scores := tensor.MustData[float32](out["scores"])
	fmt.Println("This is a", slices.Index(scores, slices.Max(scores)))
	// Output: This is a 0
}

func ExampleRuntime_ClusterStatus() {
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithLocalCluster(map[string]int{"worker": 2}))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	for _, task := range rt.ClusterStatus(ctx).Tasks {
		if task.Error != nil {
			fmt.Println(task.Name, "doesn't answer:", task.Error)
			continue
		}
		fmt.Println(task.Name, "has", task.Status.Counts.Steps, "steps in progress")
	}
	// Output:
	// /job:worker/replica:0/task:0 has 0 steps in progress
	// /job:worker/replica:0/task:1 has 0 steps in progress
}

func ExampleModel_Supervise() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "checkpoints")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	feeds := troupe.PlanFeeds{"image": "digits_sample.npz", "label": "digits_sample.npz"}
	plan := troupe.Plan{Dir: "testdata", Steps: []troupe.PlanStep{{Signature: "train", Feeds: feeds}}}

	train := func(steps int) error {
		model, err := troupe.Load(ctx, "testdata/digits_untrained")
		if err != nil {
			return err
		}
		defer model.Close()
		return model.Supervise(ctx, troupe.Sequence{
			Steps: steps,
			Step:  func(int) (troupe.Step, error) { return plan.ReadStepFor(model, 0) },
			Done: func(i int, _ troupe.Tensors) error {
				fmt.Println("step", i)
				return nil
			},
		}, troupe.Recovery{
			Store:     troupe.CheckpointDir(dir),
			OnRestore: func(step int) { fmt.Println("resuming at", step) },
		})
	}
	fmt.Println(train(2))
	fmt.Println(train(3))
	// Output:
	// step 0
	// step 1
	// <nil>
	// resuming at 2
	// step 2
	// <nil>
}
