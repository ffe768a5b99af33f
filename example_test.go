package troupe_test

import (
	"context"
	"fmt"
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
