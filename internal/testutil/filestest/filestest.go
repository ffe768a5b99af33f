// Package filestest gives tests folders to write in and to compare, and a disk that fails on cue.
package filestest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// Disk fails one of the calls that change a file system: Create, Write, Close, Link or Rename.
type Disk struct {
	files.FS
	// FailAt counts from 1.
	FailAt int64
	// Crashes makes Remove count too, and all calls after the cue fail, as if the process had been killed.
	Crashes bool
	// LacksLinks makes Link fail, as it does on FAT.
	LacksLinks bool

	calls atomic.Int64
}

// Failed reports whether the cue was reached.
func (d *Disk) Failed() bool { return d.calls.Load() >= d.FailAt }

func (d *Disk) call() error {
	if n := d.calls.Add(1); n == d.FailAt || d.Crashes && n > d.FailAt {
		return syscall.ENOSPC
	}
	return nil
}

// Create implements [files.FS].
func (d *Disk) Create(path string) (io.WriteCloser, error) {
	if err := d.call(); err != nil {
		return nil, err
	}
	created, err := d.FS.Create(path)
	return file{created, d}, err
}

// Rename implements [files.FS].
func (d *Disk) Rename(from, to string) error {
	if err := d.call(); err != nil {
		return err
	}
	return d.FS.Rename(from, to)
}

// Link implements [files.FS].
func (d *Disk) Link(from, to string) error {
	if d.LacksLinks {
		return errors.ErrUnsupported
	}
	if err := d.call(); err != nil {
		return err
	}
	return d.FS.Link(from, to)
}

// Remove implements [files.FS].
func (d *Disk) Remove(path string) error {
	if d.Crashes {
		if err := d.call(); err != nil {
			return err
		}
	}
	return d.FS.Remove(path)
}

type file struct {
	io.WriteCloser
	disk *Disk
}

func (f file) Write(data []byte) (int, error) {
	if err := f.disk.call(); err != nil {
		n, _ := f.WriteCloser.Write(data[:len(data)/2])
		return n, err
	}
	return f.WriteCloser.Write(data)
}

func (f file) Close() error {
	if err := f.WriteCloser.Close(); err != nil {
		return err
	}
	return f.disk.call()
}

// Folder returns a new, empty folder that lasts for a test, and its path.
func Folder(t testing.TB) (files.Writable, string) {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	expect.OK(t, err)
	t.Cleanup(func() { root.Close() })
	return files.Folder(root), root.Name()
}

// Contents returns what is under a folder, by name. A folder's contents are "/".
func Contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	fsys, contents := os.DirFS(dir), map[string]string{}
	expect.OK(t, fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		data := []byte("/")
		if err == nil && !entry.IsDir() {
			data, err = fs.ReadFile(fsys, name)
		}
		contents[name] = string(data)
		return err
	}))
	delete(contents, ".")
	return contents
}

// Names returns the names in [Contents], in order and with spaces between them.
func Names(t testing.TB, dir string) string {
	t.Helper()
	return strings.Join(slices.Sorted(maps.Keys(Contents(t, dir))), " ")
}
