package systemtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// inFlight is a runtime whose model has a step that has reached a gate.
type inFlight struct {
	*gate
	rt    *troupe.Runtime
	model *troupe.Model
	ended <-chan error
}

// duringAStep checks something on one device, and again on a cluster.
func duringAStep(t *testing.T, check func(*testing.T, inFlight)) {
	for name, option := range map[string]troupe.Option{"one device": nil, "a cluster": threeWorkers} {
		t.Run(name, func(t *testing.T) {
			f := inFlight{gate: newGate()}
			b := newBuilder(t, f.op())
			b.Op("Gate").Named("gate")
			b.Op("NoOp").Named("nothing")
			f.rt = newRuntime(t, option, troupe.WithOps(f.op()))
			f.model = load(t, f.rt, b)
			f.ended = start(t, f.model, targets("gate"))
			<-f.reached
			check(t, f)
		})
	}
}

func TestClosingAModelWaitsForItsStepsAndRefusesNewOnes(t *testing.T) {
	duringAStep(t, func(t *testing.T, f inFlight) {
		closed := make(chan error, 1)
		go func() { closed <- f.model.Close() }()
		var err error
		for ; err == nil; runtime.Gosched() {
			_, err = f.model.Run(t.Context(), targets("nothing"))
		}
		expect.Error(t, err, codes.Canceled, "closed")
		if len(closed) > 0 {
			t.Error("Close returned during a step")
		}
		close(f.opened)
		expect.OK(t, <-f.ended)
		expect.OK(t, <-closed)
		expect.OK(t, f.model.Close())
	})
}

func TestClosingARuntimeCancelsItsSteps(t *testing.T) {
	duringAStep(t, func(t *testing.T, f inFlight) {
		expect.OK(t, f.rt.Close())
		expect.Error(t, <-f.ended, codes.Canceled, "closed")
		for _, target := range []string{"gate", "nothing"} { // One has been compiled, and one hasn't.
			_, err := f.model.Run(t.Context(), targets(target))
			expect.Error(t, err, codes.Canceled, "closed")
		}
		_, err := f.rt.Load(t.Context(), digits)
		expect.Error(t, err, codes.Canceled, "closed")
		expect.OK(t, f.model.Close())
		expect.OK(t, f.rt.Close())
	})
}

func TestEndingAContextEndsOnlyItsOwnStep(t *testing.T) {
	duringAStep(t, func(t *testing.T, f inFlight) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-f.reached
			cancel()
		}()
		if _, err := f.model.Run(ctx, targets("gate")); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
		close(f.opened)
		expect.OK(t, <-f.ended)
	})
}

// openSockets counts this process's sockets. Only Linux lists them.
func openSockets(t *testing.T) (count int) {
	t.Helper()
	const dir = "/proc/self/fd"
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Skip(err)
	}
	for _, entry := range entries {
		if target, _ := os.Readlink(filepath.Join(dir, entry.Name())); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

func TestCloseLeavesNoGoroutineOrSocket(t *testing.T) {
	before := openSockets(t)
	model, err := troupe.Load(t.Context(), digits, threeWorkers, troupe.WithPlacement(compile.Scatter(1)))
	expect.OK(t, err)
	expectTensorFlowsScores(t, model)
	if openSockets(t) <= before {
		t.Error("the tasks have no sockets")
	}
	expect.OK(t, model.Close())
	expect.Equal(t, "sockets", openSockets(t), before)

	_, err = troupe.Load(t.Context(), "no such model", threeWorkers)
	expect.Error(t, err, codes.NotFound)
	expect.Equal(t, "sockets after a failure to load", openSockets(t), before)
	goleak.VerifyNone(t)
}

func TestAClientRestoresAModelOntoNodesThatCannotReadIt(t *testing.T) {
	nodes, err := cluster.StartLocal(map[string]int{"worker": 2}, cluster.Config{})
	expect.OK(t, err)
	defer nodes.Close()
	model, err := troupe.Load(t.Context(), digits, troupe.WithCluster(nodes.Spec), troupe.WithPlacement(compile.Scatter(2)))
	expect.OK(t, err)
	defer model.Close()
	expectTensorFlowsScores(t, model)

	_, err = troupe.New(t.Context(), troupe.WithCluster(nodes.Spec), troupe.AsTask("worker", 1))
	expect.Error(t, err, codes.Unavailable, nodes.Spec["worker"][1], "free that address")
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[string][]troupe.Option{
		"not both":            {threeWorkers, troupe.WithCluster(cluster.Spec{})},
		"can't have 0 tasks":  {troupe.WithLocalCluster(map[string]int{"chief": 1, "worker": 0})},
		"the name of a job":   {troupe.WithLocalCluster(map[string]int{"my job": 1})},
		"from 1 to 1024":      {threeWorkers, troupe.WithDevices(-1)},
		"cluster has no task": {troupe.AsTask("worker", 0)},
	} {
		_, err := troupe.New(t.Context(), options...)
		expect.Error(t, err, codes.InvalidArgument, want)
	}
	_, err := troupe.New(t.Context(), troupe.WithOps(effect("NoOp", nil)))
	expect.Error(t, err, codes.AlreadyExists, `"NoOp"`)
}
