package systemtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const planText = `{
  "model": "modèle.pb", "cluster": {"ps": 1}, "devices": 2,
  "steps": [
    {"name": "train", "feeds": {"x": "x.npy"}, "fetches": ["loss"], "targets": ["step"], "repeat": 20}
  ]
}
`

func TestAPlanIsReadHoweverItWasSaved(t *testing.T) {
	dir := t.TempDir()
	want := &troupe.Plan{Model: "modèle.pb", Cluster: map[string]int{"ps": 1}, Devices: 2, Dir: dir, Steps: []troupe.PlanStep{
		{Name: "train", Feeds: map[string]string{"x": "x.npy"}, Fetches: []string{"loss"}, Targets: []string{"step"}, Repeat: 20},
	}}
	for _, text := range []string{planText, "\ufeff" + planText, strings.ReplaceAll(planText, "\n", "\r\n")} {
		plan, err := troupe.ReadPlan(writeFile(t, dir, "plan.json", text))
		expect.OK(t, err)
		expect.Equal(t, "plan", plan, want)
		expect.Equal(t, "the model's path", plan.ModelPath(), filepath.Join(dir, "modèle.pb"))
	}
}

func TestAMistakeInAPlanIsNamed(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ old, new, want string }{
		{planText, "", "empty"},
		{planText, "[]", "line 1: the JSON must be an object, not a JSON array"},
		{planText, "{}", `needs a "model" and some "steps"`},
		{"]\n}", "]", "ends in the middle"},
		{"]\n}", "]\n}\n{}", "line 7: there is more"},
		{"20}", "20,}", "line 4"},
		{`"fetches"`, `"fetch"`, `"fetch"; the keys are`},
		{`"devices"`, `"device"`, `"devices"`},
		{`["loss"]`, `"loss"`, `line 4: "steps.fetches" must be a list, not a JSON string`},
		{"20", `"20"`, `"steps.repeat" must be a whole number`},
		{"modèle", "mod\xe8le", "line 2 is not UTF-8"},
		{`"targets"`, `"fetches"`, `line 4: key "fetches" is given twice`},
		{"20", "-1", "can't be repeated -1 times"},
		{`: 2,`, `: -2,`, "can't have -2 devices"},
	} {
		_, err := troupe.ReadPlan(writeFile(t, dir, "plan.json", strings.Replace(planText, c.old, c.new, 1)))
		expect.Error(t, err, codes.InvalidArgument, "plan.json", c.want)
	}
	_, err := troupe.ReadPlan(filepath.Join(dir, "absent.json"))
	expect.Error(t, err, codes.NotFound, "absent.json")
}

func TestAPlansFeedsComeFromArraysAndArchives(t *testing.T) {
	dir := t.TempDir()
	var array, archive bytes.Buffer
	expect.OK(t, npy.Write(&array, tensor.Scalar[int32](1)))
	expect.OK(t, npy.WriteArchive(&archive, troupe.Tensors{"x": tensor.Scalar[int32](2), "y": tensor.Scalar[int32](3)}))
	absolute := writeFile(t, dir, "one.npy", array.String())
	writeFile(t, dir, "many.npz", archive.String())
	readFeed := func(name, source string) (*tensor.Tensor, error) {
		plan := troupe.Plan{Dir: dir, Steps: []troupe.PlanStep{{Feeds: map[string]string{name: source}}}}
		step, err := plan.ReadStepFor(nil, 0)
		return step.Feeds[name], err
	}
	for source, want := range map[string]int32{"one.npy": 1, absolute: 1, "many.npz": 2, "many.npz[y]": 3} {
		got, err := readFeed("x", source)
		expect.OK(t, err)
		expectInts(t, source, got, want)
	}
	for source, want := range map[string]string{"none.npy": "no such file", "many.npz[z]": `"x", "y"`} {
		_, err := readFeed("x", source)
		expect.Error(t, err, codes.NotFound, fmt.Sprintf(`feed "x" from %q`, source), want)
	}
	_, err := new(troupe.Plan).ReadStepFor(nil, 0)
	expect.Error(t, err, codes.InvalidArgument, "no step 0")
}

func TestAPlanCanHoldValues(t *testing.T) {
	dir := t.TempDir()
	expect.OK(t, os.Mkdir(filepath.Join(dir, "data"), 0o777))
	writeFile(t, dir, "data/d.csv", "1")
	plan, err := troupe.ReadPlan(writeFile(t, dir, "plan.json", `{"model": "m", "steps": [{"feeds": {"a": 1.0, "b": [1, 2], "c": ["x"], "d": " data\\d.csv"}}]}`))
	expect.OK(t, err)
	step, err := plan.ReadStepFor(nil, 0)
	expect.OK(t, err)
	for name, want := range map[string]string{"a": "float32[] 1", "b": "int32[2] [1 2]", "c": `string[1] ["x"]`, "d": "float32[1,1] [[1]]"} {
		expect.Equal(t, name, step.Feeds[name].String(), want)
	}
}

func TestAPlansFeedsTakeTheTypesOfAModelsInputs(t *testing.T) {
	b := newBuilder(t)
	b.Placeholder("price", tensor.Float64).With("shape", tensor.Ranked(tensor.Unknown))
	model, dir := load(t, newRuntime(t), b), t.TempDir()
	writeFile(t, dir, "d.csv", "0\n1,5\n")
	plan, err := troupe.ReadPlan(writeFile(t, dir, "plan.json",
		`{"model": "m", "steps": [{"feeds": {"price:0": "d.csv:header:decimal=comma"}}, {"feeds": {"price": "d.csv"}}, {"feeds": {"prize": 1}}]}`))
	expect.OK(t, err)
	step, err := plan.ReadStepFor(model, 0)
	expect.OK(t, err)
	expect.Equal(t, "the feed", step.Feeds["price:0"].String(), "float64[1] [1.5]")
	_, err = plan.ReadStepFor(model, 1)
	expect.Error(t, err, codes.InvalidArgument, `feed "price" from "d.csv"`, ":no-header")
	_, err = plan.ReadStepFor(model, 2)
	expect.Error(t, err, codes.NotFound, `"price:0"`)
}
