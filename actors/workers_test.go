package actors_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// alone returns a world of one task on real threads, for what a simulation can't show.
func alone(t *testing.T, ops ...op.Op) *world {
	w := &world{t: t, ops: graph.NewRegistry()}
	expect.OK(t, w.ops.Add(ops...))
	w.client = actors.Start(actors.Config{
		Name: device.Task("worker", 0), Ops: w.ops, System: system, Timeouts: actors.Timeouts{Grace: time.Millisecond},
	})
	t.Cleanup(w.client.Close)
	var err error
	w.session, err = w.client.NewSession()
	expect.OK(t, err)
	return w
}

func TestIndependentCostlyNodesRunAtTheSameTime(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var met sync.WaitGroup
	met.Add(2)
	meet := intOp("Meet", func(x int32) (int32, error) {
		met.Done()
		met.Wait()
		return x, nil
	})
	meet.Cost = func([]*tensor.Tensor) int { return op.ChunkCost }
	w := alone(t, meet)
	b := w.builder()
	x := b.Placeholder("x", tensor.Int32)
	b.Op("AddV2", b.Op("Meet", x), b.Op("Meet", x)).Named("y")
	w.expectStep(w.program(b), 2, 4)
}

func TestAKernelThatIgnoresAnAbortIsAbandonedAndItsDeviceRestartsWithinABudget(t *testing.T) {
	released := make(chan struct{})
	defer close(released)
	var cancel context.CancelFunc
	stubborn := intOp("Stubborn", func(x int32) (int32, error) {
		if x < 0 {
			cancel()
			<-released
		}
		return x, nil
	})
	stubborn.Cost = nil
	w := alone(t, stubborn)
	p := w.program(w.chain("Stubborn", 0))
	for range 4 {
		w.expectStep(p, 1, 1)
		ctx, stop := context.WithCancel(t.Context())
		cancel = stop
		_, err := runStep(ctx, p, -1)
		expect.Error(t, err, codes.Canceled)
	}
	_, err := runStep(t.Context(), p, 1)
	expect.Error(t, err, codes.Unavailable, "failed 4 times")
}
