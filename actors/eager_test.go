package actors_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

type eagerWorld struct {
	*world
	*eager.Client
}

func (w *world) eager(options eager.Options) eagerWorld {
	e, err := w.session.NewEager(options)
	expect.OK(w.t, err)
	return eagerWorld{w, e}
}

func (w eagerWorld) put(x int32, device string) *eager.Handle {
	h, err := w.Put(w.t.Context(), tensor.Scalar(x), device)
	expect.OK(w.t, err)
	return h
}

func (w eagerWorld) define(body func(b *graph.Builder, x graph.Value) []graph.Value) eager.Op {
	b := w.builder()
	def, err := b.Function("F", body(b, b.Arg("x", tensor.Int32))...)
	expect.OK(w.t, err)
	expect.OK(w.t, w.AddFunctions(def))
	return eager.Op{Name: "F"}
}

// cut loses every frame until the links have been given up.
func (w *world) cut(during func()) {
	w.lose = func(string, network.Frame) bool { return true }
	during()
	w.Sleep(3 * time.Second)
	w.lose = nil
}

var failing = intOp("Fail", func(int32) (int32, error) { return 0, errs.New(codes.DataLoss, "the first cause") })

func TestALinkThatBreaksDuringACallLeavesItsDeviceFree(t *testing.T) {
	w := newWorld(t, 1, 1, increment).eager(eager.Options{})
	f := w.define(func(b *graph.Builder, x graph.Value) []graph.Value { return []graph.Value{b.Op("Increment", x)} })
	x := w.put(1, worker(0))
	_, err := w.Run(t.Context(), f, x)
	expect.OK(t, err)
	w.lose = func(_ string, frame network.Frame) bool { return frame.GetRun() != nil }
	_, err = w.Run(t.Context(), f, x)
	expect.Error(t, err, codes.Unavailable)
	w.lose = nil
	_, err = w.Run(t.Context(), f, x)
	expect.OK(t, err)
}

func TestHandlesReleasedWhileALinkIsDownAreFreedOnTheNext(t *testing.T) {
	w := newWorld(t, 1, 1).eager(eager.Options{})
	kept, first, second := w.put(1, worker(0)), w.put(2, worker(0)), w.put(3, worker(0))
	w.cut(first.Release)
	second.Release()
	value, err := kept.Tensor(t.Context())
	expect.OK(t, err)
	w.Sleep(time.Second)
	expect.Equal(t, "the kept value, and the handles", []any{value.At(0), w.workers[0].Stats().Handles}, []any{int32(1), 1})
}

func TestEveryResultOfAFailedCallCarriesItsError(t *testing.T) {
	w := newWorld(t, 1, 1, increment, failing).eager(eager.Options{Async: true})
	f := w.define(func(b *graph.Builder, x graph.Value) []graph.Value {
		return []graph.Value{b.Op("Increment", x), b.Op("Fail", x).On(worker(0))}
	})
	results, err := w.Run(t.Context(), f, w.put(1, ""))
	expect.OK(t, err)
	for _, result := range results {
		_, err := result.Tensor(t.Context())
		expect.Error(t, err, codes.DataLoss, "the first cause")
	}
}

func TestAWaitThatReachesItsDeadlineStillReturnsAnEarlierFailure(t *testing.T) {
	w := newWorld(t, 1, 1, increment, failing).eager(eager.Options{Async: true})
	x := w.put(1, worker(0))
	_, err := w.Run(t.Context(), eager.Op{Name: "Fail"}, x)
	expect.OK(t, err)
	w.Sleep(time.Second)
	w.cut(func() {
		_, err := w.Run(t.Context(), eager.Op{Name: "Increment"}, x)
		expect.OK(t, err)
		expect.Error(t, w.Wait(w.within(time.Second)), codes.DataLoss, "the first cause")
	})
}

func TestAPanicInAnOpsCostDoesNotReachTheCaller(t *testing.T) {
	careless := increment
	careless.Cost = func(inputs []*tensor.Tensor) int { return inputs[0].Shape()[1] }
	w := newWorld(t, 1, 0, careless).eager(eager.Options{})
	_, err := w.Run(t.Context(), eager.Op{Name: "Increment"}, w.put(1, ""))
	expect.OK(t, err)
}

func TestAPartitionThatCouldNotBePreparedIsTriedAgain(t *testing.T) {
	flaky, tries := increment, 0
	flaky.Kernel = func(n *op.Node) (op.Kernel, error) {
		if tries++; tries == 1 {
			return nil, errs.New(codes.ResourceExhausted, "not now")
		}
		return increment.Kernel(n)
	}
	w := newWorld(t, 1, 1, flaky)
	p := w.program(w.chain("Increment", 0))
	_, err := runStep(t.Context(), p, 1)
	expect.Error(t, err, codes.ResourceExhausted, "not now")
	w.expectStep(p, 1, 2)
}

func TestAHandleFromBeforeARestartIsRefusedThoughNewOnesWork(t *testing.T) {
	w := newWorld(t, 1, 2, increment).eager(eager.Options{})
	old := w.put(1, worker(1))
	w.stopSecondWorker()
	w.startWorker(1)
	w.Sleep(time.Second)
	for range 2 {
		_, err := w.Run(t.Context(), eager.Op{Name: "Increment"}, old)
		expect.Error(t, err, codes.Aborted, worker(1)+" restarted")
		_, err = w.Run(t.Context(), eager.Op{Name: "Increment"}, w.put(1, worker(1)))
		expect.OK(t, err)
	}
}
