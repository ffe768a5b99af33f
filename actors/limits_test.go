package actors_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/wire"
)

// stub is the far end of a link, which keeps the failures that it is told of.
type stub struct {
	isClosed bool
	failures []error
}

func (s *stub) Send(frame network.Frame) {
	if failed := frame.GetFailed(); failed != nil {
		s.failures = append(s.failures, failed.Err())
	}
}

func (s *stub) Close() { s.isClosed = true }

func TestPastItsLimitOfLinksATaskClosesTheNextAndServesTheRest(t *testing.T) {
	w := newWorld(t, 1, 1, increment)
	p := w.program(w.chain("Increment", 0))
	w.expectStep(p, 0, 1) // That is one link.
	var links []*stub
	link := func() network.Receiver {
		links = append(links, new(stub))
		return w.workers[0].Accept(links[len(links)-1])
	}
	first := link()
	for range 16384 - 1 {
		link()
	}
	expect.Equal(t, "the first link that was closed", slices.IndexFunc(links, func(s *stub) bool { return s.isClosed }), len(links)-1)
	w.expectStep(p, 1, 2)

	first.Lost(context.Canceled)
	link()
	expect.Equal(t, "whether a link is closed when there is room again", links[len(links)-1].isClosed, false)
}

func TestPastItsLimitOfStepsAProgramRefusesTheNextAndThenKeepsFewTrees(t *testing.T) {
	var running, ended sync.WaitGroup
	released := make(chan struct{})
	hold := intOp("Hold", func(x int32) (int32, error) {
		if x < 0 {
			running.Done()
			<-released
		}
		return x, nil
	})
	w := alone(t, hold)
	p := w.program(w.chain("Hold", 0))
	w.expectStep(p, 0, 0)
	withOneTree := w.client.Stats().Actors
	for range 16384 {
		running.Add(1)
		ended.Go(func() { w.expectStep(p, -1, -1) })
	}
	running.Wait()
	perTree := (w.client.Stats().Actors - withOneTree) / (16384 - 1)
	_, err := runStep(t.Context(), p, 1)
	expect.Error(t, err, codes.ResourceExhausted, "16384 steps")

	close(released)
	ended.Wait()
	for w.client.Stats().Actors > withOneTree+63*perTree { // The test's time-out bounds it.
		runtime.Gosched()
	}
	w.expectStep(p, 1, 1)
	expect.Equal(t, "idle trees", 1+(w.client.Stats().Actors-withOneTree)/perTree, 64)
}

func TestAClientThatIgnoresTheLimitOfStepsIsRefusedByTheTask(t *testing.T) {
	w := newWorld(t, 1, 1, increment)
	client := new(stub)
	task := w.workers[0].Accept(client)
	task.Received(network.Frame{Frame: &wire.Frame{Sequence: 1, Body: &wire.Frame_Hello{Hello: &wire.Hello{Protocol: wire.Protocol, Task: worker(9)}}}})
	for tree := range uint64(16384 + 1) {
		expect.Equal(t, "refusals within the limit", len(client.failures), 0)
		task.Received(network.Frame{Frame: &wire.Frame{Sequence: 2 + tree, Context: 1, Program: 1, Tree: 1 + tree, Body: &wire.Frame_Open{Open: &wire.Open{}}}})
	}
	expect.Equal(t, "refusals", len(client.failures), 1)
	expect.Error(t, client.failures[0], codes.ResourceExhausted, "16384 steps")
	w.expectStep(w.program(w.chain("Increment", 0)), 1, 2)
}

func TestPastItsLimitOfUnfinishedOpsACallerWaitsForHalfOfThem(t *testing.T) {
	finished := 0
	w := newWorld(t, 1, 1, intOp("Count", func(x int32) (int32, error) { finished++; return x, nil })).eager(eager.Options{Async: true})
	x := w.put(1, worker(0))
	expect.OK(t, w.Wait(t.Context()))
	count := func() {
		_, err := w.Run(t.Context(), eager.Op{Name: "Count"}, x)
		expect.OK(t, err)
	}
	for range 4096 {
		count()
	}
	expect.Equal(t, "ops that were waited for within the limit", finished, 0)
	if count(); finished < 2048 {
		t.Errorf("the caller went on when only %d ops had finished", finished)
	}
	expect.OK(t, w.Wait(t.Context()))
	expect.Equal(t, "ops that ran", finished, 4097)
}

func TestPastItsLimitOfKindsOfOpATableStartsAfresh(t *testing.T) {
	for name, device := range map[string]string{"the client's": "", "another task's": worker(0)} {
		t.Run(name, func(t *testing.T) {
			prepared := 0
			w := newWorld(t, 1, 1, op.Op{Signature: "Kind() -> () {n: int}", Kernel: func(*op.Node) (op.Kernel, error) {
				prepared++
				return func(*op.Context) error { return nil }, nil
			}}).eager(eager.Options{})
			run := func(kinds ...int) {
				for _, n := range kinds {
					_, err := w.Run(t.Context(), eager.Op{Name: "Kind", Attrs: op.With("n", n), Device: device})
					expect.OK(t, err)
				}
			}
			for n := range 1024 {
				run(n, 0)
			}
			expect.Equal(t, "kernels that were made within the limit", prepared, 1024)
			run(1024, 0, 1024, 0)
			expect.Equal(t, "kernels that were made", prepared, 1026)
		})
	}
}

func TestReleasesGoInFullBatchesOrAfterAMoment(t *testing.T) {
	w := newWorld(t, 1, 1).eager(eager.Options{})
	var handles []*eager.Handle
	for range 128 + 2 {
		handles = append(handles, w.put(1, worker(0)))
	}
	w.Sleep(time.Second) // Making them released others.
	var batches []int
	w.lose = func(_ string, frame network.Frame) bool {
		if release := frame.GetRelease(); release != nil {
			batches = append(batches, len(release.GetHandles()))
		}
		return false
	}
	for _, h := range handles {
		h.Release()
	}
	w.Sleep(4 * time.Millisecond)
	expect.Equal(t, "the batches after 4 ms", batches, []int{128})
	w.Sleep(2 * time.Millisecond)
	expect.Equal(t, "the batches after 6 ms", batches, []int{128, 2})
}

func TestALoopThatSendsLargeValuesWaitsForAReceiptEachMebibyte(t *testing.T) {
	var made, taken, lead int
	w := newWorld(t, 1, 2,
		intOp("Make", func(x int32) (int32, error) { made++; return x, nil }),
		intOp("Take", func(x int32) (int32, error) { lead, taken = max(lead, made-taken), taken+1; return x, nil }))
	b := w.builder()
	enter := func(v graph.Value) graph.Value {
		return b.Op("Enter", v).With("frame_name", "loop").With("parallel_iterations", 2)
	}
	invariant := func(value *tensor.Tensor) graph.Value { return enter(b.Const(value)).With("is_constant", true) }
	i := b.Op("Merge", enter(b.Placeholder("x", tensor.Int32)))
	goOn := b.Op("LoopCond", b.Op("NotEqual", i, invariant(tensor.Scalar[int32](0))))
	choice := b.Op("Switch", i, goOn)
	i.AddInput(b.Op("NextIteration", b.Op("Sub", choice.Out(1), invariant(tensor.Scalar[int32](1)))))
	quarter := b.Op("Fill", invariant(tensor.Of([]int32{1 << 16})), b.Op("Make", choice.Out(1))).On(worker(0))
	last := b.Op("Merge", enter(b.Const(tensor.Scalar[int32](0)))) // It keeps Take from being pruned, but the sender never needs it.
	last.AddInput(b.Op("NextIteration", b.Op("Take", quarter).On(worker(1))).On(worker(1)))
	b.Op("Exit", b.Op("Switch", last.On(worker(1)), goOn).On(worker(1))).On(worker(1)).Named("y")
	w.expectStep(w.program(b), 40, 1)
	expect.Equal(t, "values taken", taken, 40)
	if lead > 4+2 {
		t.Errorf("the sender got %d values ahead", lead)
	}
}

func TestAnAbortDoesNotWaitBehindBulkData(t *testing.T) {
	w := newWorld(t, 1, 2, failing)
	heldUp := 0
	w.network.Delay = func(_ string, frame network.Frame) time.Duration {
		if frame.GetBulk() {
			heldUp += len(frame.Values)
			return time.Second
		}
		return latency
	}
	b := w.builder()
	x := b.Placeholder("x", tensor.Int32)
	large := b.Op("Fill", b.Const(tensor.Of([]int32{1 << 16})), x).On(worker(0))
	late := b.Op("Neg", b.Op("Neg", x).After(large).On(worker(1))).On(worker(0)) // By now the large one is on its way.
	b.Op("AddV2", large, b.Op("Fail", late).On(worker(0))).On(worker(1)).Named("y")
	p := w.program(b)
	w.expectTime("the failed step", 0, 30*latency, func() {
		_, err := runStep(t.Context(), p, 1)
		expect.Error(t, err, codes.DataLoss, "the first cause")
	})
	expect.Equal(t, "tensors on their way", heldUp, 1)
	expect.Equal(t, "keys left on the receiver", w.workers[1].Stats().Keys, 0)
}
