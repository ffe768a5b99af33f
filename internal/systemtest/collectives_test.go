package systemtest

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// spread puts a vector on each task in turn.
func (c *tasks) spread(vectors ...[]float32) (handles []*troupe.Handle) {
	for task, vector := range vectors {
		handles = append(handles, c.put(tensor.Of(vector), task))
	}
	return handles
}

func TestCollectivesGiveEachMemberItsResult(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode troupe.Option) {
		c, ctx := newTasks(t, 3, nil, mode), t.Context()
		members := c.spread([]float32{1, 2, 3}, []float32{4, 8, 6}, []float32{7, 5, 0})
		gives := func(want ...[]float32) func([]*troupe.Handle, error) {
			return func(results []*troupe.Handle, err error) {
				t.Helper()
				expect.OK(t, err)
				expect.Equal(t, "results", len(results), 3)
				for task, result := range results {
					expect.Equal(t, "device", result.Device(), taskDevice(task))
					expectFloats(t, result, want[task%len(want)]...)
				}
			}
		}
		gives([]float32{12, 15, 9})(c.AllReduce(ctx, troupe.Sum, members...))
		gives([]float32{4, 5, 3})(c.AllReduce(ctx, troupe.Mean, members...))
		gives([]float32{28, 80, 0})(c.AllReduce(ctx, troupe.Product, members...))
		gives([]float32{1, 2, 0})(c.AllReduce(ctx, troupe.Min, members...))
		gives([]float32{7, 8, 6})(c.AllReduce(ctx, troupe.Max, members...))
		gives([]float32{12}, []float32{15}, []float32{9})(c.ReduceScatter(ctx, troupe.Sum, members...))
		gives([]float32{1, 2, 3, 4, 8, 6, 7, 5, 0})(c.AllGather(ctx, members...))
		gives([]float32{1, 4, 7}, []float32{2, 8, 5}, []float32{3, 6, 0})(c.AllToAll(ctx, members...))
		gives([]float32{4, 8, 6})(c.Broadcast(ctx, members[1], taskDevice(0), taskDevice(1), taskDevice(2)))
	})
}

func TestEveryMemberOfALargeAllReduceGetsTheSameBits(t *testing.T) {
	c, random := newTasks(t, 3, nil), rand.New(rand.NewPCG(1, 2))
	vectors, sum := make([][]float32, 3), make([]float64, 300_001)
	for task := range vectors {
		for i := range sum {
			vectors[task] = append(vectors[task], random.Float32())
			sum[i] += float64(vectors[task][i])
		}
	}
	results, err := c.AllReduce(t.Context(), troupe.Sum, c.spread(vectors...)...)
	expect.OK(t, err)
	var first string
	for task, result := range results {
		got, err := result.Tensor(t.Context())
		expect.OK(t, err)
		if task == 0 {
			first = string(got.Bytes())
		}
		expect.Equal(t, "whether the bits are the first member's", string(got.Bytes()) == first, true)
		for i, value := range tensor.MustData[float32](got) {
			if off := float64(value) - sum[i]; off > 1e-6 || off < -1e-6 {
				t.Fatalf("element %d is %v, not %v", i, value, sum[i])
			}
		}
	}
}

// allReduceOp is one member's op in a group of three.
func (c *tasks) allReduceOp() troupe.Op {
	return c.Op("CollectiveReduce").With("group_size", 3).With("group_key", 1).With("instance_key", 1).
		With("merge_op", "Add").With("final_op", "Id").With("subdiv_offsets", []int{0})
}

// each runs an op on each handle at once, and returns the errors.
func each(ctx context.Context, o troupe.Op, members []*troupe.Handle) []error {
	failures := make([]error, len(members))
	var callers sync.WaitGroup
	for i, member := range members {
		callers.Go(func() { _, failures[i] = o.Run(ctx, member) })
	}
	callers.Wait()
	return failures
}

func TestMembersThatDisagreeOnShapeAllGetOneErrorNamingBoth(t *testing.T) {
	c := newTasks(t, 3, nil)
	for _, err := range each(t.Context(), c.allReduceOp(), c.spread([]float32{1, 2}, []float32{1, 2}, []float32{1, 2, 3})) {
		expect.Error(t, err, codes.InvalidArgument, "float32[2]", "float32[3]", taskDevice(0), taskDevice(2))
	}
	expect.OK(t, errors.Join(each(t.Context(), c.allReduceOp(), c.spread([]float32{1}, []float32{2}, []float32{3}))...))
}

func TestAtItsTimeoutACollectiveSaysWhoNeverJoined(t *testing.T) {
	c := newTasks(t, 3, nil)
	members := c.spread([]float32{1}, []float32{2}, []float32{3})
	expect.OK(t, errors.Join(each(t.Context(), c.allReduceOp(), members)...))
	_, err := c.allReduceOp().With("timeout_seconds", 0.001).Run(t.Context(), members[1])
	expect.Error(t, err, codes.DeadlineExceeded, `"`+taskDevice(0)+`", "`+taskDevice(2)+`" never joined`)
	expect.OK(t, errors.Join(each(t.Context(), c.allReduceOp(), members)...))
}

func TestAfterAMemberIsLostAndRestartsTheNextCollectiveWorks(t *testing.T) {
	g := newGate()
	c := newTasks(t, 3, []op.Op{g.op()}, troupe.WithAsync())
	members := c.spread([]float32{1}, []float32{2}, []float32{3})
	runOp(t, c.Op("Gate").On(taskDevice(2)))
	results, err := c.AllReduce(t.Context(), troupe.Sum, members...)
	expect.OK(t, err)
	<-g.reached
	c.restart(2)
	for _, result := range results {
		_, err := result.Tensor(t.Context())
		expect.Error(t, err, codes.Unavailable, "task:2")
	}
	expect.Error(t, c.Wait(t.Context()), codes.Unavailable)
	until(func() bool {
		members[2], err = c.Put(t.Context(), tensor.Of([]float32{4}), taskDevice(2))
		return errors.Join(err, c.Wait(t.Context())) == nil
	})
	results, err = c.AllReduce(t.Context(), troupe.Sum, members...)
	expect.OK(t, err)
	expectFloats(t, results[0], 7)
}

func TestAGraphsCollectiveFailsWithItsStepAndKeepsConcurrentStepsApart(t *testing.T) {
	check := op.Op{Signature: "Check(x: float32) -> (y: float32)", Kernel: func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			if c.SetOutput(0, c.Inputs[0]); c.Inputs[0].At(0).(float32) < 0 {
				return errs.New(codes.OutOfRange, "it is negative")
			}
			return nil
		}, nil
	}}
	c, b := newTasks(t, 3, []op.Op{check}), newBuilder(t, check)
	x := b.Placeholder("x", tensor.Float32)
	var fetches []string
	for task, input := range []graph.Value{x, x, b.Op("Check", x).On(taskDevice(2))} {
		fetches = append(fetches, b.Op("CollectiveReduceV2", input, constant(b, 3), constant(b, 1), constant(b, 1)).
			With("merge_op", "Add").With("final_op", "Id").On(taskDevice(task)).String())
	}
	model := load(t, c.Runtime, b)
	var callers sync.WaitGroup
	for caller := range 6 {
		callers.Go(func() {
			for i := range 10 {
				value := float32(10*caller + i - 15)
				results, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"x": tensor.Of([]float32{value})}, Fetches: fetches})
				if value < 0 {
					expect.Error(t, err, codes.OutOfRange, "it is negative")
					continue
				}
				expect.OK(t, err)
				for _, name := range fetches {
					expect.Equal(t, name, results[name].At(0), any(3*value))
				}
			}
		})
	}
	callers.Wait()
}
