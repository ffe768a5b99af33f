package op_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

func newContext(threads int) *op.Context {
	return &op.Context{Env: &op.Env{Device: "here", Pool: new(tensor.Pool), Threads: parallel.NewPool(threads), Resources: new(op.Resources)}}
}

// outputOf runs a kernel that has one output and can't fail.
func outputOf(body func(*op.Context), inputs ...*tensor.Tensor) (*tensor.Tensor, error) {
	outputs := make([]*tensor.Tensor, 1)
	err := newContext(1).Call(func(c *op.Context) error {
		body(c)
		return nil
	}, inputs, outputs)
	return outputs[0], err
}

func TestCallTurnsPanicsIntoErrors(t *testing.T) {
	wantError(t, errorOf(outputOf(func(*op.Context) { panic("oops") })), codes.Internal, "panicked: oops")
	wantError(t, errorOf(outputOf(func(c *op.Context) { c.NewOutput(0, f32, tensor.Shape{1 << 40}) })), codes.ResourceExhausted, "limit")
	wantError(t, errorOf(outputOf(func(c *op.Context) { c.Temp(f32, tensor.Shape{-1}) })), codes.InvalidArgument, "negative")
}

func TestTheCallerIsTheOnlyOwnerOfANewOutput(t *testing.T) {
	for name, body := range map[string]func(*op.Context){
		"an output":   func(c *op.Context) { op.Output[float32](c, 0, nil) },
		"a temporary": func(c *op.Context) { c.SetOutput(0, c.Temp(f32, nil)) },
	} {
		if !must(outputOf(body)).Exclusive() {
			t.Errorf("%s has other owners", name)
		}
	}
}

func TestOnlyAnExclusiveInputThatFitsIsOverwritten(t *testing.T) {
	vector := func() *tensor.Tensor { return tensor.Of([]float32{1, 2}) }
	fitting := vector().Keep()
	unfit := []*tensor.Tensor{
		vector(), vector().Freeze(), vector().Keep().Keep(), tensor.Of([]int32{1, 2}).Keep(), tensor.Of([]float32{1, 2}, 1, 2).Keep(),
	}
	overwrite := func(c *op.Context) { c.OverwriteInput(0, f32, tensor.Shape{2}, c.Inputs...) }
	if i := slices.Index(unfit, must(outputOf(overwrite, unfit...))); i >= 0 {
		t.Errorf("input %d was overwritten", i)
	}
	if must(outputOf(overwrite, append(unfit, fitting)...)) != fitting || fitting.Exclusive() {
		t.Error("the input that fits was passed over, or gained no owner")
	}
}

func TestParallelRangesDoNotDependOnThreads(t *testing.T) {
	for _, threads := range []int{1, 3} {
		ends := make([]int, 10)
		err := newContext(threads).Parallel(len(ends), op.ChunkCost/4, func(first, end int) { ends[first] += end })
		printsAs(t, "[4 0 0 0 8 0 0 0 10 0] <nil>", ends, err)
	}
}

func TestParallelStopsOnAbort(t *testing.T) {
	c, calls := newContext(1), 0
	err := c.Parallel(10, op.Unbounded, func(_, _ int) {
		calls++
		c.Aborted.Store(true)
	})
	if !errors.Is(err, op.ErrAborted) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func newVariable() *op.Variable { return &op.Variable{Name: "v"} }

func TestResourcesLiveUntilDeleted(t *testing.T) {
	c, h := newContext(1), tensor.Handle{Device: "here", Name: "v"}
	wantError(t, errorOf(op.Resource[*op.Variable](c, h, nil)), codes.NotFound, `"v"`)
	var found [4]*op.Variable
	var group sync.WaitGroup
	for i := range found {
		group.Go(func() { found[i] = must(op.Resource(c, h, newVariable)) })
	}
	group.Wait()
	printsAs(t, "1", len(slices.Compact(found[:])))
	wantError(t, errorOf(op.Resource[*int](c, h, nil)), codes.InvalidArgument, "is a *op.Variable, not a *int")
	wantError(t, errorOf(op.Resource(c, tensor.Handle{Device: "there", Name: "v"}, newVariable)), codes.InvalidArgument, "is on there")
	printsAs(t, "<nil>", c.DeleteResource(h))
	wantError(t, c.DeleteResource(h), codes.NotFound, `"v"`)
}

func TestStepResourcesEndWithTheStep(t *testing.T) {
	c := newContext(1)
	lasting, passing := tensor.Handle{Device: "here", Name: "v"}, tensor.Handle{Device: "here", Container: op.StepContainer, Name: "v"}
	first, second := must(op.Resource(c, lasting, newVariable)), must(op.Resource(c, passing, newVariable))
	c.StepResources.Clear()
	printsAs(t, "true false", must(op.Resource(c, lasting, newVariable)) == first, must(op.Resource(c, passing, newVariable)) == second)
	printsAs(t, "stack#1 stack#2", c.Resources.UniqueName("stack"), c.Resources.UniqueName("stack"))
}

func TestVariablesAreReadWithoutACopyAndFoundByReference(t *testing.T) {
	v := newVariable()
	wantError(t, errorOf(v.Read()), codes.FailedPrecondition, "not initialized")
	v.Value = tensor.Scalar[float32](1).Keep()
	if must(v.Read()) != v.Value || v.Value.Exclusive() {
		t.Error("a reader got a copy, or is not an owner")
	}
	printsAs(t, "true <nil> <nil>", op.Referent(v.Ref()) == v, op.Referent(v.Value), op.Referent(tensor.Scalar(tensor.Box{})))
}

func TestScratchAndReservedMemoryAreCheckedAgainstTheBudget(t *testing.T) {
	c := newContext(2)
	c.Pool.Limit = func(bytes int, allocate func()) error {
		if bytes > 800 {
			return errs.New(codes.ResourceExhausted, "no room for %d", bytes)
		}
		allocate()
		return nil
	}
	call := func(body func()) error { return c.Call(func(*op.Context) error { body(); return nil }, nil, nil) }
	expect.OK(t, call(func() { expect.Equal(t, "scratch", op.Scratch[float64](c, 100), make([]float64, 100)) }))
	expect.Error(t, call(func() { op.Scratch[float64](c, 101) }), codes.ResourceExhausted, "no room for 808")
	expect.Error(t, call(func() { c.Reserve(1<<62, 8) }), codes.ResourceExhausted, "over the limit")
	expect.Error(t, call(func() { _ = c.Each(4, func(_, _ int) { c.Reserve(801, 1) }) }), codes.ResourceExhausted, "no room for 801")
}
