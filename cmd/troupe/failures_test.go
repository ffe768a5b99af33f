//go:build unix

package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// trial is a call that is under way, and the fault that is to end it.
type trial struct {
	*rig
	looper looper
	ended  <-chan error
	inject func()
}

func (r *rig) killing(l looper, ended <-chan error) trial {
	return trial{r, l, ended, func() { r.nodes[1].signal(syscall.SIGKILL) }}
}

func killInAStep(tb testing.TB) trial {
	r := startRig(tb)
	l := r.load(smallLap)
	return r.killing(l, l.spin(tb.Context()))
}

func killInATransfer(tb testing.TB) trial {
	r, midway := startRelayedRig(tb)
	l := r.load(transferLap)
	ended := l.spin(tb.Context())
	<-midway
	return r.killing(l, ended)
}

func killInACollective(tb testing.TB) trial {
	r, midway := startRelayedRig(tb)
	rt, ctx := r.client(), tb.Context()
	members := make([]*troupe.Handle, 2)
	for task := range members {
		dims, err := rt.Put(ctx, tensor.Of([]int32{4 << 20}), worker(task))
		expect.OK(tb, err)
		one, err := rt.Put(ctx, tensor.Scalar[float32](1), worker(task))
		expect.OK(tb, err)
		members[task], err = rt.Op("Fill").On(worker(task)).Run(ctx, dims, one)
		expect.OK(tb, err)
	}
	ended := make(chan error, 1)
	go func() {
		_, err := rt.AllReduce(ctx, troupe.Sum, members...)
		ended <- err
	}()
	<-midway
	return r.killing(r.load(smallLap), ended)
}

func freeze(tb testing.TB, flags ...string) trial {
	r := startRig(tb, flags...)
	l := r.load(smallLap)
	return trial{r, l, l.spin(tb.Context()), func() { r.nodes[1].signal(syscall.SIGSTOP) }}
}

// muffled swallows what is written to it while it is muted.
type muffled struct {
	io.Writer
	muted *atomic.Bool
}

func (m muffled) Write(p []byte) (int, error) {
	if m.muted.Load() {
		return len(p), nil
	}
	return m.Writer.Write(p)
}

// mute silences one direction of the link that task 0 makes to task 1, until it is unmuted. The client's links are spared.
func mute(tb testing.TB, towardsTask1 bool, flags ...string) (_ trial, unmute func()) {
	var clientIsLinked, muted atomic.Bool
	r := startRigBehind(tb, func(to, from net.Conn, inward bool) {
		defer to.Close()
		var w io.Writer = to
		if clientIsLinked.Load() && inward == towardsTask1 {
			w = muffled{to, &muted}
		}
		_, _ = io.Copy(w, from) // Any end will do.
	}, flags...)
	rt := r.client()
	_, err := rt.Put(tb.Context(), tensor.Of(make([]byte, 1<<20)), worker(1)) // It takes both of the client's connections.
	expect.OK(tb, err)
	clientIsLinked.Store(true)
	model, err := rt.LoadGraph(tb.Context(), loopGraph(tb, smallLap))
	expect.OK(tb, err)
	l := looper{model, tb}
	return trial{r, l, l.spin(tb.Context()), func() { muted.Store(true) }}, func() { muted.Store(false) }
}

func cancelIn(tb testing.TB, body lap) trial {
	r := startRig(tb)
	l := r.load(body)
	ctx, cancel := context.WithCancel(tb.Context())
	return trial{r, l, l.spin(ctx), cancel}
}

func TestAKilledTaskIsNamedAndTheClusterWorksAfterItRestarts(t *testing.T) {
	for name, begin := range map[string]func(testing.TB) trial{"step": killInAStep, "transfer": killInATransfer, "collective": killInACollective} {
		t.Run(name, func(t *testing.T) {
			trial := begin(t)
			trial.inject()
			expect.Error(t, <-trial.ended, codes.Unavailable, trial.victim(), "was lost")
			expect.OK(t, trial.looper.do("zero")) // It needs only the survivor.

			trial.nodes[1].kill()
			trial.start(1, trial.nodes[1].Args[8:]...)
			trial.load(smallLap).expectBothTasksToWork()
		})
	}
}

func TestAFrozenTaskIsNamedAndWorksWhenItThaws(t *testing.T) {
	t.Parallel()
	trial := freeze(t, "--silence", "1s") // So the other worker notices before the client does.
	trial.inject()
	expect.Error(t, <-trial.ended, codes.Unavailable, trial.victim(), "silent for 1s")
	trial.nodes[1].signal(syscall.SIGCONT)
	trial.looper.expectBothTasksToWork()
}

func TestALinkBetweenNodesThatGoesSilentOneWayIsNamedAndMadeAgain(t *testing.T) {
	t.Parallel()
	for name, towardsTask1 := range map[string]bool{"from task 1": false, "towards task 1": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trial, unmute := mute(t, towardsTask1, "--silence", "1s")
			trial.inject()
			err := <-trial.ended
			expect.Error(t, err, codes.Unavailable, trial.victim())
			if !towardsTask1 { // Otherwise task 1 hangs up, and the end of its bulk connection may overtake its reason.
				expect.Error(t, err, codes.Unavailable, "has been silent for 1s")
			}
			unmute()
			trial.looper.expectBothTasksToWork()
		})
	}
}

func TestATaskThatNeverStartsFailsOnlyTheWorkThatNeedsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start(0)
	l := r.load(smallLap, troupe.WithTimeouts(actors.Timeouts{Connect: time.Second}))
	expect.OK(t, l.do("zero"))
	expect.Error(t, l.do("both"), codes.Unavailable, r.victim(), "did not answer in 1s", "refused")
	r.start(1)
	l.expectBothTasksToWork()
}

func TestARestartedTaskRefusesOldHandlesAndTheSameClientGoesOn(t *testing.T) {
	r := startRig(t)
	l, rt, ctx := r.load(smallLap), r.client(), t.Context()
	l.expectBothTasksToWork()
	old, err := rt.NewVariable(ctx, tensor.Scalar[int32](1), worker(1))
	expect.OK(t, err)
	r.nodes[1].kill()
	r.start(1)

	expect.Error(t, l.do("both"), codes.Aborted, worker(1), "restarted")
	l.expectBothTasksToWork()
	_, err = old.Read(ctx)
	expect.Error(t, err, codes.Aborted, worker(1), "restarted")
	fresh, err := rt.NewVariable(ctx, tensor.Scalar[int32](2), worker(1))
	expect.OK(t, err)
	_, err = fresh.Read(ctx)
	expect.OK(t, err)
}

// expectIdle checks that no node has a step left, by draining each.
func (r *rig) expectIdle() {
	r.Helper()
	for _, node := range r.nodes {
		node.signal(syscall.SIGTERM)
		node.expectCleanExit(false)
	}
}

var (
	laps            = map[string]lap{"loop": smallLap, "MatMul": matMulLap}
	awaitedFromTask = regexp.MustCompile(`waiting for .* from /job:worker`)
)

func TestACancelEndsTheStepOnEveryTask(t *testing.T) {
	for name, body := range laps {
		t.Run(name, func(t *testing.T) {
			trial := cancelIn(t, body)
			trial.looper.expectBothTasksToWork() // Other steps go on beside it.
			trial.inject()
			expect.Equal(t, "whether it is context.Canceled", errors.Is(<-trial.ended, context.Canceled), true)
			trial.looper.expectBothTasksToWork()
			trial.expectIdle()
		})
	}
}

func TestADeadlineEndsTheStepOnEveryTask(t *testing.T) {
	for name, body := range laps {
		t.Run(name, func(t *testing.T) {
			r := startRig(t)
			l := r.load(body)
			eventually(t, "a deadline that says what was awaited", func() bool { // A task that is slow to stop is not waited for.
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
				defer cancel()
				err := <-l.spin(ctx)
				expect.Equal(t, "whether it is context.DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), true)
				return t.Failed() || awaitedFromTask.MatchString(err.Error())
			})
			r.expectIdle()
		})
	}
}

func TestWhatAKilledClientHeldIsFreed(t *testing.T) {
	local, err := cluster.StartLocal(map[string]int{"worker": 2}, cluster.Config{Timeouts: actors.Timeouts{Lease: time.Millisecond}})
	expect.OK(t, err)
	defer local.Close()
	model, err := proto.Marshal(loopGraph(t, smallLap))
	expect.OK(t, err)
	dir := t.TempDir()
	expect.OK(t, os.WriteFile(dir+"/loop.pb", model, 0o666))
	expect.OK(t, os.WriteFile(dir+"/plan.json", []byte(`{"model": "loop.pb", "steps": [{"targets": ["zero"]}, {"fetches": ["spin"]}]}`), 0o666))
	client := spawn(t, "run", "--plan", dir+"/plan.json", "--cluster", clusterFile(t, local.Spec))
	eventually(t, "the loop to reach task 1", func() bool { return local.Nodes[1].Stats().Keys > 0 })

	client.kill()
	const own = 4 // the task, its device, and a link to and from the other
	for _, node := range local.Nodes {
		eventually(t, "only the node's own actors", func() bool { return node.Stats().Actors <= own && node.Stats().Keys == 0 })
	}
}

func TestSIGTERMLetsARunningStepFinishAndRefusesNewOnes(t *testing.T) {
	r := startRig(t, "--drain", "1m")
	l := r.load(smallLap)
	l.expectBothTasksToWork() // Its tree is now idle, which must not hold the node up.
	ended := l.spin(t.Context())
	r.nodes[1].signal(syscall.SIGTERM)
	eventually(t, "a refusal", func() bool { return l.do("both") != nil })
	expect.Error(t, l.do("both"), codes.Unavailable, r.victim(), "is closing")

	before := l.get("laps")
	eventually(t, "more laps", func() bool { return len(ended) > 0 || l.get("laps") > before+1 })
	expect.OK(t, l.do("halt"))
	expect.OK(t, <-ended)
	r.nodes[1].expectCleanExit(false)
}

func TestSIGTERMCutsAStepShortAfterTheDrainTime(t *testing.T) {
	r := startRig(t, "--drain", "50ms")
	ended := r.load(smallLap).spin(t.Context())
	r.nodes[1].signal(syscall.SIGTERM)
	expect.Error(t, <-ended, codes.Unavailable, r.victim())
	r.nodes[1].expectCleanExit(true)
}

func TestALongKernelOrTransferIsNoFalseAlarm(t *testing.T) {
	t.Parallel()
	const silence = time.Second
	for name, body := range map[string]lap{"a kernel on the only core": matMulLap, "a transfer that is held up": transferLap} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, _ := startRelayedRig(t, "--silence", silence.String())
			l := r.load(body, troupe.WithTimeouts(actors.Timeouts{Silence: silence}))
			ctx, cancel := context.WithTimeout(t.Context(), 2*silence)
			defer cancel()
			expect.Error(t, <-l.spin(ctx), codes.DeadlineExceeded)
		})
	}
}

// BenchmarkDetection reports how long after each fault the caller gets its error, with the default time-outs.
func BenchmarkDetection(b *testing.B) {
	for _, event := range []struct {
		name  string
		code  codes.Code
		begin func(testing.TB) trial
	}{
		{"kill_in_step", codes.Unavailable, killInAStep},
		{"kill_in_transfer", codes.Unavailable, killInATransfer},
		{"kill_in_collective", codes.Unavailable, killInACollective},
		{"SIGSTOP", codes.Unavailable, func(tb testing.TB) trial { return freeze(tb) }},
		{"silent_one_way", codes.Unavailable, func(tb testing.TB) trial { trial, _ := mute(tb, true); return trial }},
		{"never_starts", codes.Unavailable, neverStarts},
		{"cancel_in_loop", codes.Canceled, func(tb testing.TB) trial { return cancelIn(tb, smallLap) }},
		{"cancel_in_MatMul", codes.Canceled, func(tb testing.TB) trial { return cancelIn(tb, matMulLap) }},
	} {
		b.Run(event.name, func(b *testing.B) {
			var latencies []float64
			for b.Loop() {
				trial := event.begin(b)
				time.Sleep(200 * time.Millisecond) // By then the MatMul has its inputs.
				injected := time.Now()
				trial.inject()
				err := <-trial.ended
				latencies = append(latencies, time.Since(injected).Seconds()*1000)
				expect.Error(b, err, event.code)
				for _, node := range trial.nodes {
					node.kill()
				}
			}
			slices.Sort(latencies)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(latencies[len(latencies)/2], "median-ms")
			b.ReportMetric(slices.Max(latencies), "worst-ms")
		})
	}
}

func neverStarts(tb testing.TB) trial {
	r := startRig(tb)
	r.nodes[1].kill()
	l, ended := r.load(smallLap), make(chan error, 1)
	return trial{r, l, ended, func() { ended <- l.do("both") }}
}
