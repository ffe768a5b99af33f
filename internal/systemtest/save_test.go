package systemtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func reload(t *testing.T, dir string, options ...troupe.Option) *troupe.Model {
	t.Helper()
	model, err := newRuntime(t, options...).Load(t.Context(), dir)
	expect.OK(t, err)
	return model
}

// learner returns a model that has learned a little since it was loaded from a folder of its own.
func learner(t *testing.T, options ...troupe.Option) (model *troupe.Model, dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "model")
	expect.OK(t, os.CopyFS(dir, os.DirFS("testdata/digits_untrained")))
	expect.OK(t, os.CopyFS(dir, fstest.MapFS{"assets/deep/words": {Data: []byte("a b")}, "fingerprint.pb": {}, "notes": {}}))
	model, data := reload(t, dir, options...), sample(t)
	run(t, model, troupe.Step{Signature: "train", Feeds: troupe.Tensors{"image": data["image"], "label": data["label"]}})
	return model, dir
}

func scoresOf(t *testing.T, model *troupe.Model) []float32 {
	t.Helper()
	return tensor.MustData[float32](run(t, model, troupe.Step{Signature: serving, Feeds: troupe.Tensors{"image": sample(t)["image"]}})["scores"])
}

func TestAModelSavedFromSeveralTasksLoadsAgain(t *testing.T) {
	model, own := learner(t, threeWorkers, troupe.WithPlacement(compile.Scatter(1)))
	before, fresh := filestest.Contents(t, own), filepath.Join(t.TempDir(), "new", "model")
	for dir, notes := range map[string]string{own: "notes ", fresh: "", t.TempDir(): ""} {
		expect.OK(t, model.Save(t.Context(), dir))
		expect.Equal(t, "the scores", scoresOf(t, reload(t, dir)), scoresOf(t, model))
		expect.Equal(t, "the files", filestest.Names(t, dir),
			"assets assets/deep assets/deep/words "+notes+"saved_model.pb variables variables/variables.data-00000-of-00001 variables/variables.index")
		after := filestest.Contents(t, dir)
		for name, same := range map[string]bool{"saved_model.pb": true, "assets/deep/words": true, "variables/variables.data-00000-of-00001": false} {
			expect.Equal(t, "whether "+name+" is as it was", after[name] == before[name], same)
		}
	}
}

func TestSaveRefusesAndLeavesNothing(t *testing.T) {
	model, _ := learner(t)
	dir := t.TempDir()
	file := writeFile(t, dir, "thesis.tex", "")
	expect.Error(t, model.Save(t.Context(), dir), codes.FailedPrecondition, "not a SavedModel")
	expect.Error(t, model.Save(t.Context(), file), codes.FailedPrecondition, "not a SavedModel")
	expect.Error(t, model.Save(t.Context(), ""), codes.InvalidArgument, "no name")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	expect.Error(t, model.Save(cancelled, dir+"/new"), codes.Canceled)
	model.Close()
	expect.Error(t, model.Save(t.Context(), dir+"/new"), codes.Canceled, "closed")

	b := newBuilder(t)
	variable(b)
	expect.Error(t, load(t, newRuntime(t), b).Save(t.Context(), dir+"/new"), codes.FailedPrecondition, "can't be read")
	_, err := savedmodel.FromGraph(&tfpb.GraphDef{Node: []*tfpb.NodeDef{{Name: "ids", Op: "MutableHashTableV2"}}})
	expect.Error(t, err, codes.Unimplemented, `"ids"`)
	expect.Equal(t, "the files", filestest.Names(t, dir), "thesis.tex")
}

func TestADamagedCheckpointNamesItsFileAndTensor(t *testing.T) {
	model, dir := learner(t)
	expect.OK(t, model.Save(t.Context(), dir))
	const shard = "variables/variables.data-00000-of-00001"
	writeFile(t, dir, shard, "rot!"+filestest.Contents(t, dir)[shard][4:])
	_, err := troupe.Load(t.Context(), dir)
	expect.Error(t, err, codes.DataLoss, shard, `"kernels/0/.ATTRIBUTES/VARIABLE_VALUE"`)
	expect.OK(t, os.Remove(dir+"/variables/variables.index"))
	_, err = troupe.Load(t.Context(), dir)
	expect.Error(t, err, codes.DataLoss, "lacks variables/variables.index")
}

// counters returns a graph with a resource variable, read by "a", and a reference variable "b". "set" sets both to "x".
func counters(t *testing.T) *graph.Builder {
	b := newBuilder(t)
	x, resource := b.Placeholder("x", tensor.Int32), variable(b).Named("v")
	reference := b.Op("VariableV2").Named("b").With("dtype", tensor.Int32).With("shape", tensor.Ranked())
	read(b, resource).Named("a")
	b.Op("NoOp").Named("set").After(b.Op("AssignVariableOp", resource, x), b.Op("Assign", reference, x))
	b.Op("NoOp").Named("saver/save") // The saver must choose another name.
	return b
}

func setCounters(t *testing.T, model *troupe.Model, x int32) {
	t.Helper()
	run(t, model, troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar(x)}, Targets: []string{"set"}})
}

func countersOf(t *testing.T, model *troupe.Model) string {
	t.Helper()
	return fmt.Sprint(fetch(t, model, "a", nil).At(0), fetch(t, model, "b", nil).At(0))
}

func TestAPlainGraphGetsASaver(t *testing.T) {
	everywhere(t, counters(t), 4, func(t *testing.T, model *troupe.Model) {
		dir := t.TempDir()
		for x := range int32(2) { // The second save is by the saver that the first one added.
			setCounters(t, model, 7+x)
			expect.OK(t, model.Save(t.Context(), dir))
			model = reload(t, dir)
			expect.Equal(t, "the variables", countersOf(t, model), fmt.Sprint(7+x, 7+x))
		}
	})
}

func TestOnlyTroupeSeesTheDevicesOfASavedPlainGraph(t *testing.T) {
	const second = "/job:worker/task:1"
	b, dir := newBuilder(t), t.TempDir()
	constant(b, 1).On(second)
	expect.OK(t, load(t, newRuntime(t, threeWorkers), b).Save(t.Context(), dir))
	written := &tfpb.SavedModel{}
	expect.OK(t, proto.Unmarshal([]byte(filestest.Contents(t, dir)["saved_model.pb"]), written))
	expect.Equal(t, "the device that TensorFlow reads", written.GetMetaGraphs()[0].GetGraphDef().GetNode()[0].GetDevice(), "")
	saved, err := savedmodel.Read(os.DirFS(dir))
	expect.OK(t, err)
	expect.Equal(t, "the device that Troupe reads", saved.Graph.GetNode()[0].GetDevice(), second)
}

func TestSavingOneGraphKeepsTheVariablesOfAnother(t *testing.T) {
	dir, both := t.TempDir(), load(t, newRuntime(t), counters(t))
	setCounters(t, both, 1)
	expect.OK(t, both.Save(t.Context(), dir))

	b, other := newBuilder(t), t.TempDir()
	b.Op("AssignVariableOp", variable(b).Named("v"), b.Placeholder("x", tensor.Int32)).Named("set")
	one := load(t, newRuntime(t), b)
	setCounters(t, one, 0)
	expect.OK(t, one.Save(t.Context(), other))

	saved := &tfpb.SavedModel{}
	expect.OK(t, proto.Unmarshal([]byte(filestest.Contents(t, dir)["saved_model.pb"]+filestest.Contents(t, other)["saved_model.pb"]), saved))
	saved.MetaGraphs[0].MetaInfoDef.Tags = []string{"train"}
	joined, err := proto.Marshal(saved)
	expect.OK(t, err)
	writeFile(t, dir, "saved_model.pb", string(joined))

	served := reload(t, dir)
	setCounters(t, served, 2)
	expect.OK(t, served.Save(t.Context(), dir))
	expect.Equal(t, "the variables", countersOf(t, reload(t, dir, troupe.WithTags("train"))), "2 1")
}

func TestAGraphSavesOnlyWhereItIsAllowedTo(t *testing.T) {
	b, allowed := newBuilder(t), t.TempDir()
	b.Op("SaveV2", b.Placeholder("prefix", tensor.String), b.Const(tensor.Of([]string{"one"})), b.Const(tensor.Of([]string{""})), constant(b, 1)).Named("save")
	expect.OK(t, load(t, newRuntime(t), b).Save(t.Context(), allowed+"/model"))
	model := reload(t, allowed+"/model", threeWorkers, troupe.WithFiles(allowed))
	saveTo := func(prefix string) error {
		_, err := model.Run(t.Context(), troupe.Step{Feeds: troupe.Tensors{"prefix": tensor.Scalar(prefix)}, Targets: []string{"save"}})
		return err
	}
	expect.OK(t, saveTo(allowed+"/x"))
	expect.Error(t, saveTo(allowed+"/model/x"), codes.PermissionDenied, "model's folder")
	expect.Error(t, saveTo(t.TempDir()+"/x"), codes.PermissionDenied, "--files")
	expect.Equal(t, "the files", filestest.Names(t, allowed), "model model/saved_model.pb x.data-00000-of-00001 x.index")
}
