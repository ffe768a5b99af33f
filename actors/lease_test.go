package actors_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// total is an op that adds its input to a resource, and gives the sum.
var total = op.Op{
	Signature: "Total(x: int32) -> (y: int32) stateful",
	Cost:      func([]*tensor.Tensor) int { return 0 },
	Kernel: func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			sum, err := op.Resource(c, tensor.Handle{Device: c.Device, Name: "sum"}, func() *int32 { return new(int32) })
			if err == nil {
				*sum += tensor.MustData[int32](c.Inputs[0])[0]
				c.SetOutput(0, tensor.Scalar(*sum))
			}
			return err
		}, nil
	},
}

// partition loses every frame for a while.
func (w *world) partition(d time.Duration) {
	w.lose = func(string, network.Frame) bool { return true }
	w.Sleep(d)
	w.lose = nil
}

func TestAnIdleClientKeepsItsLease(t *testing.T) {
	w := newWorld(t, 1, 1, total)
	p := w.program(w.chain("Total", 0))
	for i, outage := range []time.Duration{3 * time.Second, 9 * time.Second, 3 * time.Second} {
		w.expectStep(p, 1, int32(i+1))
		w.partition(outage)
		w.Sleep(time.Minute)
	}
	w.expectStep(p, 1, 4)
}

func TestAnExpiredLeaseIsNotCalledARestart(t *testing.T) {
	w := newWorld(t, 1, 1, total)
	p := w.program(w.chain("Total", 0))
	w.expectStep(p, 1, 1)
	w.partition(20 * time.Second)
	w.Sleep(time.Minute)
	for _, code := range []codes.Code{codes.Aborted, codes.FailedPrecondition} {
		_, err := runStep(t.Context(), p, 1)
		expect.Error(t, err, code, "lease on task "+worker(0)+" expired")
	}
}

func TestWorkGetsTheWholeTimeToConnectThoughARenewalIsDialling(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	p := w.program(w.chain("Increment", 1))
	w.expectStep(p, 1, 2)
	w.stopSecondWorker()
	w.Sleep(time.Second)
	w.expectTime("the step", 10*time.Second, 11*time.Second, func() {
		_, err := runStep(t.Context(), p, 1)
		expect.Error(t, err, codes.Unavailable, "did not answer in 10s")
	})
}

func TestAnOverdueKernelCostsOnlyItsOwnClientsResources(t *testing.T) {
	released := make(chan struct{})
	defer close(released)
	var cancel context.CancelFunc
	stubborn := intOp("Stubborn", func(x int32) (int32, error) {
		cancel()
		<-released
		return x, nil
	})
	stubborn.Cost = nil
	w := alone(t, stubborn, total)
	open := func(newSession func(...actors.Member) (*actors.Session, error)) (sum, overdue *actors.Program) {
		var err error
		w.session, err = newSession()
		expect.OK(t, err)
		return w.program(w.chain("Total", 0)), w.program(w.chain("Stubborn", 0))
	}
	outstay := func(p *actors.Program) {
		ctx, stop := context.WithCancel(t.Context())
		cancel = stop
		_, err := runStep(ctx, p, 0)
		expect.Error(t, err, codes.Canceled)
	}
	neighbour, _ := open(w.client.NewSession)
	shared, sharedOverdue := open(w.client.NewSharedSession)
	own, overdue := open(w.client.NewSession)
	for _, p := range []*actors.Program{neighbour, shared, own} {
		w.expectStep(p, 1, 1)
	}
	outstay(overdue)
	outstay(sharedOverdue)
	w.expectStep(neighbour, 1, 2)
	w.expectStep(shared, 1, 2)
	for range 2 {
		_, err := runStep(t.Context(), own, 1)
		expect.Error(t, err, codes.Aborted, "lost its variables")
	}
}
