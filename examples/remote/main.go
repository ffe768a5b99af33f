// Remote drives a cluster op by op. The tensors stay on their tasks, and move
// straight from one to another; only the last result comes back.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer) error {
	rt, err := troupe.New(ctx, troupe.WithLocalCluster(map[string]int{"worker": 2}), troupe.WithAsync())
	if err != nil {
		return err
	}
	defer rt.Close()

	// Squaring this matrix again and again reaches far into the Fibonacci numbers.
	power, err := rt.Put(ctx, tensor.Of([]int64{1, 1, 1, 0}, 2, 2), "/job:worker/task:0")
	if err != nil {
		return err
	}
	for i := range 6 {
		squared, err := rt.Op("MatMul").On(fmt.Sprintf("/job:worker/task:%d", i%2)).Run(ctx, power, power)
		if err != nil {
			return err
		}
		power.Release()
		power = squared
	}

	result, err := power.Tensor(ctx) // The first call that waits for the ops.
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "Fibonacci number 64 is %v, from %s\n", result.At(1), power.Device())
	return err
}
