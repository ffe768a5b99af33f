//go:build unix && !aix

package files_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

// replaceWeights replaces a folder whose own file is "weights". It calls meanwhile once it has written that.
func replaceWeights(dir string, meanwhile func() error) error {
	return files.Replacement{
		Check: func(string) error { return nil },
		Fill: func(path string, _ files.Writable) error {
			return errors.Join(os.WriteFile(filepath.Join(path, "weights"), []byte("new"), 0o600), meanwhile())
		},
		Stale: func(_, _ fs.FS) []string { return []string{"weights"} },
	}.Replace(dir)
}

func TestAReplacementClearsWhatAKilledOneLeft(t *testing.T) {
	const work = ".m.saving-ABCD2345"
	for killed, left := range map[string][]string{
		"as it began":         {"m/weights", "m/notes", work + ".lock"},
		"as it wrote":         {"m/weights", "m/notes", work + "/half"},
		"before the exchange": {"m/weights", "m/notes", work + ".swap/weights"},
		"after the exchange":  {"m/weights", work + ".swap/weights", work + ".swap/notes"},
		"between two renames": {work + ".swap/weights", work + ".old/weights", work + ".old/notes"},
	} {
		parent, fsys := t.TempDir(), fstest.MapFS{".m.saving-mine": {}, ".n.saving-ABCD2345": {}}
		for _, name := range left {
			fsys[name] = &fstest.MapFile{}
		}
		expect.OK(t, os.CopyFS(parent, fsys))
		expect.OK(t, replaceWeights(parent+"/m", func() error { return nil }))
		expect.Equal(t, "the files, after one was killed "+killed, filestest.Contents(t, parent),
			map[string]string{".m.saving-mine": "", ".n.saving-ABCD2345": "", "m": "/", "m/notes": "", "m/weights": "new"})
	}
}

func TestAReplacementLeavesARunningOneAlone(t *testing.T) {
	parent := t.TempDir()
	expect.OK(t, os.Symlink("m", parent+"/link"))
	expect.OK(t, replaceWeights(parent+"/link", func() error { return replaceWeights(parent+"/m", func() error { return nil }) }))
	expect.OK(t, os.Remove(parent+"/link")) // It would fail for a folder.
	expect.Equal(t, "the files", filestest.Contents(t, parent), map[string]string{"m": "/", "m/weights": "new"})
}
