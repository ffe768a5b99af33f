package workloads_test

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/workloads"
)

func ExampleNew() {
	ctx := context.Background()
	workload, err := workloads.New("nested-loops", 3)
	if err != nil {
		panic(err)
	}
	lab, err := chaos.New(ctx, workload)
	if err != nil {
		panic(err)
	}
	result, err := lab.Run(ctx, chaos.Scenario{Faults: []chaos.Fault{{Do: chaos.Duplicate, Probability: 1}}})
	if err != nil {
		panic(err)
	}
	fmt.Println(len(result.Errors), "calls failed; violation:", result.Violation)
	// Output: 0 calls failed; violation: <nil>
}
