package troupe_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tensortroupe/troupe"
)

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
