package systemtest

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func ones(count int) *tensor.Tensor { return tensor.Of(slices.Repeat([]float32{1}, count)) }

func TestEagerOpsRunWhereTheyAreToldOrWhereTheirInputsAre(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		c := newTasks(t, 3, nil, mode)
		x := c.put(tensor.Of([]float32{1, 2, 3, 4}, 2, 2), 1)
		y := runOp(t, c.Op("MatMul").With("transpose_b", true).On("/task:2"), x, x)
		z := runOp(t, c.Op("Neg"), y)
		expect.Equal(t, "devices", []string{x.Device(), y.Device(), z.BackingDevice()}, []string{taskDevice(1), taskDevice(2), taskDevice(2)})
		shape, err := z.Shape(t.Context())
		expect.OK(t, err)
		expect.Equal(t, "shape", shape, tensor.Shape{2, 2})
		expectFloats(t, runOp(t, c.Op("AddV2").On("/task:0"), x, z), -4, -9, -8, -21)
		rows, err := c.Op("Unpack").With("num", 2).RunAll(t.Context(), x)
		expect.OK(t, err)
		expectFloats(t, rows[1], 3, 4)
	})
}

func TestAClientOutsideTheClusterRunsEagerOpsOnItAndBesideIt(t *testing.T) {
	rt := newRuntime(t, threeWorkers)
	large, err := rt.Put(t.Context(), ones(100_000), "")
	expect.OK(t, err)
	axis, err := rt.Put(t.Context(), tensor.Scalar(int32(0)), "")
	expect.OK(t, err)
	sum := runOp(t, rt.Op("Sum").On("/job:worker/task:2"), large, axis)
	expectFloats(t, runOp(t, rt.Op("Neg").On("/cpu:0"), sum), -100_000)
}

func TestAHandleNeverChanges(t *testing.T) {
	rt, data := newRuntime(t), []float32{1, 2}
	x, err := rt.Put(t.Context(), tensor.Of(data), "")
	expect.OK(t, err)
	data[0] = 9
	runOp(t, rt.Op("Neg"), x) // It could work in place, if it took x for its own.
	copied, err := x.Tensor(t.Context())
	expect.OK(t, err)
	tensor.MustData[float32](copied)[1] = 9
	expectFloats(t, x, 1, 2)
}

func TestVariablesAreCreatedReadAssignedAndDestroyed(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		c := newTasks(t, 2, nil, mode)
		v := c.variable(1, 1)
		before, err := v.Read(t.Context())
		expect.OK(t, err)
		expect.OK(t, v.Assign(t.Context(), c.put(tensor.Scalar(float32(5)), 0)))
		runOp(t, c.Op("AssignAddVariableOp").On(taskDevice(0)), v.Handle(), before)
		after, err := v.Read(t.Context())
		expect.OK(t, err)
		second, err := v.Handle().CopyTo(t.Context(), taskDevice(1))
		expect.OK(t, err)
		expect.OK(t, v.Destroy(t.Context()))
		expectFloats(t, before, 1)
		expectFloats(t, after, 6)
		_, err = c.Op("ReadVariableOp").With("dtype", tensor.Float32).Run(t.Context(), second)
		expect.Error(t, errors.Join(err, c.Wait(t.Context())), codes.FailedPrecondition, "variable_1")
	})
}

func TestBadEagerCallsAreRefusedWithTheCause(t *testing.T) {
	c := newTasks(t, 2, nil)
	x, released := c.put(ones(2), 0), c.put(ones(2), 1)
	released.Release()
	released.Release()
	ints := c.put(tensor.Of([]int32{1}), 0)
	for _, test := range []struct {
		op     troupe.Op
		inputs []*troupe.Handle
		phrase string
	}{
		{c.Op("Nope"), nil, `no op or function called "Nope"`},
		{c.Op("Neg").On("/task:7"), []*troupe.Handle{x}, "/job:localhost/replica:0/task:1"},
		{c.Op("Neg"), []*troupe.Handle{x, x}, "can't take 2 inputs"},
		{c.Op("AddV2"), []*troupe.Handle{x, ints}, "must be float32"},
		{c.Op("Neg"), []*troupe.Handle{released}, "released"},
		{c.Op("Neg"), []*troupe.Handle{nil}, "nil"},
		{c.Op("MatMul").With("transpose_a", 1), []*troupe.Handle{x, x}, "must be bool"},
		{newRuntime(t).Op("Neg"), []*troupe.Handle{x}, "another runtime"},
	} {
		_, err := test.op.Run(t.Context(), test.inputs...)
		expect.Error(t, err, codes.InvalidArgument, test.phrase)
	}
}

func TestATensorCrossesOnceWithMirrorsAndEachTimeWithout(t *testing.T) {
	const megabyte = 1 << 20
	for crossings, mirrors := range map[int64]troupe.Option{1: nil, 2: troupe.WithoutMirrors()} {
		c := newTasks(t, 3, nil, mirrors)
		x := runOp(t, c.Op("Fill").On(taskDevice(1)), c.put(tensor.Of([]int32{megabyte / 4}), 0), c.put(tensor.Scalar(float32(1)), 0))
		for range 2 {
			_, err := x.CopyTo(t.Context(), taskDevice(2))
			expect.OK(t, err)
		}
		expect.Equal(t, "megabytes from task 1", c.accepted[1].Load()/megabyte, crossings)
		expect.Equal(t, "megabytes between the client and task 2", c.accepted[2].Load()/megabyte, 0)
	}
}

func TestAHandleFromARestartedTaskSaysSoAndNewOpsWork(t *testing.T) {
	c := newTasks(t, 2, nil)
	old := c.put(ones(1000), 1)
	c.restart(1)
	until(func() bool { // Until the client has seen the old link end.
		_, err := c.Put(t.Context(), ones(1), taskDevice(1))
		return err == nil
	})
	_, err := old.Tensor(t.Context())
	expect.Error(t, err, codes.Aborted, "/job:localhost/replica:0/task:1", "restarted")
	_, err = c.Op("Neg").On(taskDevice(0)).Run(t.Context(), old)
	expect.Error(t, err, codes.Aborted, "/job:localhost/replica:0/task:1", "restarted")
	expectFloats(t, runOp(t, c.Op("Neg"), c.put(ones(1), 1)), -1)
}

func TestClosingWithWorkInFlightLeavesNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		c := newTasks(t, 2, nil, mode, troupe.WithExplicitCopies())
		matrix := tensor.Of(make([]float32, 100*100), 100, 100)
		a, b := c.put(matrix, 1), c.put(matrix, 1)
		product := runOp(t, c.Op("MatMul").On(taskDevice(1)), a, b)
		for _, h := range []*troupe.Handle{a, b, product} {
			h.Release()
		}
		expect.OK(t, c.Close())
		expect.Equal(t, "what is left on task 0", c.Stats(), actors.Stats{})
		until(func() bool { return c.nodes[1].Stats().Actors <= 2 }) // The task and its device.
		expect.Equal(t, "handles left on task 1", c.nodes[1].Stats().Handles, 0)
		_, err := c.Op("NoOp").Run(t.Context())
		expect.Error(t, err, codes.Canceled, "closed")
	})
}

func TestWithExplicitCopiesAnInputElsewhereIsAnErrorNamingBothDevices(t *testing.T) {
	c := newTasks(t, 3, nil, troupe.WithExplicitCopies())
	x := c.put(ones(1), 1)
	_, err := c.Op("Neg").On(taskDevice(2)).Run(t.Context(), x)
	expect.Error(t, err, codes.InvalidArgument, taskDevice(1), taskDevice(2))
	copied, err := x.CopyTo(t.Context(), taskDevice(2))
	expect.OK(t, err)
	expectFloats(t, runOp(t, c.Op("Neg").On(taskDevice(2)), copied), -1)
}

func TestAnAsyncFailureIsCarriedByItsDependantsAndReturnedByWait(t *testing.T) {
	c := newTasks(t, 3, nil, troupe.WithAsync())
	two, three := c.put(ones(2), 1), c.put(ones(3), 1)
	bad := runOp(t, c.Op("AddV2"), two, three)
	dependants := []*troupe.Handle{bad}
	for _, task := range []int{1, 2, 0, 1} {
		dependants = append(dependants, runOp(t, c.Op("Neg").On(taskDevice(task)), dependants[len(dependants)-1]))
	}
	unrelated := runOp(t, c.Op("Neg"), two)
	for _, h := range dependants {
		_, err := h.Tensor(t.Context())
		expect.Error(t, err, codes.InvalidArgument, "AddV2", taskDevice(1), "[2]", "[3]")
	}
	expect.Error(t, c.Wait(t.Context()), codes.InvalidArgument, "AddV2")
	expectFloats(t, unrelated, -1, -1)
	expectFloats(t, runOp(t, c.Op("AddV2"), two, two), 2, 2)
	expect.OK(t, c.Wait(t.Context()))
}

func TestCancellingAnEagerOpFreesItsDevice(t *testing.T) {
	for task := range 2 {
		g := newGate()
		c := newTasks(t, 2, []op.Op{g.op()})
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-g.reached
			cancel()
		}()
		if _, err := c.Op("Gate").On(taskDevice(task)).Run(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		expectFloats(t, runOp(t, c.Op("Neg"), c.put(ones(1), task)), -1)
	}
}

func TestLosingATaskFailsTheOpsThatWaitForIt(t *testing.T) {
	g := newGate()
	c := newTasks(t, 3, []op.Op{g.op()}, troupe.WithAsync())
	runOp(t, c.Op("Gate").On(taskDevice(1)))
	elsewhere := runOp(t, c.Op("Neg").On(taskDevice(2)), c.put(ones(1), 1))
	<-g.reached
	c.nodes[1].Close()
	_, err := elsewhere.Tensor(t.Context())
	expect.Error(t, err, codes.Unavailable, "task:1")
	expect.Error(t, c.Wait(t.Context()), codes.Unavailable, "task:1")
	expectFloats(t, runOp(t, c.Op("Neg"), c.put(ones(1), 2)), -1)
}

func TestUpdatingTheClusterSparesHandlesOnUntouchedTasks(t *testing.T) {
	c := newTasks(t, 4, nil)
	untouched, replaced, removed := c.put(ones(1000), 1), c.put(ones(1000), 2), c.put(ones(1000), 3)
	c.startNode(2, c.listen(2, "127.0.0.1:0"))
	c.startNode(4, c.listen(4, "127.0.0.1:0"))
	updated := slices.Clone(c.spec["localhost"])
	updated[3] = ""
	expect.OK(t, c.UpdateCluster(cluster.Spec{"localhost": updated}))

	for _, task := range []int{2, 4} {
		moved, err := runOp(t, c.Op("Neg").On(taskDevice(task)), untouched).Tensor(t.Context())
		expect.OK(t, err)
		expect.Equal(t, "an element", moved.At(999), any(float32(-1)))
	}
	_, err := replaced.Tensor(t.Context())
	expect.Error(t, err, codes.Aborted, "task:2", "restarted")
	_, err = removed.Tensor(t.Context())
	expect.Error(t, err, codes.InvalidArgument, "task:3", "not in the cluster")
}

func TestAModelFindsAReplacedTask(t *testing.T) {
	c := newTasks(t, 2, nil)
	b := newBuilder(t)
	b.Op("Neg", b.Placeholder("x", tensor.Float32)).On(taskDevice(1)).Named("y")
	model, step := load(t, c.Runtime, b), troupe.Step{Feeds: troupe.Tensors{"x": ones(1)}, Fetches: []string{"y"}}
	run(t, model, step)
	c.nodes[1].Close()
	c.startNode(1, c.listen(1, "127.0.0.1:0"))
	expect.OK(t, c.UpdateCluster(c.spec))
	_, err := model.Run(t.Context(), step)
	expect.Error(t, err, codes.Aborted, "restarted")
	expect.Equal(t, "y", run(t, model, step)["y"].At(0), any(float32(-1)))
}

func TestAClosedNodeFreesItsPortAndItsActors(t *testing.T) {
	g := newGate()
	c := newTasks(t, 2, []op.Op{g.op()}, troupe.WithAsync())
	c.variable(1, 1)
	runOp(t, c.Op("Gate").On(taskDevice(1)))
	<-g.reached
	expect.OK(t, c.nodes[1].Close())
	expect.Equal(t, "what is left", c.nodes[1].Stats(), actors.Stats{})
	listener, err := net.Listen("tcp", c.spec["localhost"][1])
	expect.OK(t, err)
	listener.Close()
}

func TestForgottenHandlesAreReleasedWhenCollected(t *testing.T) {
	c := newTasks(t, 2, nil)
	kept := c.put(ones(1), 1)
	for range 10 {
		runOp(t, c.Op("Neg"), kept)
	}
	until(func() bool {
		runtime.GC()
		return c.nodes[1].Stats().Handles == 1
	})
	expectFloats(t, kept, 1)
}

func TestConcurrentCallersEachGetTheirOwnResults(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		c := newTasks(t, 3, nil, mode)
		one := c.put(ones(1), 1)
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				sum := c.put(tensor.Of([]float32{float32(100 * caller)}), caller%3)
				for i := range 30 {
					next := runOp(t, c.Op("AddV2").On(taskDevice((caller+i)%3)), sum, one)
					sum.Release()
					sum = next
				}
				expectFloats(t, sum, float32(100*caller+30))
			})
		}
		callers.Wait()
	})
}

func liveHeap() int64 {
	budget.Collect()
	return budget.Collect() // The second empties the pools.
}

func TestManyRemoteOpsLeaveNothingBehind(t *testing.T) {
	c := newTasks(t, 3, nil, troupe.WithAsync())
	one := c.put(ones(1), 1)
	add := func(count int) {
		sum := c.put(tensor.Of([]float32{0}), 2)
		for i := range count {
			next := runOp(t, c.Op("AddV2").On(taskDevice(1+i/100%2)), sum, one)
			sum.Release()
			if sum = next; i%200 == 0 { // Tables keep the size that the most ops in flight gave them, which would pass for growth.
				expect.OK(t, c.Wait(t.Context()))
			}
		}
		expectFloats(t, sum, float32(count))
		sum.Release()
		expect.OK(t, c.Wait(t.Context()))
		until(func() bool { return c.nodes[1].Stats().Handles+c.nodes[2].Stats().Handles == 2 }) // one, and its mirror
	}
	stats := func() []actors.Stats { return []actors.Stats{c.Stats(), c.nodes[1].Stats(), c.nodes[2].Stats()} }
	add(5000)
	baseline, heap := stats(), liveHeap()
	add(scaled(100_000))
	expect.Equal(t, "what is alive", stats(), baseline)
	grown := liveHeap() - heap
	if t.Logf("the heap grew by %d KiB", grown>>10); grown > slack {
		t.Fail()
	}
	runtime.KeepAlive(one)
}
