package systemtest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// counter has a variable to "set" to x, "add" x to and "get", and computes "twice" x.
func counter() *graph.Builder {
	b := graph.NewBuilder(builtIn)
	v, x := variable(b), b.Placeholder("x", tensor.Int32)
	b.Op("AssignVariableOp", v, x).Named("set")
	b.Op("AssignAddVariableOp", v, x).Named("add")
	read(b, v).Named("get")
	b.Op("Sub", x, b.Op("Neg", x)).Named("twice")
	return b
}

func withX(target string, x ...int32) troupe.Step {
	return troupe.Step{Feeds: troupe.Tensors{"x": tensor.Of(x)}, Targets: []string{target}}
}

func expectInts(t *testing.T, what string, got *tensor.Tensor, want ...int32) {
	t.Helper()
	expect.Equal(t, what, tensor.MustData[int32](got), want)
}

func TestResultsBelongToTheCaller(t *testing.T) {
	b := counter()
	b.Op("Identity", b.Const(tensor.Of([]int32{1, 2}))).Named("constant")
	everywhere(t, b, 4, func(t *testing.T, model *troupe.Model) {
		run(t, model, withX("set", 3, 4))
		x := tensor.Of([]int32{5, 6})
		step := troupe.Step{Feeds: troupe.Tensors{"x": x}, Fetches: []string{"constant", "get", "x", "twice", "twice:0"}}
		kept := run(t, model, step)
		for _, name := range step.Fetches {
			results := run(t, model, step)
			clear(tensor.MustData[int32](results[name]))
			delete(results, name)
			for other, value := range results {
				expect.Equal(t, other+" after a write to "+name, value.String(), kept[other].String())
			}
		}
		run(t, model, withX("add", 1, 1))
		run(t, model, withX("twice", 9, 9))
		expectInts(t, "the feed", x, 5, 6)
		expectInts(t, "the constant", fetch(t, model, "constant", nil), 1, 2)
		expectInts(t, "the variable", fetch(t, model, "get", nil), 4, 5)
		expectInts(t, "an earlier read", kept["get"], 3, 4)
		expectInts(t, "an earlier result", kept["twice"], 10, 12)
	})
}

func TestFeedsAreNeverWrittenOrKept(t *testing.T) {
	b := counter()
	b.Op("Neg", b.Op("Neg", b.Placeholder("y", tensor.Int32))).Named("same") // Each could work in place.
	everywhere(t, b, 4, func(t *testing.T, model *troupe.Model) {
		y := tensor.Of([]int32{1, 2})
		result := fetch(t, model, "same", troupe.Tensors{"y": y})
		expectInts(t, "the feed", y, 1, 2)
		clear(tensor.MustData[int32](y))
		expectInts(t, "the result", result, 1, 2)
		negated := fetch(t, model, "twice", troupe.Tensors{"x": result})
		expectInts(t, "a result that was fed", result, 1, 2)
		expectInts(t, "its double", negated, 2, 4)

		x := []int32{3, 4}
		run(t, model, withX("set", x...))
		run(t, model, withX("add", 1, 1))
		expect.Equal(t, "a feed that was assigned", x, []int32{3, 4})
		run(t, model, withX("set", x...))
		clear(x)
		expectInts(t, "the variable", fetch(t, model, "get", nil), 3, 4)
	})
}

func TestConcurrentCallersEachGetTheirOwnAnswers(t *testing.T) {
	const callers, calls = 8, 25
	everywhere(t, counter(), 3, func(t *testing.T, model *troupe.Model) {
		run(t, model, withX("set", 0))
		var group sync.WaitGroup
		for caller := range int32(callers) {
			group.Go(func() {
				for range calls {
					step := withX("add", caller)
					step.Fetches = []string{"twice"}
					if results, err := model.Run(t.Context(), step); err != nil {
						t.Error(err)
					} else {
						expectInts(t, "a caller's result", results["twice"], 2*caller)
					}
				}
			})
		}
		group.Wait()
		expectInts(t, "the total", fetch(t, model, "get", nil), calls*callers*(callers-1)/2)
	})
}

func TestEachModelHasItsOwnVariables(t *testing.T) {
	for _, rt := range []*troupe.Runtime{newRuntime(t), newRuntime(t, threeWorkers)} {
		first, second := load(t, rt, counter()), load(t, rt, counter())
		run(t, first, withX("set", 1))
		_, err := second.Run(t.Context(), targets("get"))
		expect.Error(t, err, codes.FailedPrecondition, `node "get"`)
		run(t, second, withX("set", 2))
		expectInts(t, "the first", fetch(t, first, "get", nil), 1)
		expect.OK(t, first.Close())
		expectInts(t, "the second", fetch(t, second, "get", nil), 2)
	}
}

func TestVariablesOutliveTheProgramsThatAModelForgets(t *testing.T) {
	model := load(t, newRuntime(t, threeWorkers), counter())
	run(t, model, withX("set", 7))
	for kind := range 150 {
		step := troupe.Step{Fetches: []string{"get"}, Targets: slices.Repeat([]string{"get"}, kind)}
		expectInts(t, "the variable", run(t, model, step)["get"], 7)
	}
	run(t, model, withX("set", 8))
	expectInts(t, "the variable", fetch(t, model, "get", nil), 8)
}

func TestAWrongCallIsRefusedWithTheChoices(t *testing.T) {
	model, err := newRuntime(t).Load(t.Context(), digits)
	expect.OK(t, err)
	pixels := make([]float32, 64)
	for want, feeds := range map[string]troupe.Tensors{
		`no input "picture"; its inputs are "image"`:               {"picture": tensor.Of(pixels, 1, 64)},
		`feed "image" must be float32[?,64], but is float64[1,64]`: {"image": tensor.Of(make([]float64, 64), 1, 64)},
		`feed "image" must be float32[?,64], but is float32[8,8]`:  {"image": tensor.Of(pixels, 8, 8)},
		`feed "image": 64 elements don't fit`:                      {"image": tensor.Of(pixels, 2, 64)},
		`feed "image": the tensor is nil`:                          {"image": nil},
		"image":                                                    nil,
	} {
		_, err := model.Call(t.Context(), serving, feeds)
		expect.Error(t, err, codes.InvalidArgument, want)
	}
	for _, signature := range []string{"", "predict"} {
		_, err = model.Call(t.Context(), signature, nil)
		expect.Error(t, err, codes.NotFound, fmt.Sprintf("no signature %q", signature), serving)
	}
	_, err = model.Run(t.Context(), troupe.Step{Signature: serving, Fetches: []string{"logits"}})
	expect.Error(t, err, codes.InvalidArgument, `no output "logits"; its outputs are "scores"`)
	_, err = model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"image": nil}, Targets: []string{"NoOp"}})
	expect.Error(t, err, codes.NotFound, `feed "image"`, `"serving_default_image:0"`)
	expectTensorFlowsScores(t, model)
}

func TestAnUnknownDeviceIsRefusedWithTheChoices(t *testing.T) {
	b := graph.NewBuilder(builtIn)
	constant(b, 1).Named("one").On("/job:ps")
	rt := newRuntime(t, threeWorkers)
	_, err := load(t, rt, b).Run(t.Context(), targets("one"))
	expect.Error(t, err, codes.InvalidArgument, `node "one"`, "no device /job:ps", "/job:worker/replica:0/task:2")
	expectInts(t, "with soft placement", fetch(t, load(t, rt, b, troupe.WithSoftPlacement()), "one", nil), 1)
}

func TestAFailureOnOneTaskEndsOnlyItsOwnStep(t *testing.T) {
	for code, kernel := range map[codes.Code]op.Kernel{
		codes.OutOfRange: func(*op.Context) error { return errs.New(codes.OutOfRange, "a mishap") },
		codes.Internal:   func(*op.Context) error { panic("a mishap") },
	} {
		bystander := newGate()
		ops := []op.Op{bystander.op(), effect("Fail", kernel)}
		b := newBuilder(t, ops...)
		b.Op("NoOp").Named("doomed").On("/task:2").After(b.Op("Fail").Named("culprit").On("/task:1"))
		b.Op("NoOp").Named("patient").On("/task:2").After(b.Op("Gate").On("/task:1"))
		model := load(t, newRuntime(t, threeWorkers, troupe.WithOps(ops...)), b)
		concurrent := start(t, model, targets("patient"))
		<-bystander.reached

		_, err := model.Run(t.Context(), targets("doomed"))
		expect.Error(t, err, code, "a mishap")
		if e, ok := errors.AsType[*errs.Error](err); !ok || e.Node != "culprit" || e.Task != "/job:worker/replica:0/task:1" {
			t.Errorf("got %#v, want the culprit and its task", err)
		}
		close(bystander.opened)
		expect.OK(t, <-concurrent)
		run(t, model, targets("patient"))
	}
}
