package files_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

func write(fsys files.FS, path, text string) error {
	file, err := fsys.Create(path)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	return errors.Join(err, file.Close())
}

func TestASandboxWritesOnlyInWritableMounts(t *testing.T) {
	var s files.Sandbox
	folder, dir := filestest.Folder(t)
	second, secondDir := filestest.Folder(t)
	outside := t.TempDir()
	s.Mount(dir, folder)
	s.Mount(secondDir, second)
	expect.OK(t, write(&s, dir+"/model/weights", "old"))
	expect.OK(t, write(&s, dir+"/a", "new"))
	expect.OK(t, os.Symlink(outside, dir+"/link"))
	unmount := s.Mount(filepath.Join(dir, "model"), os.DirFS(dir+"/model"))

	expect.Error(t, write(&s, outside+"/a", ""), codes.PermissionDenied, "may write to", "--files", dir)
	expect.Error(t, write(&s, dir+"/../a", ""), codes.PermissionDenied, "outside")
	expect.Error(t, write(&s, dir+"/link/a", ""), codes.PermissionDenied, dir+"/link/a")
	expect.Error(t, s.Rename(dir+"/a", secondDir+"/a"), codes.PermissionDenied, "another")
	for _, err := range []error{
		write(&s, dir+"/model/a", ""), s.Remove(dir + "/model/weights"), s.Rename(dir+"/a", dir+"/model/weights"), s.Rename(dir+"/model/weights", dir+"/b"),
	} {
		expect.Error(t, err, codes.PermissionDenied, "model's folder")
	}
	expect.Equal(t, "what is outside", filestest.Names(t, outside), "")

	unmount()
	expect.OK(t, s.Rename(dir+"/a", dir+"/model/weights"))
	text, err := fs.ReadFile(&s, dir+"/model/weights")
	expect.OK(t, err)
	expect.Equal(t, "the moved file", string(text), "new")
}

func TestReplaceKeepsAllButTheStale(t *testing.T) {
	folder, parent := filestest.Folder(t)
	for _, name := range []string{"dir/graph", "dir/hash", "dir/notes/one"} {
		expect.OK(t, write(folder, name, "old"))
	}
	link := filepath.Join(t.TempDir(), "link")
	expect.OK(t, errors.Join(os.Symlink(parent+"/dir", link), os.Chmod(parent+"/dir", 0o700)))
	before := filestest.Contents(t, parent+"/dir")
	expect.OK(t, files.Replacement{Check: func(string) error { return nil }, Fill: func(_ string, fresh files.Writable) error {
		err := write(fresh, "graph", "new")
		expect.Equal(t, "what a crash now would leave", filestest.Contents(t, parent+"/dir"), before)
		return err
	}, Stale: func(_, _ fs.FS) []string { return []string{"graph", "hash"} }}.Replace(link))
	expect.Equal(t, "the files", filestest.Contents(t, parent), map[string]string{"dir": "/", "dir/graph": "new", "dir/notes": "/", "dir/notes/one": "old"})
	info, err := os.Stat(link)
	expect.OK(t, err)
	expect.Equal(t, "the permissions", info.Mode().Perm(), 0o700)
}
