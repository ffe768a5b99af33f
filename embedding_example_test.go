package troupe_test

import (
	"context"
	"embed"
	"errors"
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

//go:embed testdata/digits
var embedded embed.FS

func ExampleLoadFS() {
	model, err := troupe.LoadFS(context.Background(), embedded, "testdata/digits")
	if err != nil {
		panic(err)
	}
	defer model.Close()
	signature := model.Signatures()["serving_default"]
	fmt.Println(signature.Inputs["image"].Spec, "gives", signature.Outputs["scores"].Spec)
	// Output: float32[?,64] gives float32[?,10]
}

// A call ends with its context, on every task.
func ExampleModel_Call_deadline() {
	model, err := troupe.Load(context.Background(), "testdata/digits", troupe.WithLocalCluster(map[string]int{"worker": 2}))
	if err != nil {
		panic(err)
	}
	defer model.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	_, err = model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.From([1][64]float32{})})
	fmt.Println(errs.Code(err), errors.Is(err, context.DeadlineExceeded))
	// Output: DeadlineExceeded true
}

func ExampleRuntime_Op() {
	ctx := context.Background()
	rt, err := troupe.New(ctx)
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	x, err := rt.Put(ctx, tensor.From([][]float32{{1, 2}, {3, 4}}), "")
	if err != nil {
		panic(err)
	}
	product, err := rt.Op("MatMul").With("transpose_b", true).Run(ctx, x, x)
	if err != nil {
		panic(err)
	}
	fmt.Println(product.Tensor(ctx))
	// Output: float32[2,2] [[5 11] [11 25]] <nil>
}

func ExampleWithMemory() {
	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithMemory(4<<30))
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	shape, err := rt.Put(ctx, tensor.From([]int32{2048, 1024, 1024}), "")
	if err != nil {
		panic(err)
	}
	_, err = rt.Op("RandomUniform").With("dtype", tensor.Float32).Run(ctx, shape)
	fmt.Println(errs.Code(err))
	// Output: ResourceExhausted
}
