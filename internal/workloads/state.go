package workloads

import (
	"context"
	"fmt"
	"time"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// variable adds one, and returns its handle and the node that gives it its first value.
func variable(b *graph.Builder, name, device string, first *tensor.Tensor) (handle, initializer graph.Value) {
	handle = b.Op("VarHandleOp").Named(name).On(device).
		With("shared_name", name).With("dtype", first.DType()).With("shape", first.Shape().Partial())
	return handle, b.Op("AssignVariableOp", handle, b.Const(first))
}

var initialize = troupe.Step{Targets: []string{"init"}}

// counters adds to a variable on each task, so each step depends on all those before it.
func counters(c workers) (round, error) {
	b := newBuilder()
	x := b.Placeholder("x", tensor.Int32)
	var initializers, counts []graph.Value
	for i := range int(c) {
		handle, initializer := variable(b, fmt.Sprint("count", i), c.worker(i), number(int32(i)))
		initializers = append(initializers, initializer)
		counts = append(counts, b.Op("ReadVariableOp", handle).With("dtype", tensor.Int32).After(b.Op("AssignAddVariableOp", handle, x)))
	}
	b.Op("NoOp").Named("init").After(initializers...)
	b.Op("Pack", counts...).Named("y")
	return onModel(b, func(t *chaos.Trial, model *troupe.Model) error {
		err := t.Step(running(model, initialize))
		for x := int32(1); err == nil && x <= 100; x *= 10 {
			err = t.Step(feeding(model, number(x)))
		}
		return err
	})
}

// training fits weights on the first task, as a parameter server, to noisy gradients from
// the others. It is supervised, so it must end with the same bits though tasks are lost.
func training(c workers) (round, error) {
	b := newBuilder()
	handle, initializer := variable(b, "weights", c.worker(0), tensor.Of([]float32{4, -3}))
	b.Op("NoOp").Named("init").After(initializer)
	target, weights := b.Placeholder("x", tensor.Float32), b.Op("ReadVariableOp", handle).With("dtype", tensor.Float32)
	var gradients []graph.Value
	for i := 1; i < max(int(c), 2); i++ {
		noise := b.Op("RandomUniform", b.Const(tensor.Of([]int32{2}))).On(c.worker(i)).With("dtype", tensor.Float32).With("seed", i).With("seed2", 7)
		gradients = append(gradients, b.Op("Mul", noise, b.Op("Sub", weights, target).On(c.worker(i))).On(c.worker(i)))
	}
	update := b.Op("ResourceApplyGradientDescent", handle, b.Const(tensor.Scalar[float32](0.1)), b.Op("AddN", gradients...))
	b.Op("ReadVariableOp", handle).With("dtype", tensor.Float32).After(update).Named("y")
	return onModel(b, func(t *chaos.Trial, model *troupe.Model) error {
		if err := t.Step(running(model, initialize)); err != nil {
			return err
		}
		return t.Step(func(ctx context.Context) (troupe.Tensors, error) {
			all := troupe.Tensors{}
			return all, model.Supervise(ctx, troupe.Sequence{
				Steps: 6,
				Step: func(i int) (troupe.Step, error) {
					return troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar(float32(i))}, Fetches: []string{"y"}}, nil
				},
				Done: func(i int, results troupe.Tensors) error {
					all[fmt.Sprint("weights after ", i)] = results["y"]
					return nil
				},
			}, troupe.Recovery{Store: t.Checkpoints(), Every: 2, Patience: 20 * time.Second})
		})
	})
}
