package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// negating returns a workload that negates a number on a worker, and deals with a failure of that in its own way.
func negating(failed func(*chaos.Trial, context.Context, error) (troupe.Tensors, error)) chaos.Workload {
	return chaos.Workload{Name: "negating", Cluster: map[string]int{"worker": 2}, Run: func(t *chaos.Trial) error {
		return t.Step(func(ctx context.Context) (troupe.Tensors, error) {
			x, err := t.Runtime().Put(ctx, tensor.Scalar(1.5), "")
			if err != nil {
				return nil, err
			}
			defer x.Release()
			y, err := t.Runtime().Op("Neg").On("/job:worker/task:0").Run(ctx, x)
			if err != nil {
				return failed(t, ctx, err)
			}
			defer y.Release()
			result, err := y.Tensor(ctx)
			return troupe.Tensors{"y": result}, err
		})
	}}
}

func TestEachInvariantCanBeBrokenAndTheFaultsAreShrunkToTheCause(t *testing.T) {
	poisoned := map[*troupe.Runtime]error{}
	forEver := negating(func(t *chaos.Trial, _ context.Context, err error) (troupe.Tensors, error) {
		poisoned[t.Runtime()] = err
		return nil, err
	})
	round := forEver.Run
	forEver.Run = func(t *chaos.Trial) error {
		if err := poisoned[t.Runtime()]; err != nil {
			return err
		}
		return round(t)
	}
	for invariant, workload := range map[chaos.Invariant]chaos.Workload{
		chaos.Recovers: forEver,
		chaos.SameBits: negating(func(*chaos.Trial, context.Context, error) (troupe.Tensors, error) {
			return troupe.Tensors{"y": tensor.Scalar(1.5)}, nil
		}),
		chaos.NamesItsCause: negating(func(*chaos.Trial, context.Context, error) (troupe.Tensors, error) {
			return nil, errors.New("something went wrong")
		}),
		chaos.LeavesNothing: negating(func(t *chaos.Trial, ctx context.Context, err error) (troupe.Tensors, error) {
			_, forgotten := t.Runtime().Put(ctx, tensor.Scalar(1.5), "/job:worker/task:1")
			return nil, errors.Join(err, forgotten)
		}),
		chaos.Ends: negating(func(t *chaos.Trial, ctx context.Context, _ error) (troupe.Tensors, error) {
			x, _ := t.Runtime().Put(ctx, tensor.Scalar(1.5), "")
			_, err := t.Runtime().Op("CollectiveReduce").With("group_size", 2).With("group_key", 1).With("instance_key", 1).
				With("merge_op", "Add").With("final_op", "Id").With("subdiv_offsets", []int{0}).Run(ctx, x) // The other member never comes.
			return nil, err
		}),
	} {
		t.Run(string(invariant), func(t *testing.T) {
			lab, err := chaos.New(t.Context(), workload)
			expect.OK(t, err)
			cause := chaos.Fault{Do: chaos.FailKernel, Op: "Neg"}
			result, err := lab.Run(t.Context(), faults(chaos.Fault{Do: chaos.Duplicate}, cause, chaos.Fault{Do: chaos.Delay, By: time.Millisecond, Skip: 1}))
			expect.OK(t, err)
			if result.Violation == nil || result.Violation.Invariant != invariant {
				t.Fatalf("the violation is %v", result.Violation)
			}
			smallest, err := lab.Shrink(t.Context(), result)
			expect.OK(t, err)
			expect.Equal(t, "the faults that are needed", smallest.Scenario.Faults, []chaos.Fault{cause})
		})
	}
}

func TestTheLossOfATaskThatNoFaultTouchedIsNotExplained(t *testing.T) {
	lab, err := chaos.New(t.Context(), negating(func(*chaos.Trial, context.Context, error) (troupe.Tensors, error) {
		return nil, &errs.Error{Code: codes.Unavailable, Message: "task /job:worker/replica:0/task:1 was lost"}
	}))
	expect.OK(t, err)
	result, err := lab.Run(t.Context(), faults(chaos.Fault{Do: chaos.Crash, Op: "Neg"}))
	expect.OK(t, err)
	expect.Contains(t, result.Violation.Error(), string(chaos.NamesItsCause), "task:1 was lost")
}

func TestAWorkloadMustWorkWithNoFault(t *testing.T) {
	for phrase, run := range map[string]func(*chaos.Trial) error{
		"runs no steps":         func(*chaos.Trial) error { return nil },
		"the workload: no data": func(*chaos.Trial) error { return errors.New("no data") },
		"of kind handle on worker:0": func(t *chaos.Trial) error {
			return t.Step(func(ctx context.Context) (troupe.Tensors, error) {
				_, err := t.Runtime().Op("Const").With("value", tensor.Scalar(1.5)).With("dtype", tensor.Float64).On("/job:worker").Run(ctx)
				return nil, err
			})
		},
	} {
		_, err := chaos.New(t.Context(), chaos.Workload{Cluster: map[string]int{"worker": 1}, Run: run})
		expect.Contains(t, fmt.Sprint(err), "with no fault", phrase)
	}
}

func TestUnseededRandomOpsAreReplayedButNotCompared(t *testing.T) {
	b := graph.NewBuilder(graph.NewRegistry())
	b.Op("RandomUniform", b.Const(tensor.Of([]int32{2}))).With("dtype", tensor.Float64).Named("y")
	var drawn []string
	lab := labCalling(t, b, func(ctx context.Context, model *troupe.Model) (troupe.Tensors, error) {
		results, err := model.Run(ctx, troupe.Step{Fetches: []string{"y"}})
		drawn = append(drawn, results["y"].String())
		return results, err
	})
	expect.Equal(t, "the steps that vary", lab.Varying(), []int{0})
	drawn = nil
	for _, seed := range []uint64{7, 7, 8} {
		expectClean(t, lab, chaos.Scenario{Seed: seed})
	}
	expect.Equal(t, "the numbers of one seed", drawn[2:4], drawn[:2])
	expect.Equal(t, "whether another seed has the same", drawn[4] == drawn[0], false)
}
