package troupe

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// This test calls the part of Save that fills a folder, to give it a failing disk.
func TestASaveThatFailsAnywhereLeavesTheEarlierFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	expect.OK(t, os.CopyFS(dir, os.DirFS("testdata/digits_untrained")))
	expect.OK(t, os.CopyFS(dir, fstest.MapFS{"assets/deep/words": {Data: []byte("a b")}, "fingerprint.pb": {}, "notes": {}}))
	load := func() *Model {
		model, err := Load(t.Context(), dir)
		expect.OK(t, err)
		t.Cleanup(func() { model.Close() })
		return model
	}
	call := func(model *Model, signature string, feeds PlanFeeds) Tensors {
		plan := Plan{Dir: "testdata", Steps: []PlanStep{{Signature: signature, Feeds: feeds}}}
		step, err := plan.ReadStepFor(model, 0)
		expect.OK(t, err)
		results, err := model.Run(t.Context(), step)
		expect.OK(t, err)
		return results
	}
	scoresOf := func(model *Model) []float32 {
		return tensor.MustData[float32](call(model, "serving_default", PlanFeeds{"image": "digits_sample.npz"})["scores"])
	}
	model := load()
	call(model, "train", PlanFeeds{"image": "digits_sample.npz", "label": "digits_sample.npz"})

	before := filestest.Contents(t, filepath.Dir(dir))
	saved, err := savedmodel.Read(os.DirFS(dir))
	expect.OK(t, errors.Join(err, saved.Pin(t.Context())))
	for at := int64(1); ; at++ {
		disk := &filestest.Disk{FailAt: at, LacksLinks: true} // A link that fails is no failure: the file is copied.
		err := saved.Replace(t.Context(), dir, false, func(path string, folder op.Files) error {
			disk.FS = folder
			return model.impl.Write(t.Context(), path, disk)
		})
		if !disk.Failed() {
			expect.OK(t, err)
			expect.Equal(t, "whether each file's calls were failed", at > 15, true)
			break
		}
		if !errors.Is(err, syscall.ENOSPC) || !maps.Equal(filestest.Contents(t, filepath.Dir(dir)), before) {
			t.Fatalf("a failure of call %d gave %v, and left %s", at, err, filestest.Names(t, filepath.Dir(dir)))
		}
	}
	expect.Equal(t, "the scores", scoresOf(load()), scoresOf(model))
}
