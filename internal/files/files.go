// Package files confines a graph's file ops to chosen folders, and writes so that a crash loses nothing.
package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Sandbox is an [FS] that reaches what is under its mounts, and nothing else.
// A relative path starts at the working folder. It is safe for concurrent use, and
// the zero value has no mount.
type Sandbox struct {
	mu     sync.RWMutex
	mounts []*mount
}

// FS is a file system that can be written to. Kernels know it as op.Files.
type FS interface {
	fs.FS
	Create(path string) (io.WriteCloser, error)
	Rename(from, to string) error
	Link(from, to string) error
	Lock(path string) (unlock func(), err error)
	Remove(path string) error
}

// Writable marks a file system that may be written to once it is mounted. Any other is only read.
type Writable struct{ FS }

type mount struct {
	dir  string
	fsys fs.FS
}

// Mount makes the paths under an absolute folder name lead into fsys, and no longer into earlier mounts.
func (s *Sandbox) Mount(dir string, fsys fs.FS) (unmount func()) {
	m := &mount{dir, fsys}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mounts = append(s.mounts, m)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mounts = slices.DeleteFunc(s.mounts, func(other *mount) bool { return other == m })
	}
}

// find returns the mount that a path leads into, and its name there.
func (s *Sandbox) find(path string, toWrite bool) (*mount, string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, "", err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	var dirs []string
	for _, m := range slices.Backward(s.mounts) {
		_, writable := m.fsys.(Writable)
		within, err := filepath.Rel(m.dir, absolute)
		holds, allowed := err == nil && filepath.IsLocal(within), writable || !toWrite
		switch {
		case holds && allowed:
			return m, filepath.ToSlash(within), nil
		case holds:
			return nil, "", errs.New(codes.PermissionDenied, "%q is in a model's folder, which graphs may only read", path)
		case allowed:
			dirs = append(dirs, m.dir)
		}
	}
	verb := "read"
	if toWrite {
		verb = "write to"
	}
	return nil, "", errs.New(codes.PermissionDenied, "%q is outside the folders that graphs may %s on this task (%s); allow more with --files",
		path, verb, wording.Choices(dirs))
}

// Open opens a file to read.
func (s *Sandbox) Open(path string) (fs.File, error) {
	m, name, err := s.find(path, false)
	if err != nil {
		return nil, err
	}
	file, err := m.fsys.Open(name)
	return file, named("open", path, err)
}

// named puts the whole path in an error that has only the part within a mount.
func named(action, path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return errs.New(errs.Code(err), "%w", &fs.PathError{Op: action, Path: path, Err: failed.Err})
	}
	return err
}

// Create makes a file in a writable mount.
func (s *Sandbox) Create(path string) (io.WriteCloser, error) {
	m, name, err := s.find(path, true)
	if err != nil {
		return nil, err
	}
	file, err := m.fsys.(Writable).Create(name)
	return file, named("create", path, err)
}

// Rename moves a file within a writable mount.
func (s *Sandbox) Rename(from, to string) error { return s.withinMount(from, to, FS.Rename) }

// Link gives a file a second name within a writable mount.
func (s *Sandbox) Link(from, to string) error { return s.withinMount(from, to, FS.Link) }

func (s *Sandbox) withinMount(from, to string, do func(fsys FS, from, to string) error) error {
	m, oldName, err := s.find(from, true)
	if err != nil {
		return err
	}
	other, newName, err := s.find(to, true)
	if err != nil {
		return err
	}
	if other != m {
		return errs.New(codes.PermissionDenied, "%q can't be moved to %q, which is under another of the folders given with --files", from, to)
	}
	return do(m.fsys.(Writable), oldName, newName)
}

// Lock locks a file in a writable mount.
func (s *Sandbox) Lock(path string) (unlock func(), err error) {
	m, name, err := s.find(path, true)
	if err != nil {
		return nil, err
	}
	unlock, err = m.fsys.(Writable).Lock(name)
	return unlock, named("create", path, err)
}

// Remove removes a file or an empty folder from a writable mount.
func (s *Sandbox) Remove(path string) error {
	m, name, err := s.find(path, true)
	if err != nil {
		return err
	}
	return m.fsys.(Writable).Remove(name)
}

// chunkBytes are written between polls.
const chunkBytes = 4 << 20

// Interruptible returns a file system in which writes fail soon after a context ends.
func Interruptible(ctx context.Context, fsys FS) FS { return interruptibleFS{fsys, ctx.Err} }

type interruptibleFS struct {
	FS
	poll func() error
}

func (i interruptibleFS) Create(path string) (io.WriteCloser, error) {
	file, err := i.FS.Create(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Writer
		io.Closer
	}{PollingWriter{file, i.poll}, file}, nil
}

// PollingWriter writes to W in chunks, and stops at the first error from Poll.
type PollingWriter struct {
	W    io.Writer
	Poll func() error
}

func (w PollingWriter) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := w.Poll(); err != nil {
			return written, err
		}
		n, err := w.W.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
