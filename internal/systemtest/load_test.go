package systemtest

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func expectTensorFlowsScores(t *testing.T, model *troupe.Model) {
	t.Helper()
	data := sample(t)
	out, err := model.Call(t.Context(), serving, troupe.Tensors{"image": data["image"]})
	expect.OK(t, err)
	expect.Equal(t, "shape", out["scores"].Shape(), data["scores"].Shape())
	for i, want := range tensor.MustData[float32](data["scores"]) {
		if got := tensor.MustData[float32](out["scores"])[i]; !(math.Abs(float64(got-want)) <= 1e-5) {
			t.Fatalf("score %d is %v, want %v", i, got, want)
		}
	}
}

func TestDigitsGetTensorFlowsScoresOnOneDevice(t *testing.T) {
	for _, path := range []string{digits, digits + "/", digits + "/saved_model.pb"} {
		model, err := troupe.Load(t.Context(), path)
		expect.OK(t, err)
		expectTensorFlowsScores(t, model)
		expect.Equal(t, "the input", model.Signatures()[serving].Inputs["image"].String(), "float32[?,64]")
		expect.OK(t, model.Close())
	}
}

func TestDigitsGetTensorFlowsScoresScatteredOverTasks(t *testing.T) {
	rt := newRuntime(t, threeWorkers)
	for seed := range uint64(8) {
		model, err := rt.Load(t.Context(), digits, troupe.WithPlacement(compile.Scatter(seed)))
		expect.OK(t, err)
		expectTensorFlowsScores(t, model)
		program, err := model.Compile(t.Context(), troupe.Step{Signature: serving, Feeds: troupe.Tensors{"image": nil}})
		expect.OK(t, err)
		if len(program.Parts) < 2 {
			t.Errorf("seed %d left the model on one task", seed)
		}
	}
}

func TestDigitsLoadFromAFileSystem(t *testing.T) {
	fsys := fstest.MapFS{}
	for _, name := range []string{"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"} {
		data, err := os.ReadFile(filepath.Join(digits, name))
		expect.OK(t, err)
		fsys["models/"+name] = &fstest.MapFile{Data: data}
	}
	model, err := troupe.LoadFS(t.Context(), fsys, "models", threeWorkers, troupe.WithPlacement(compile.Scatter(1)))
	expect.OK(t, err)
	defer model.Close()
	expectTensorFlowsScores(t, model)

	_, err = troupe.LoadFS(t.Context(), fsys, "elsewhere")
	expect.Error(t, err, codes.NotFound, `"elsewhere"`)
}

func copyOfDigits(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	expect.OK(t, os.CopyFS(dir, os.DirFS(digits)))
	return dir
}

func TestAMissingOrTruncatedFileIsNamed(t *testing.T) {
	truncate := func(path string) error { return os.Truncate(path, 100) }
	for _, c := range []struct {
		file  string
		spoil func(string) error
		code  codes.Code
	}{
		{"saved_model.pb", os.Remove, codes.NotFound},
		{"saved_model.pb", truncate, codes.DataLoss},
		{"variables/variables.index", truncate, codes.DataLoss},
		{"variables/variables.data-00000-of-00001", os.Remove, codes.NotFound},
		{"variables/variables.data-00000-of-00001", truncate, codes.DataLoss},
	} {
		dir := copyOfDigits(t)
		expect.OK(t, c.spoil(filepath.Join(dir, c.file)))
		_, err := troupe.Load(t.Context(), dir)
		expect.Error(t, err, c.code, filepath.Base(c.file))
	}
	_, err := troupe.Load(t.Context(), "testdata/digit")
	expect.Error(t, err, codes.NotFound, `"testdata/digit"`)
	_, err = troupe.Load(t.Context(), "testdata/digits_sample.npz")
	expect.Error(t, err, codes.InvalidArgument, "digits_sample.npz", "not a GraphDef")
}

func TestUnknownTagsAreRefusedWithTheChoices(t *testing.T) {
	_, err := troupe.Load(t.Context(), digits, troupe.WithTags("train"))
	expect.Error(t, err, codes.NotFound, `"train"`, `"serve"`)
}

func TestAGraphWithACycleIsRefusedAtLoad(t *testing.T) {
	_, err := troupe.Load(t.Context(), writeFile(t, t.TempDir(), "graph.pbtxt",
		`node { name: "hen" op: "NoOp" input: "^egg" } node { name: "egg" op: "NoOp" input: "^hen" }`))
	expect.Error(t, err, codes.InvalidArgument, `cycle: "hen" needs "egg" needs "hen"`)
}

// editedDigits returns the folder of a copy of the model, after a change to it.
func editedDigits(t *testing.T, edit func(*tfpb.MetaGraphDef)) string {
	t.Helper()
	dir, saved := copyOfDigits(t), new(tfpb.SavedModel)
	data, err := os.ReadFile(filepath.Join(dir, "saved_model.pb"))
	expect.OK(t, err)
	expect.OK(t, proto.Unmarshal(data, saved))
	edit(saved.GetMetaGraphs()[0])
	data, err = proto.Marshal(saved)
	expect.OK(t, err)
	writeFile(t, dir, "saved_model.pb", string(data))
	return dir
}

// digitsNeeding returns a copy of the model whose functions use other ops.
func digitsNeeding(t *testing.T, replacements map[string]string) string {
	t.Helper()
	return editedDigits(t, func(meta *tfpb.MetaGraphDef) {
		for _, function := range meta.GetGraphDef().GetLibrary().GetFunction() {
			for _, n := range function.GetNodeDef() {
				if other, ok := replacements[n.GetOp()]; ok {
					n.Op = other
				}
			}
		}
	})
}

func loadAndCall(t *testing.T, dir string) error {
	t.Helper()
	model, err := troupe.Load(t.Context(), dir)
	if err == nil {
		defer model.Close()
		_, err = model.Call(t.Context(), serving, troupe.Tensors{"image": sample(t)["image"]})
	}
	return err
}

func TestMissingOpsAreAllListedAtOnce(t *testing.T) {
	replacements := map[string]string{"Relu": "Rectify", "Softmax": "Hardmax", "SaveV2": "NeverRuns"}
	expect.Error(t, loadAndCall(t, digitsNeeding(t, replacements)), codes.Unimplemented, `["Hardmax" "Rectify"]`)

	replacements["AssignVariableOp"] = "Store" // Now it can't even start.
	dir := digitsNeeding(t, replacements)
	expect.Error(t, loadAndCall(t, dir), codes.Unimplemented, `["Hardmax" "Rectify" "Store"]`)
	summary, err := troupe.Inspect(t.Context(), dir)
	expect.OK(t, err)
	expect.Equal(t, "missing ops", summary.Missing, []string{"Hardmax", "Rectify", "Store"})
}

func TestAModelCompiledByXLAIsRefusedWithAdvice(t *testing.T) {
	err := loadAndCall(t, digitsNeeding(t, map[string]string{"Softmax": "XlaCallModule"}))
	expect.Error(t, err, codes.Unimplemented, "XlaCallModule", "without XLA")
}

func TestInspectDescribesASavedModel(t *testing.T) {
	summary, err := troupe.Inspect(t.Context(), digits)
	expect.OK(t, err)
	expect.Equal(t, "the output", summary.Signatures[serving].Outputs["scores"].String(), "float32[?,10]")
	expect.Equal(t, "variables", len(summary.Variables), 6)
	expect.Equal(t, "matrix products", summary.Ops["MatMul"], 3)
	expect.Equal(t, "ops that only save", summary.Ops["SaveV2"], 0)
	expect.Equal(t, "missing ops", len(summary.Missing), 0)
}

func TestOpsBeforeASignaturesInputsAreNotNeeded(t *testing.T) {
	dir := editedDigits(t, func(meta *tfpb.MetaGraphDef) {
		for _, n := range meta.GetGraphDef().GetNode() {
			if n.GetName()+":0" == meta.GetSignatureDef()[serving].GetInputs()["image"].GetName() {
				n.Op = "DequeueImage"
			}
		}
	})
	expect.OK(t, loadAndCall(t, dir))
	summary, err := troupe.Inspect(t.Context(), dir)
	expect.OK(t, err)
	expect.Equal(t, "missing ops", summary.Missing, nil)
}

func TestInspectDescribesAPlainGraph(t *testing.T) {
	b := graph.NewBuilder(builtIn)
	b.Op("AddV2", b.Placeholder("x", tensor.Int32), read(b, variable(b).Named("v"))).Named("y")
	data, err := proto.Marshal(defOf(t, b))
	expect.OK(t, err)
	summary, err := troupe.Inspect(t.Context(), writeFile(t, t.TempDir(), "graph.pb", string(data)))
	expect.OK(t, err)
	expect.Equal(t, "the input", summary.Signatures[""].Inputs["x:0"].DType, tensor.Int32)
	expect.Equal(t, "the output", summary.Signatures[""].Outputs["y:0"].DType, tensor.Int32)
	expect.Equal(t, "variables", summary.Variables, map[string]tensor.Spec{"v": {DType: tensor.Int32}})
	expect.Equal(t, "ops", summary.Ops, map[string]int{"AddV2": 1, "Placeholder": 1, "ReadVariableOp": 1, "VarHandleOp": 1})
}
