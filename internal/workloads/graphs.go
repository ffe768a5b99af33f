package workloads

import (
	"context"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func newBuilder() *graph.Builder { return graph.NewBuilder(graph.NewRegistry()) }

// onModel returns a round that loads a graph and uses it.
func onModel(b *graph.Builder, use func(*chaos.Trial, *troupe.Model) error) (round, error) {
	def, err := b.Graph()
	return func(t *chaos.Trial) error {
		model, err := t.Runtime().LoadGraph(t.Context(), def)
		if err != nil {
			return err
		}
		defer model.Close()
		return use(t, model)
	}, err
}

func running(model *troupe.Model, step troupe.Step) chaos.Call {
	return func(ctx context.Context) (troupe.Tensors, error) { return model.Run(ctx, step) }
}

// feeding returns the call that feeds "x" and fetches "y".
func feeding(model *troupe.Model, x *tensor.Tensor) chaos.Call {
	return running(model, troupe.Step{Feeds: troupe.Tensors{"x": x}, Fetches: []string{"y"}})
}

// stateless returns a round with a step for each x.
func stateless(b *graph.Builder, xs ...*tensor.Tensor) (round, error) {
	return onModel(b, func(t *chaos.Trial, model *troupe.Model) (err error) {
		for i := 0; err == nil && i < len(xs); i++ {
			err = t.Persist(feeding(model, xs[i]))
		}
		return err
	})
}

func number(n int32) *tensor.Tensor { return tensor.Scalar(n) }

func relay(c workers) *graph.Builder {
	b := newBuilder()
	x := b.Placeholder("x", tensor.Int32)
	y := x
	for i := range max(int(c), 3) {
		y = b.Op("AddV2", b.Op("Square", y).On(c.worker(i)), x).On(c.worker(i))
	}
	y.Named("y")
	return b
}

// chain passes a number from each task to the next.
func chain(c workers) (round, error) {
	return stateless(relay(c), number(1), number(2))
}

// largeTensors does the same with tensors that take the links' bulk lanes.
func largeTensors(c workers) (round, error) {
	large := make([]int32, 20_000)
	for i := range large {
		large[i] = int32(i)
	}
	return stateless(relay(c), tensor.Of(large), number(3), tensor.Of(large[1:]))
}

// loop adds a loop that runs body on a value so many times. It is given a way to bring a value inside.
func loop(b *graph.Builder, name string, times, value graph.Value, body func(value graph.Value, inside func(graph.Value) graph.Value) graph.Value) graph.Value {
	enter := func(v graph.Value) graph.Value { return b.Op("Enter", v).With("frame_name", name) }
	inside := func(v graph.Value) graph.Value { return enter(v).With("is_constant", true) }
	left, carried := b.Op("Merge", enter(times)), b.Op("Merge", enter(value))
	goOn := b.Op("LoopCond", b.Op("Greater", left, b.Const(number(0)).After(left)))
	count, choice := b.Op("Identity", b.Op("Switch", left, goOn).Out(1)), b.Op("Switch", carried, goOn)
	left.AddInput(b.Op("NextIteration", b.Op("Sub", count, b.Const(number(1)).After(count))))
	carried.AddInput(b.Op("NextIteration", body(b.Op("Identity", choice.Out(1)), inside)))
	return b.Op("Exit", choice)
}

func looping(c workers) *graph.Builder {
	b := newBuilder()
	x := b.Placeholder("x", tensor.Int32)
	loop(b, "outer", x, x, func(value graph.Value, inside func(graph.Value) graph.Value) graph.Value {
		squared := b.Op("Square", value).On(c.worker(1))
		return loop(b, "inner", b.Const(number(2)).After(value), squared, func(value graph.Value, within func(graph.Value) graph.Value) graph.Value {
			return b.Op("AddV2", value, within(inside(x))).On(c.worker(2))
		})
	}).Named("y")
	return b
}

// nestedLoops has a loop within a loop, each with its body on another task.
func nestedLoops(c workers) (round, error) {
	return stateless(looping(c), number(2), number(0), number(1))
}

// concurrentSteps runs those loops three at a time, on one model.
func concurrentSteps(c workers) (round, error) {
	return onModel(looping(c), func(t *chaos.Trial, model *troupe.Model) (err error) {
		for i := 0; err == nil && i < 2; i++ {
			err = t.Persist(feeding(model, number(1)), feeding(model, number(0)), feeding(model, number(2)))
		}
		return err
	})
}

// branches sends dead tensors between tasks, and between the devices of one.
func branches(c workers) (round, error) {
	b := newBuilder()
	x := b.Placeholder("x", tensor.Int32)
	choice := b.Op("Switch", x, b.Op("Greater", x, b.Const(number(0))))
	negated := b.Op("Neg", b.Op("Square", choice).On(c.worker(1))).On(c.worker(1) + "/device:CPU:1")
	b.Op("Merge", negated, b.Op("Square", choice.Out(1)).On(c.worker(2))).Named("y")
	return stateless(b, number(3), number(-4), number(5))
}

// graphAllReduce has a collective within a step.
func graphAllReduce(c workers) (round, error) {
	b := newBuilder()
	x := b.Placeholder("x", tensor.Float32)
	var sums []graph.Value
	for i := range int(c) {
		sums = append(sums, b.Op("CollectiveReduce", b.Op("Mul", x, b.Const(tensor.Scalar(float32(i+1)))).On(c.worker(i))).On(c.worker(i)).
			With("group_size", int(c)).With("group_key", 1).With("instance_key", 1).
			With("merge_op", "Add").With("final_op", "Id").With("subdiv_offsets", []int{0}))
	}
	b.Op("Pack", sums...).Named("y")
	return stateless(b, tensor.Of([]float32{1, 0.1}), tensor.Of([]float32{2, 0.3}))
}
