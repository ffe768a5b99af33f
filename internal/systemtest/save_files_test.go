package systemtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

const savedNames = "saved_model.pb variables variables/variables.data-00000-of-00001 variables/variables.index"

// digitsWith returns a new folder with the digits model and these files.
func digitsWith(t *testing.T, more map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "model")
	expect.OK(t, os.CopyFS(dir, os.DirFS("testdata/digits_untrained")))
	expect.OK(t, os.RemoveAll(dir+"/fingerprint.pb"))
	for name, contents := range more {
		expect.OK(t, os.CopyFS(dir, fstest.MapFS{name: {Data: []byte(contents)}}))
	}
	return dir
}

func TestSaveReplacesAnotherModelOnlyIfToldTo(t *testing.T) {
	model, _ := learner(t)
	otherGraph, otherExport := t.TempDir(), t.TempDir()
	b := newBuilder(t)
	constant(b, 1)
	expect.OK(t, errors.Join(load(t, newRuntime(t), b).Save(t.Context(), otherGraph), model.Save(t.Context(), otherExport)))
	writeFile(t, otherExport, "fingerprint.pb", "")
	for differs, dir := range map[string]string{
		"saved_model.pb": otherGraph, "variables.index": otherExport, "assets/deep/words": digitsWith(t, map[string]string{"assets/deep/words": "b a"}),
	} {
		expect.OK(t, os.CopyFS(dir, fstest.MapFS{"assets.extra/notes": {}, "variables/mine": {}, "README": {}}))
		before := filestest.Contents(t, dir)
		expect.Error(t, model.CheckSave(t.Context(), dir), codes.FailedPrecondition, "another model", differs)
		expect.Error(t, model.Save(t.Context(), dir), codes.FailedPrecondition, "another model", differs)
		expect.Equal(t, "the files", filestest.Contents(t, dir), before)

		expect.OK(t, model.Save(t.Context(), dir, troupe.WithOverwrite(true)))
		expect.Equal(t, "the scores", scoresOf(t, reload(t, dir)), scoresOf(t, model))
		expect.Equal(t, "the files", filestest.Names(t, dir), "README assets assets.extra assets.extra/notes assets/deep assets/deep/words "+
			strings.Replace(savedNames, "variables ", "variables variables/mine ", 1))
		expect.OK(t, model.Save(t.Context(), dir))
	}
}

func TestSaveWritesTheAssetsThatWereLoadedOrRefuses(t *testing.T) {
	large := strings.Repeat("a", 17<<20)
	dir, saved := digitsWith(t, map[string]string{"assets/small": "one", "assets/z-large": large}), filepath.Join(t.TempDir(), "saved")
	model := reload(t, dir)
	writeFile(t, dir, "assets/small", "two")
	writeFile(t, dir, "assets/later", "")
	writeFile(t, dir, "assets/z-large", large[1:]+"b")
	expect.Error(t, model.Save(t.Context(), saved), codes.FailedPrecondition, `"assets/z-large" has changed`)
	expect.Equal(t, "the files", filestest.Names(t, filepath.Dir(saved)), "")

	writeFile(t, dir, "assets/z-large", large)
	expect.OK(t, model.Save(t.Context(), saved))
	expect.Equal(t, "the files", filestest.Names(t, saved), "assets assets/small assets/z-large "+savedNames)
	expect.Equal(t, "the small asset", filestest.Contents(t, saved)["assets/small"], "one")
}

func TestAGraphFileOverTheBudgetIsNotRead(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"graph.pb", "saved_model.pb"} {
		path := writeFile(t, dir, name, "")
		expect.OK(t, os.Truncate(path, 1<<29))
		_, err := troupe.Load(t.Context(), path, troupe.WithMemory(1<<29))
		expect.Error(t, err, codes.ResourceExhausted, name, "budget")
		_, err = troupe.Inspect(t.Context(), path, troupe.WithMemory(1<<29))
		expect.Error(t, err, codes.ResourceExhausted, name, "budget")
	}
}

func TestATensorThatAModelDeclaresIsCheckedAgainstTheBudget(t *testing.T) {
	const (
		huge     = `dtype: DT_FLOAT tensor_shape { dim { size: 150000000 } }`
		constant = `graph_def { node { name: "c" op: "Const" attr { key: "dtype" value { type: %s } } attr { key: "value" value { tensor { %s } } } } }`
	)
	for _, fields := range []string{
		fmt.Sprintf(constant, "DT_FLOAT", huge),
		fmt.Sprintf(constant, "DT_VARIANT", `dtype: DT_VARIANT tensor_shape {} variant_val { type_name: "list" tensors { `+huge+` } }`),
		`graph_def {} signature_def { key: "s" value { defaults { key: "x" value { ` + huge + ` } } } }`,
	} {
		path := writeFile(t, t.TempDir(), "saved_model.pbtxt", "meta_graphs { "+fields+" }")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		model, err := newRuntime(t, troupe.WithMemory(1<<29)).Load(t.Context(), path)
		if err == nil {
			_, err = model.Run(t.Context(), troupe.Step{Fetches: []string{"c"}})
		}
		runtime.ReadMemStats(&after)
		expect.Error(t, err, codes.ResourceExhausted, "budget")
		expect.Equal(t, "whether the tensor was allocated", after.TotalAlloc-before.TotalAlloc > 1<<29, false)
	}
}
