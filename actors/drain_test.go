package actors_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestDrainingWaitsForRunningAndQueuedEagerOpsAndRefusesNewOnes(t *testing.T) {
	var w eagerWorld
	slow := intOp("Slow", func(x int32) (int32, error) {
		w.Sleep(time.Second)
		return x + 1, nil
	})
	w = newWorld(t, 1, 1, slow).eager(eager.Options{Async: true})
	run := func(x *eager.Handle) *eager.Handle {
		results, err := w.Run(t.Context(), eager.Op{Name: "Slow"}, x)
		expect.OK(t, err)
		return results[0]
	}
	queued := run(run(w.put(1, worker(0))))
	w.Sleep(100 * time.Millisecond)
	expect.Error(t, w.workers[0].Drain(w.within(100*time.Millisecond)), codes.DeadlineExceeded)

	_, err := run(queued).Tensor(t.Context())
	expect.Error(t, err, codes.Unavailable, worker(0), "is closing")
	w.expectTime("draining", 1700*time.Millisecond, 1900*time.Millisecond, func() { expect.OK(t, w.workers[0].Drain(t.Context())) })
	y, err := queued.Tensor(t.Context())
	expect.OK(t, err)
	expect.Equal[any](t, "the queued op's result", y.At(0), int32(3))
}
