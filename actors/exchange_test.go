package actors_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// visiting returns a step of a visitor on the world's client, and a check that the task has only the visitor left.
func visiting(t *testing.T) (w *world, v *actors.Visitor, expectIdle func()) {
	w = newWorld(t, 1, 0)
	v, err := w.client.NewVisitor(device.Task("worker", 0))
	expect.OK(t, err)
	idle := w.client.Stats()
	return w, v, func() {
		t.Helper()
		expect.Equal(t, "what is alive", w.client.Stats(), idle)
	}
}

var transfer = actors.Transfer{Name: "t"}

func TestATensorWaitsInAKeyActorUntilItIsPulledAndSoDoesAPull(t *testing.T) {
	w, v, expectIdle := visiting(t)
	receipts := 0
	send := func() { v.Exchange(7).Send(transfer, tensor.Scalar[int32](5), func() { receipts++ }) }
	pull := func() {
		value, err := w.client.Pull(t.Context(), 7, transfer.Key())
		expect.OK(t, err)
		expect.Equal(t, "the value", value.At(0), any(int32(5)))
	}
	send()
	expect.Equal(t, "the keys and the receipts", []int{w.client.Stats().Keys, receipts}, []int{1, 0})
	pull()
	w.After(time.Second, send)
	pull()
	expect.Equal(t, "the receipts", receipts, 2)
	_, err := w.client.Pull(w.within(time.Second), 8, transfer.Key())
	expect.Error(t, err, codes.DeadlineExceeded)
	expectIdle()
}

func TestAPartsFailureStopsItsSiblingsAndFailsPullsUntilTheStepIsCleanedUp(t *testing.T) {
	w, v, expectIdle := visiting(t)
	pull := func(ctx context.Context) error {
		_, err := w.client.Pull(ctx, 7, transfer.Key())
		return err
	}
	waiting := w.Spawn(func() { expect.Error(t, pull(t.Context()), codes.DataLoss, "the first cause") })
	err := v.Exchange(7).Supervise(t.Context(), func(ctx context.Context) error {
		sched.Sleep(ctx, w.Simulation, time.Hour)
		return errs.New(codes.Internal, "the second cause: %w", ctx.Err())
	}, func(context.Context) error {
		w.Sleep(time.Second)
		return errs.New(codes.DataLoss, "the first cause")
	})
	expect.Error(t, err, codes.DataLoss, "the first cause")
	expect.Equal(t, "whether the sibling was stopped", w.Now().Before(time.Unix(2, 0)), true)
	w.join(waiting)
	expect.Error(t, pull(t.Context()), codes.DataLoss, "the first cause")
	v.Exchange(7).CleanUp()
	expectIdle()
}

func TestClosingAVisitorDropsWhatItsStepsHaveSent(t *testing.T) {
	w, v, _ := visiting(t)
	receipts := 0
	for range 2 {
		v.Exchange(7).Send(transfer, nil, func() { receipts++ })
		v.Close()
	}
	expect.Equal(t, "the keys and the receipts", []int{w.client.Stats().Keys, receipts}, []int{0, 2})
}
