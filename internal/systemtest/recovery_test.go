package systemtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// statefulGraph has every kind of state, on two devices. "init" starts it, "train" changes
// it all by seeded random numbers and the feed "i", and "sum" depends on it all.
func statefulGraph(t *testing.T, first, second string, ops ...op.Op) *graph.Builder {
	b := newBuilder(t, ops...)
	i, zero := b.Placeholder("i", tensor.Int64), b.Const(tensor.Scalar[float32](0))
	noise := func(device string, seed int) graph.Value {
		return b.Op("RandomUniform", b.Const(tensor.Of([]int32{}))).With("dtype", tensor.Float32).With("seed", seed).On(device)
	}
	resource := b.Op("VarHandleOp").With("dtype", tensor.Float32).With("shape", tensor.Ranked()).On(first).Named("resource")
	reference := b.Op("VariableV2").With("dtype", tensor.Float32).With("shape", tensor.Ranked()).On(second).Named("reference")
	table := func(v graph.Value) graph.Value {
		return v.With("key_dtype", tensor.Int64).With("value_dtype", tensor.Float32).On(second)
	}
	tables := []graph.Value{
		table(b.Op("MutableHashTableV2")),
		table(b.Op("MutableDenseHashTableV2", b.Const(tensor.Scalar[int64](-1)), b.Const(tensor.Scalar[int64](-2))).With("initial_num_buckets", 4)),
	}
	fixed := table(b.Op("HashTableV2"))
	b.Op("NoOp").Named("init").After(b.Op("AssignVariableOp", resource, zero), b.Op("Assign", reference, zero),
		b.Op("InitializeTableV2", fixed, b.Const(tensor.Of([]int64{3})), b.Const(tensor.Of([]float32{100}))))

	changes := []graph.Value{b.Op("AssignAddVariableOp", resource, noise(second, 1)), b.Op("AssignAdd", reference, noise(first, 2))}
	axis, keys := b.Const(tensor.Of([]int32{0})), b.Const(tensor.Of([]int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}))
	total := func(table graph.Value) graph.Value {
		return b.Op("Sum", b.Op("LookupTableFindV2", table, keys, zero), axis)
	}
	terms := []graph.Value{b.Op("ReadVariableOp", resource).With("dtype", tensor.Float32), b.Op("Identity", reference), total(fixed)}
	for seed, table := range tables {
		changes, terms = append(changes, b.Op("LookupTableInsertV2", table, i, noise(second, 3+seed))), append(terms, total(table))
	}
	b.Op("NoOp").Named("train").After(changes...)
	b.Op("AddN", terms...).Named("sum")
	return b
}

// training is a sequence for statefulGraph: "init", and then "train" and "sum" in turn. It records what happens.
type training struct {
	troupe.Sequence
	troupe.Recovery
	asked, restored []int
	sums            []float32
}

// newTraining calls after, if it is not nil, once each step is done.
func newTraining(steps, every int, after func(i int) error) *training {
	c := &training{}
	c.Steps, c.Every = steps, every
	c.Step = func(i int) (troupe.Step, error) {
		switch c.asked = append(c.asked, i); {
		case i == 0:
			return targets("init"), nil
		case i%2 == 1:
			return troupe.Step{Feeds: troupe.Tensors{"i": tensor.Scalar(int64(i))}, Targets: []string{"train"}}, nil
		}
		return troupe.Step{Fetches: []string{"sum"}}, nil
	}
	c.Done = func(i int, results troupe.Tensors) error {
		if sum := results["sum"]; sum != nil {
			c.sums = append(c.sums, tensor.MustData[float32](sum)[0])
		}
		if after == nil {
			return nil
		}
		return after(i)
	}
	c.OnRestore = func(step int) { c.restored = append(c.restored, step) }
	return c
}

func (c *training) runOn(t *testing.T, model *troupe.Model) error {
	return model.Supervise(t.Context(), c.Sequence, c.Recovery)
}

// plainSums is what a training gives with no supervision, and nothing to disturb it.
func plainSums(t *testing.T, steps int) []float32 {
	c, model := newTraining(steps, 0, nil), load(t, newRuntime(t), statefulGraph(t, "", ""))
	for i := range steps {
		step, _ := c.Step(i)
		expect.OK(t, c.Done(i, run(t, model, step)))
	}
	return c.sums
}

func TestEachStepTakesEffectOnceThoughTasksRestart(t *testing.T) {
	c := newTasks(t, 3, nil)
	model := load(t, c.Runtime, statefulGraph(t, taskDevice(1), taskDevice(2)))
	victims := map[int][]int{1: {2}, 3: {1}, 6: {1, 2}, 10: {2}}
	training := newTraining(13, 4, func(i int) error {
		for _, task := range victims[i] {
			c.restart(task)
		}
		return nil
	})
	expect.OK(t, training.runOn(t, model))
	expect.Equal(t, "the sums", training.sums, plainSums(t, 13))
	expect.Equal(t, "the steps that it went back to", slices.Compact(training.restored), []int{0, 5, 9}) // 4 and 8 only read.
}

// A device that restarts while it is idle tells nobody, and a random op or a table would just start afresh.
func TestARestartedDeviceIsRestored(t *testing.T) {
	reached, released := make(chan struct{}), make(chan struct{})
	defer close(released)
	stubborn := effect("Stubborn", func(*op.Context) error {
		close(reached)
		<-released
		return nil
	})
	b := statefulGraph(t, "/cpu:0", "/cpu:1", stubborn)
	b.Op("Stubborn").On("/cpu:1").Named("stubborn")
	model := load(t, newRuntime(t, troupe.WithOps(stubborn), troupe.WithDevices(2), troupe.WithTimeouts(troupe.Timeouts{Grace: time.Nanosecond})), b)
	training := newTraining(9, 4, func(i int) error {
		if i == 4 {
			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-reached; cancel() }()
			_, err := model.Run(ctx, targets("stubborn"))
			expect.Error(t, err, codes.Canceled)
		}
		return nil
	})
	expect.OK(t, training.runOn(t, model))
	expect.Equal(t, "the sums", training.sums, plainSums(t, 9))
	expect.Equal(t, "the steps that it went back to", slices.Compact(training.restored), []int{5})
}

// breakableListener hands over each connection that it accepts, for a test to close.
type breakableListener struct {
	net.Listener
	accepted chan net.Conn
}

func (l breakableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted <- conn
	}
	return conn, err
}

// A client that has lost its link can't wait for the step's kernels, and an abort doesn't stop one that has begun.
func TestAKernelOfAnAbortedStepCannotChangeWhatIsRestored(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	links := breakableListener{listener, make(chan net.Conn, 16)}
	var hasStraggled atomic.Bool
	aborted, resumed, left := make(chan struct{}), make(chan struct{}), make(chan struct{})
	increment := op.Op{Signature: "Increment(v: resource) -> () stateful", Kernel: func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			if !hasStraggled.Swap(true) {
				defer close(left)
				(<-links.accepted).Close()
				until(c.Aborted.Load)
				close(aborted)
				<-resumed
			}
			v, err := op.Resource[*op.Variable](c, tensor.MustData[tensor.Handle](c.Inputs[0])[0], nil)
			if err != nil {
				return err
			}
			v.Lock()
			defer v.Unlock()
			v.Value = tensor.Scalar(v.Value.At(0).(int32) + 1)
			return nil
		}, nil
	}}
	spec, ops := cluster.Spec{"worker": {listener.Addr().String()}}, graph.NewRegistry()
	expect.OK(t, ops.Add(increment))
	node, err := cluster.Start(cluster.Config{Spec: spec, Job: "worker", Listener: links, Ops: ops})
	expect.OK(t, err)
	defer node.Close()

	b := graph.NewBuilder(ops)
	v := variable(b)
	b.Op("AssignVariableOp", v, constant(b, 0)).Named("init")
	b.Op("Increment", v).Named("increment")
	read(b, v).Named("count")
	model := load(t, newRuntime(t, troupe.WithCluster(spec), troupe.WithOps(increment)), b)
	run(t, model, targets("init"))

	resume := sync.OnceFunc(func() { close(resumed); <-left })
	expect.OK(t, model.Supervise(t.Context(),
		troupe.Sequence{Steps: 1, Step: func(int) (troupe.Step, error) { return targets("increment"), nil }},
		troupe.Recovery{
			OnLoss: func(cause error) {
				if <-aborted; strings.Contains(cause.Error(), "still running") {
					resume()
				}
			},
			OnRestore: func(int) { resume() },
		}))
	expect.Equal(t, "the count", fetch(t, model, "count", nil).At(0), any(int32(1)))
}

func TestStepsThatChangeNothingAreTriedAgainWithNoCheckpoint(t *testing.T) {
	c := newTasks(t, 3, nil)
	model, err := c.Load(t.Context(), digits, troupe.WithPlacement(compile.Scatter(1)))
	expect.OK(t, err)
	step := troupe.Step{Signature: serving, Feeds: troupe.Tensors{"image": sample(t)["image"]}}
	want, store := run(t, model, step)["scores"].Bytes(), memoryStore{}
	var asked []int
	expect.OK(t, model.Supervise(t.Context(), troupe.Sequence{
		Steps: 4,
		Step: func(i int) (troupe.Step, error) {
			asked = append(asked, i)
			return step, nil
		},
		Done: func(i int, results troupe.Tensors) error {
			expect.Equal(t, "the scores", results["scores"].Bytes(), want)
			if i == 2 {
				c.restart(1)
				c.restart(2)
			}
			return nil
		},
	}, troupe.Recovery{Store: store, Every: 2}))
	expect.Equal(t, "the steps that were run", slices.Compact(asked), []int{0, 1, 2, 3})
	expect.Equal(t, "whether one was tried again", len(asked) > 4, true)
	expect.Equal(t, "the store", store, memoryStore{})
}

func TestTheWaitForATaskIsBounded(t *testing.T) {
	for _, cancels := range []bool{false, true} {
		c := newTasks(t, 2, nil, troupe.WithTimeouts(troupe.Timeouts{Connect: 200 * time.Millisecond}))
		model := load(t, c.Runtime, statefulGraph(t, taskDevice(0), taskDevice(1)))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		training := newTraining(3, 0, func(int) error { return c.nodes[1].Close() })
		if training.Patience = time.Nanosecond; cancels {
			training.Patience, training.OnLoss = time.Hour, func(error) { cancel() }
			expect.Error(t, model.Supervise(ctx, training.Sequence, training.Recovery), codes.Canceled, "waiting to recover", "task:1")
		} else {
			expect.Error(t, training.runOn(t, model), codes.Unavailable, "gave up after waiting 1ns", "task:1")
		}
	}
}

func TestClosingEndsASupervisedRun(t *testing.T) {
	for _, closesRuntime := range []bool{false, true} {
		rt := newRuntime(t, threeWorkers)
		model := load(t, rt, statefulGraph(t, "", ""), troupe.WithPlacement(compile.Scatter(1)))
		training := newTraining(9, 0, func(i int) error {
			switch {
			case i < 2:
				return nil
			case closesRuntime:
				return rt.Close()
			}
			return model.Close()
		})
		expect.Error(t, training.runOn(t, model), codes.Canceled, "closed")
	}
}

func TestOtherErrorsEndASupervisedRunAtOnce(t *testing.T) {
	busy := errs.New(codes.Unavailable, "the database is busy")
	gate := newGate()
	ops := []op.Op{gate.op(), effect("Busy", func(*op.Context) error { return busy }), effect("Cache", func(c *op.Context) error {
		_, err := op.Resource(c, tensor.Handle{Device: c.Device, Name: "cache"}, func() *[]int { return new([]int) })
		return err
	})}
	b := newBuilder(t, ops...)
	for _, name := range []string{"Gate", "Busy", "Cache"} {
		b.Op(name).Named(name)
	}
	rt := newRuntime(t, troupe.WithOps(ops...))
	just := func(target string) func(int) (troupe.Step, error) {
		return func(int) (troupe.Step, error) { return targets(target), nil }
	}
	for _, test := range []struct {
		troupe.Sequence
		code   codes.Code
		phrase string
	}{
		{troupe.Sequence{}, codes.InvalidArgument, "needs a Step function"},
		{troupe.Sequence{Step: just("Busy"), Timeout: -1}, codes.InvalidArgument, "negative"},
		{troupe.Sequence{Step: just("Bussy")}, codes.NotFound, "Bussy"},
		{troupe.Sequence{Step: just("Busy")}, codes.Unavailable, "database"},
		{troupe.Sequence{Step: func(int) (troupe.Step, error) { return troupe.Step{}, busy }}, codes.Unavailable, "database"},
		{troupe.Sequence{Step: just("Cache"), Done: func(int, troupe.Tensors) error { return busy }}, codes.Unavailable, "database"},
		{troupe.Sequence{Step: just("Cache")}, codes.Unimplemented, `resource "cache" is a *[]int, which a checkpoint can't hold`},
		{troupe.Sequence{Step: just("Gate"), Timeout: time.Millisecond}, codes.DeadlineExceeded, ""},
	} {
		test.Steps = 2
		recovery := troupe.Recovery{Every: 1, OnLoss: func(err error) { t.Fatalf("it waits after: %v", err) }}
		expect.Error(t, load(t, rt, b).Supervise(t.Context(), test.Sequence, recovery), test.code, test.phrase)
	}
}

func TestSupervisionChangesNoResultWhereverNodesAre(t *testing.T) {
	want, stop := plainSums(t, 7), errors.New("stop")
	everywhere(t, statefulGraph(t, "", ""), 3, func(t *testing.T, model *troupe.Model) {
		training := newTraining(7, 3, func(i int) error { return map[int]error{5: stop}[i] })
		training.Store = memoryStore{}
		expect.Equal(t, "the first run's end", training.runOn(t, model), stop)
		training.Done = newTraining(0, 0, nil).Done
		expect.OK(t, training.runOn(t, model))
		expect.Equal(t, "the steps that were run", fmt.Sprint(training.asked), "[0 1 2 3 4 5 3 4 5 6]")
		expect.Equal(t, "the last sum", tensor.MustData[float32](fetch(t, model, "sum", nil)), want[2:])
	})
}
