package actors_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

func TestAWarmStepSpawnsNothingAndSendsOnlyItsOwnFrames(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	p := w.program(w.chain("Increment", 0, 1, 0))
	w.expectStep(p, 1, 4)
	w.frames = nil
	spawned := system.ProcessRegistry.SequenceID
	w.expectStep(p, 5, 8)
	expect.Equal(t, "actors spawned", system.ProcessRegistry.SequenceID-spawned, 0)
	expect.Equal(t, "frames", slices.Sorted(slices.Values(w.frames)),
		[]string{"host0:1 Done", "host0:1 Run", "host0:1 Value", "host1:1 Done", "host1:1 Run", "host1:1 Value"})
}

func TestTheSameSeedGivesTheSameRun(t *testing.T) {
	trace := func(seed uint64) string {
		w := newWorld(t, seed, 2)
		w.expectStep(w.program(w.countDown()), 5, 0)
		return strings.Join(w.frames, ",") + w.Now().String()
	}
	expect.Equal(t, "the second run", trace(7), trace(7))
	expect.Equal(t, "whether another seed gives the same", trace(8) == trace(7), false)
}

func TestAKernelsFailureEndsItsStepEverywhereAndNoOther(t *testing.T) {
	picky := intOp("Picky", func(x int32) (int32, error) {
		switch x {
		case -1:
			return 0, errs.New(codes.OutOfRange, "not that one")
		case -2:
			panic("boom")
		}
		return x, nil
	})
	for seed := range uint64(40) {
		w := newWorld(t, seed, 3, picky, increment)
		b := w.builder()
		checked := b.Op("Picky", b.Op("Increment", b.Placeholder("x", tensor.Int32)).On(worker(0))).On(worker(1)).Named("check")
		b.Op("Increment", checked).On(worker(2)).Named("y")
		p := w.program(b)
		var failed, panicked error
		w.join(
			w.Spawn(func() { _, failed = runStep(t.Context(), p, -2) }),
			w.Spawn(func() { w.expectStep(p, 1, 3) }),
			w.Spawn(func() { _, panicked = runStep(t.Context(), p, -3) }),
		)
		expect.Error(t, failed, codes.OutOfRange, "not that one")
		expect.Error(t, panicked, codes.Internal, "boom")
		cause, _ := errors.AsType[*errs.Error](failed)
		expect.Equal(t, "where", []string{cause.Node, cause.Op, cause.Device, cause.Task}, []string{"check", "Picky", worker(1) + "/device:CPU:0", worker(1)})
		expect.Equal(t, "keys on the last task, where one tree of three is left", w.workers[2].Stats().Keys, 1)
		w.expectStep(p, 2, 4)
	}
}

func TestADeadlineStopsAnEndlessLoopAndSaysWhatWasAwaited(t *testing.T) {
	w := newWorld(t, 1, 2)
	p := w.program(w.countDown())
	w.expectStep(p, 3, 0)
	var err error
	other := w.Spawn(func() { w.expectStep(p, 500, 0) })
	w.expectTime("the step", time.Second, time.Second+5*latency, func() { _, err = runStep(w.within(time.Second), p, -1) })
	expect.Error(t, err, codes.DeadlineExceeded, "waiting for", `"edge_`, "from "+worker(0))
	expect.Equal(t, "whether it is the context's error", errors.Is(err, context.DeadlineExceeded), true)
	w.join(other)
	w.frames = nil
	w.Sleep(time.Second)
	expect.Equal(t, "frames once both steps have ended", w.frames, nil)
}

func TestALostTaskFailsTheStepAtOnce(t *testing.T) {
	w := newWorld(t, 1, 2)
	p := w.program(w.countDown())
	w.After(time.Second, func() { w.Go(func() { w.stopSecondWorker() }) })
	w.expectTime("the step", time.Second, time.Second+10*latency, func() {
		_, err := runStep(t.Context(), p, -1)
		expect.Error(t, err, codes.Unavailable, worker(1))
	})
}

func TestASilentTaskIsNoticedAndTheClusterWorksAfterwards(t *testing.T) {
	w := newWorld(t, 1, 2)
	p := w.program(w.countDown())
	w.expectStep(p, 3, 0)
	w.lose = func(to string, _ network.Frame) bool { return to == address(1) }
	w.expectTime("the step", 2*time.Second, 3*time.Second, func() {
		_, err := runStep(t.Context(), p, 3)
		expect.Error(t, err, codes.Unavailable, worker(1), address(1), "silent")
	})
	w.lose = nil
	w.Sleep(time.Second)
	w.expectStep(p, 3, 0)
}

func TestADeadlineIsKeptEvenIfATaskIsSilent(t *testing.T) {
	w := newWorld(t, 1, 2)
	p := w.program(w.countDown())
	w.expectStep(p, 3, 0)
	w.lose = func(to string, _ network.Frame) bool { return to == address(1) }
	w.expectTime("the step", 100*time.Millisecond, 200*time.Millisecond, func() {
		_, err := runStep(w.within(100*time.Millisecond), p, 3)
		expect.Error(t, err, codes.DeadlineExceeded)
	})
}

func TestWhicheverFrameIsLostTheStepEnds(t *testing.T) {
	for lost, count := 0, 1; lost < count; lost++ {
		w := newWorld(t, 1, 3, increment)
		p := w.program(w.chain("Increment", 0, 1, 2, 0))
		count = 0
		w.lose = func(_ string, frame network.Frame) bool {
			if frame.GetHeartbeat() != nil {
				return false
			}
			count++
			return count-1 == lost
		}
		_, err := runStep(t.Context(), p, 0)
		expect.Error(t, err, codes.Unavailable)
		w.Sleep(time.Second)
		w.expectStep(p, 0, 4)
		count = min(count, 3*6+3*2+3) // A cold step's frames: six with each task, and the greetings and the tensor on each hop.
	}
}

func TestATaskThatNeverStartsHoldsUpOnlyTheWorkThatNeedsIt(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	w.stopSecondWorker()
	w.expectTime("work on the other", 0, time.Second/10, func() { w.expectStep(w.program(w.chain("Increment", 0)), 1, 2) })
	w.expectTime("work on it", 10*time.Second, 11*time.Second, func() {
		_, err := w.register(w.chain("Increment", 0, 1))
		expect.Error(t, err, codes.Unavailable, worker(1), address(1), "refused")
	})
	w.After(3*time.Second, func() { w.startWorker(1) })
	w.expectStep(w.program(w.chain("Increment", 0, 1)), 1, 3)
}

func TestARestartIsReportedOnceAndProgramsRegisterAgain(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	p := w.program(w.chain("Increment", 0, 1, 0))
	w.expectStep(p, 0, 3)
	w.stopSecondWorker()
	w.startWorker(1)
	w.Sleep(time.Second)
	_, err := runStep(t.Context(), p, 0)
	expect.Error(t, err, codes.Aborted, worker(1), "restarted")
	w.expectStep(p, 0, 3)
}

func TestWhatADeadClientHeldIsFreedWhenItsLeaseEnds(t *testing.T) {
	w := newWorld(t, 1, 1, increment)
	w.expectStep(w.program(w.chain("Increment", 0)), 0, 1)
	client, err := w.session.NewEager(eager.Options{})
	expect.OK(t, err)
	_, err = client.Put(t.Context(), tensor.Scalar(1.5), worker(0))
	expect.OK(t, err)
	w.Sleep(time.Second)
	w.lose = func(string, network.Frame) bool { return true }
	w.network.Listen(address(0), nil) // A dead client doesn't dial.
	w.Sleep(10 * time.Second)
	expect.Equal(t, "handles during the lease", w.workers[0].Stats().Handles, 1)
	w.Sleep(3 * time.Second)
	expect.Equal(t, "what is left beside the task and its device", w.workers[0].Stats(), actors.Stats{Actors: 2})
}

func TestClosingASessionCancelsItsStepsAndFreesEveryTask(t *testing.T) {
	w := newWorld(t, 1, 2)
	p := w.program(w.countDown())
	w.After(time.Second, func() { w.Go(w.session.Close) })
	_, err := runStep(t.Context(), p, -1)
	expect.Error(t, err, codes.Canceled, "closed")
	w.Sleep(5 * latency)
	for _, task := range w.workers {
		expect.Equal(t, "what is left beside the task, its device and its three links", task.Stats(), actors.Stats{Actors: 5})
	}
	_, err = runStep(t.Context(), p, 1)
	expect.Error(t, err, codes.Canceled, "closed")
}

func TestATaskAtTheWrongAddressIsRefused(t *testing.T) {
	w := newWorld(t, 1, 2, increment)
	w.network.Listen(address(1), w.workers[0].Accept)
	_, err := w.register(w.chain("Increment", 1))
	expect.Error(t, err, codes.FailedPrecondition, address(1), `says that it is "`+worker(0))
}

func TestTasksOfDifferentProtocolsRefuseEachOther(t *testing.T) {
	w := newWorld(t, 1, 1, increment)
	w.lose = func(_ string, frame network.Frame) bool {
		if hello := frame.GetHello(); hello.GetTask() == worker(0) {
			hello.Protocol = 99
		}
		return false
	}
	_, err := w.register(w.chain("Increment", 0))
	expect.Error(t, err, codes.FailedPrecondition, "version 99")
}

func TestARecvWithNoSendIsRefusedBeforeItRuns(t *testing.T) {
	w := newWorld(t, 1, 2)
	b := w.builder()
	orphan := b.Op("_Recv").With("tensor_type", tensor.Int32).With("tensor_name", "orphan").On(worker(0)).
		With("send_device", worker(1)+"/device:CPU:0").With("recv_device", worker(0)+"/device:CPU:0").With("send_device_incarnation", 1)
	b.Op("AddV2", b.Placeholder("x", tensor.Int32), orphan).Named("y")
	_, err := w.register(b)
	expect.Error(t, err, codes.InvalidArgument, `"orphan"`, "no _Send")
}

func TestAtADeadlineACollectiveListsWhoNeverJoined(t *testing.T) {
	w := newWorld(t, 1, 3)
	client, err := w.session.NewEager(eager.Options{})
	expect.OK(t, err)
	var members []*eager.Handle
	for task := range 3 {
		h, err := client.Put(t.Context(), tensor.Of([]float32{1}), worker(task))
		expect.OK(t, err)
		members = append(members, h)
	}
	w.lose = func(to string, _ network.Frame) bool { return to == address(1) }
	_, err = client.Exchange(w.within(time.Second), "CollectiveGatherV2", nil, members...)
	expect.Error(t, err, codes.DeadlineExceeded, `"`+worker(1)+`/device:CPU:0" never joined`)
	w.lose = nil
	w.Sleep(2 * time.Second)
	results, err := client.Exchange(t.Context(), "CollectiveGatherV2", nil, members...)
	expect.OK(t, err)
	shape, err := results[1].Shape(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "shape", shape, tensor.Shape{3})
}

func TestPastItsLimitOfClientsATaskRefusesTheNextAndServesTheRest(t *testing.T) {
	w := newWorld(t, 1, 1, increment)
	first := w.program(w.chain("Increment", 0))
	w.expectStep(first, 0, 1)
	var err error
	for clients := 1; err == nil; clients++ {
		w.session, err = w.client.NewSession(actors.Member{Task: device.Task("worker", 0), Address: address(0)})
		expect.OK(t, err)
		client, eagerErr := w.session.NewEager(eager.Options{})
		expect.OK(t, eagerErr)
		_, err = client.Run(t.Context(), eager.Op{Name: "NoOp", Device: worker(0)})
		expect.Equal(t, "whether it was refused", err != nil, clients == 4096)
	}
	expect.Error(t, err, codes.ResourceExhausted, "4096")
	w.expectStep(first, 1, 2)
}

// noRoom is a network on which the dialler has no room for any step's results.
type noRoom struct {
	network.Network
	refused *int
}

type noRoomReceiver struct {
	network.Receiver
	refused *int
}

func (n noRoom) Dial(address string, r network.Receiver) network.Link {
	return n.Network.Dial(address, noRoomReceiver{r, n.refused})
}

func (r noRoomReceiver) Received(frame network.Frame) {
	if frame.GetDone() != nil {
		*r.refused++
		frame.Refused = errs.New(codes.ResourceExhausted, "refusal %d", *r.refused)
	}
	r.Receiver.Received(frame)
}

func TestAStepKeepsItsFirstCause(t *testing.T) {
	w, refused := newWorld(t, 1, 2, increment), 0
	config := actors.Config{Name: device.Task("client", 1), Ops: w.ops, Network: noRoom{w.network, &refused}, System: system}
	sched.Set(&config, w.Simulation)
	client := actors.Start(config)
	t.Cleanup(client.Close)
	var err error
	w.session, err = client.NewSession(w.session.Members()...)
	expect.OK(t, err)
	_, err = runStep(t.Context(), w.program(w.chain("Increment", 0, 1)), 0)
	expect.Equal(t, "the causes", refused, 2)
	expect.Error(t, err, codes.ResourceExhausted, "refusal 1")
}
