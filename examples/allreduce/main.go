// Allreduce fits a line with data-parallel training. Each of three tasks has its own
// points and its own copy of the weights, and an all-reduce averages their gradients.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	replicaCount = 3
	points       = 8 // on each task
	steps        = 200
)

type replica struct {
	weights *troupe.Variable
	x, y    *troupe.Handle
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer) error {
	rt, err := troupe.New(ctx, troupe.WithLocalCluster(map[string]int{"worker": replicaCount}), troupe.WithAsync())
	if err != nil {
		return err
	}
	defer rt.Close()
	if err := addFunctions(rt); err != nil {
		return err
	}
	replicas := make([]replica, replicaCount)
	for task := range replicas {
		if replicas[task], err = newReplica(ctx, rt, task); err != nil {
			return err
		}
	}
	for range steps {
		if err := train(ctx, rt, replicas); err != nil {
			return err
		}
	}
	for _, r := range replicas {
		value, err := r.weights.Read(ctx)
		if err != nil {
			return err
		}
		line, err := value.Tensor(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s: y = %.3f x + %.3f\n", value.Device(), line.At(0), line.At(1))
	}
	return rt.Wait(ctx)
}

// addFunctions adds the gradient of the squared error, and the update that follows it.
func addFunctions(rt *troupe.Runtime) error {
	ops := graph.NewRegistry()
	b := graph.NewBuilder(ops)
	weights := b.Op("ReadVariableOp", b.Arg("weights", tensor.Resource)).With("dtype", tensor.Float32)
	x, y := b.Arg("x", tensor.Float32), b.Arg("y", tensor.Float32)
	gradient, err := b.Function("Gradient", b.Op("MatMul", x, b.Op("Sub", b.Op("MatMul", x, weights), y)).With("transpose_a", true))
	if err != nil {
		return err
	}
	b = graph.NewBuilder(ops)
	b.Op("ResourceApplyGradientDescent", b.Arg("weights", tensor.Resource), b.Const(tensor.Scalar(float32(0.05))), b.Arg("gradient", tensor.Float32))
	descend, err := b.Function("Descend")
	if err != nil {
		return err
	}
	return rt.AddFunctions(gradient, descend)
}

// newReplica gives a task its share of some points on the line y = 3x + 2.
func newReplica(ctx context.Context, rt *troupe.Runtime, task int) (r replica, err error) {
	var x, y []float32
	for i := range points {
		at := float32(task*points+i)*2/(replicaCount*points) - 1
		x, y = append(x, at, 1), append(y, 3*at+2)
	}
	device := fmt.Sprintf("/job:worker/task:%d", task)
	if r.x, err = rt.Put(ctx, tensor.Of(x, points, 2), device); err != nil {
		return r, err
	}
	if r.y, err = rt.Put(ctx, tensor.Of(y, points, 1), device); err != nil {
		return r, err
	}
	r.weights, err = rt.NewVariable(ctx, tensor.Of([]float32{0, 0}, 2, 1), device)
	return r, err
}

// train queues one step. Each call runs where its arguments are.
func train(ctx context.Context, rt *troupe.Runtime, replicas []replica) error {
	var gradients []*troupe.Handle
	for _, r := range replicas {
		gradient, err := rt.Op("Gradient").Run(ctx, r.weights.Handle(), r.x, r.y)
		if err != nil {
			return err
		}
		defer gradient.Release()
		gradients = append(gradients, gradient)
	}
	means, err := rt.AllReduce(ctx, troupe.Mean, gradients...)
	if err != nil {
		return err
	}
	for i, r := range replicas {
		defer means[i].Release()
		if _, err := rt.Op("Descend").Run(ctx, r.weights.Handle(), means[i]); err != nil {
			return err
		}
	}
	return nil
}
