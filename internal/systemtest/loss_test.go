package systemtest

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
	"github.com/tensortroupe/troupe/messages/errs"
)

// loseTask restarts task 1, and runs a step until that says so.
func (c *tasks) loseTask(model *troupe.Model, step troupe.Step) {
	c.t.Helper()
	c.restart(1)
	_, err := model.Run(c.t.Context(), step)
	for errs.Code(err) == codes.Unavailable {
		_, err = model.Run(c.t.Context(), step)
	}
	expect.Error(c.t, err, codes.Aborted, "task:1 restarted")
}

var (
	findKey   = troupe.Step{Fetches: []string{"found"}}
	insertFed = troupe.Step{Feeds: troupe.Tensors{"x": tensor.Of([]int64{5})}, Targets: []string{"insert"}}
)

// mutableTable returns a graph with a table on task 1. "fill" and "import" map 1 to 7, and "found" is the value of 1.
func mutableTable(t *testing.T, kind string) *graph.Builder {
	b := newBuilder(t)
	ints := func(value int64) graph.Value { return b.Const(tensor.Of([]int64{value})) }
	table := b.Op(kind).With("key_dtype", tensor.Int64).With("value_dtype", tensor.Int64).On(taskDevice(1))
	x := b.Placeholder("x", tensor.Int64)
	b.Op("LookupTableInsertV2", table, ints(1), ints(7)).Named("fill")
	b.Op("LookupTableImportV2", table, ints(1), ints(7)).Named("import")
	b.Op("LookupTableInsertV2", b.Op("Identity", table), ints(2), ints(2)).Named("train")
	b.Op("LookupTableInsertV2", table, x, x).Named("insert")
	b.Op("LookupTableRemoveV2", table, ints(2)).Named("remove")
	b.Op("LookupTableSizeV2", table).Named("size")
	b.Op("LookupTableFindV2", table, ints(1), b.Const(tensor.Scalar[int64](-1))).Named("found")
	return b
}

func TestALostTableFailsEveryUseUntilItIsFilledAgain(t *testing.T) {
	for _, initializer := range []string{"fill", "import"} {
		c := newTasks(t, 2, nil)
		model := load(t, c.Runtime, mutableTable(t, "MutableHashTableV2"))
		run(t, model, targets(initializer))
		c.loseTask(model, findKey)
		for _, step := range []troupe.Step{findKey, insertFed, targets("train"), targets("remove"), {Fetches: []string{"size"}}, findKey} {
			_, err := model.Run(t.Context(), step)
			expect.Error(t, err, codes.FailedPrecondition, "task:1 restarted", "has not been restored or initialized")
		}
		run(t, model, targets(initializer))
		run(t, model, insertFed)
		expect.Equal(t, "the value after "+initializer, fetch(t, model, "found", nil).At(0), any(int64(7)))
	}
}

func TestEveryUseOfALostReferenceVariableGivesTheCause(t *testing.T) {
	c, b := newTasks(t, 2, nil), newBuilder(t)
	v := b.Op("VariableV2").With("dtype", tensor.Float32).With("shape", tensor.Ranked()).On(taskDevice(1))
	one := b.Const(tensor.Scalar[float32](1))
	b.Op("Assign", v, one).Named("init")
	b.Op("AssignAdd", v, one).Named("add")
	b.Op("Neg", v).Named("read")
	model := load(t, c.Runtime, b)
	run(t, model, targets("init"))
	c.loseTask(model, targets("add"))
	for _, step := range []troupe.Step{targets("add"), {Fetches: []string{"read"}}} {
		_, err := model.Run(t.Context(), step)
		expect.Error(t, err, codes.FailedPrecondition, "task:1 restarted")
	}
}

func TestAStepThatHasRunAgainAndAgainIsNoInitializer(t *testing.T) {
	c := newTasks(t, 2, nil)
	model := load(t, c.Runtime, mutableTable(t, "MutableHashTableV2"))
	run(t, model, targets("train"))
	run(t, model, targets("train"))
	c.loseTask(model, findKey)
	_, err := model.Run(t.Context(), targets("train"))
	expect.Error(t, err, codes.FailedPrecondition, "task:1 restarted")
}

func TestASupervisedRunDoesNotStartFromALostTable(t *testing.T) {
	c := newTasks(t, 2, nil)
	model := load(t, c.Runtime, mutableTable(t, "MutableHashTableV2"))
	run(t, model, targets("fill"))
	c.loseTask(model, findKey)
	steps := troupe.Sequence{Steps: 1, Step: func(int) (troupe.Step, error) { return findKey, nil }}
	expect.Error(t, model.Supervise(t.Context(), steps, troupe.Recovery{}), codes.FailedPrecondition, "task:1 restarted")
}

func TestACustomResourceIsMadeAgainOnlyByAnInitializer(t *testing.T) {
	count := op.Op{Signature: "Count() -> (count: int32) stateful", Kernel: func(*op.Node) (op.Kernel, error) {
		return func(c *op.Context) error {
			total, err := op.Resource(c, tensor.Handle{Device: c.Device, Name: "total"}, func() *int32 { return new(int32) })
			if err == nil {
				*total++
				c.SetOutput(0, tensor.Scalar(*total))
			}
			return err
		}, nil
	}}
	c, b := newTasks(t, 2, []op.Op{count}), newBuilder(t, count)
	b.Op("Count").On(taskDevice(1)).Named("count")
	model, step := load(t, c.Runtime, b), troupe.Step{Fetches: []string{"count"}}
	run(t, model, targets("count"))
	run(t, model, step)
	c.loseTask(model, step)
	_, err := model.Run(t.Context(), step)
	expect.Error(t, err, codes.FailedPrecondition, "task:1 restarted", `"total"`)
	run(t, model, targets("count"))
	expect.Equal(t, "the count", fetch(t, model, "count", nil).At(0), any(int32(2)))
}

func TestASeededOpDoesNotRepeatItselfAfterALoss(t *testing.T) {
	c, b := newTasks(t, 2, nil), newBuilder(t)
	b.Op("RandomUniform", b.Const(tensor.Of([]int32{4}))).With("dtype", tensor.Float32).With("seed", 1).On(taskDevice(1)).Named("y")
	model := load(t, c.Runtime, b)
	first := fmt.Sprint(fetch(t, model, "y", nil))
	c.loseTask(model, troupe.Step{Fetches: []string{"y"}})
	if again := fmt.Sprint(fetch(t, model, "y", nil)); again == first {
		t.Errorf("the op drew %s again", first)
	}
}

// scattered loads a copy of the digits over two tasks.
func scattered(t *testing.T) (c *tasks, model *troupe.Model, dir string, serve troupe.Step) {
	c, dir = newTasks(t, 2, nil), filepath.Join(t.TempDir(), "model")
	expect.OK(t, os.CopyFS(dir, os.DirFS("testdata/digits_untrained")))
	model, err := c.Load(t.Context(), dir, troupe.WithPlacement(compile.Scatter(1)))
	expect.OK(t, err)
	return c, model, dir, troupe.Step{Signature: serving, Feeds: troupe.Tensors{"image": sample(t)["image"]}}
}

func TestAnUnchangedModelRestoresItselfAfterEachRestart(t *testing.T) {
	c, model, _, serve := scattered(t)
	want := scoresOf(t, model)
	for range 2 {
		c.loseTask(model, serve)
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() { expect.Equal(t, "the scores", scoresOf(t, model), want) })
		}
		callers.Wait()
	}
	c.loseTask(model, serve)
	saved := t.TempDir()
	expect.OK(t, model.Save(t.Context(), saved))
	expect.Equal(t, "the scores of the saved model", scoresOf(t, reload(t, saved)), want)
}

func TestAChangedModelNeitherRestoresItselfNorSavesWhatIsLeft(t *testing.T) {
	c, model, dir, serve := scattered(t)
	data, before := sample(t), filestest.Contents(t, dir)
	run(t, model, troupe.Step{Signature: "train", Feeds: troupe.Tensors{"image": data["image"], "label": data["label"]}})
	c.loseTask(model, serve)
	_, err := model.Run(t.Context(), serve)
	expect.Error(t, err, codes.FailedPrecondition, "task:1 restarted")
	expect.Error(t, model.Save(t.Context(), dir), codes.FailedPrecondition, "task:1 restarted")
	expect.Equal(t, "the folder", filestest.Contents(t, dir), before)
}

func TestAModelDoesNotRestoreItselfFromOtherVariables(t *testing.T) {
	c, model, dir, serve := scattered(t)
	scoresOf(t, model)
	trained, _ := learner(t)
	expect.OK(t, trained.Save(t.Context(), dir, troupe.WithOverwrite(true)))
	c.loseTask(model, serve)
	for _, phrase := range []string{"has changed or gone since the model was loaded", "task:1 restarted"} {
		_, err := model.Run(t.Context(), serve)
		expect.Error(t, err, codes.FailedPrecondition, phrase)
	}
}

func TestCallsBesideTheOneThatReportsALossWaitForTheRestore(t *testing.T) {
	c, model, _, serve := scattered(t)
	for range 4 {
		c.restart(1)
		var callers sync.WaitGroup
		for range 16 {
			callers.Go(func() {
				_, err := model.Run(t.Context(), serve)
				for errs.Code(err) == codes.Unavailable || errs.Code(err) == codes.Aborted {
					_, err = model.Run(t.Context(), serve)
				}
				expect.OK(t, err)
			})
		}
		callers.Wait()
	}
}
