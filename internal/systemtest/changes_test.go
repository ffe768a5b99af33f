package systemtest

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// twoCounters returns a model whose "step" adds 1 to "a", runs an op, and then adds 1 to "b".
func twoCounters(t *testing.T, between op.Op) *troupe.Model {
	b := newBuilder(t, between)
	counter := func(name string) graph.Value {
		v := variable(b).With("shared_name", name)
		read(b, v).Named(name)
		b.Op("AssignVariableOp", v, constant(b, 0)).Named("init_" + name)
		return v
	}
	first := b.Op("AssignAddVariableOp", counter("a"), constant(b, 1))
	b.Op("AssignAddVariableOp", counter("b"), constant(b, 1)).After(b.Op("Between").After(first)).Named("step")
	model := load(t, newRuntime(t, troupe.WithOps(between)), b)
	run(t, model, targets("init_a", "init_b"))
	return model
}

func savedCounters(t *testing.T, dir string, between op.Op) string {
	return countersOf(t, reload(t, dir, troupe.WithOps(between)))
}

func TestASaveTakesItsVariablesFromBetweenTwoSteps(t *testing.T) {
	between := effect("Between", func(*op.Context) error {
		runtime.Gosched()
		return nil
	})
	model := twoCounters(t, between)
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for range 4 {
		callers.Go(func() {
			for ctx.Err() == nil {
				run(t, model, targets("step"))
			}
		})
	}
	for range 5 {
		dir := t.TempDir()
		expect.OK(t, model.Save(t.Context(), dir))
		var a, b int
		_, err := fmt.Sscan(savedCounters(t, dir, between), &a, &b)
		expect.OK(t, err)
		expect.Equal(t, "the second counter", b, a)
	}
}
