package profile_test

import (
	"context"
	"fmt"
	"io"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleProfile() {
	ctx := context.Background()
	model, err := troupe.Load(ctx, "../../testdata/digits")
	if err != nil {
		panic(err)
	}
	defer model.Close()
	p, err := model.Profile(ctx, func() {
		if _, err := model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.From([1][64]float32{})}); err != nil {
			panic(err)
		}
	})
	if err != nil {
		panic(err)
	}
	for _, cost := range p.Ops {
		if cost.Op == "Softmax" {
			fmt.Println(cost.Op, "had", cost.Calls, "call")
		}
	}
	fmt.Println(p.WriteTrace(io.Discard)) // Perfetto opens a file of this.
	// Output:
	// Softmax had 1 call
	// <nil>
}
