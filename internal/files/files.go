// Package files confines a graph's file ops to chosen folders.
package files

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Sandbox opens the files under its mounts, and no others. It is safe for
// concurrent use, and the zero value has no mount.
type Sandbox struct {
	mu     sync.RWMutex
	mounts []*mount
}

type mount struct {
	dir  string
	fsys fs.FS
}

// Mount makes the paths under an absolute folder name lead into fsys.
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

// Open opens a file. A relative path starts at the working folder.
func (s *Sandbox) Open(path string) (fs.File, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s.mu.RLock()
	mounts := slices.Clone(s.mounts)
	s.mu.RUnlock()
	var dirs []string
	for _, m := range slices.Backward(mounts) {
		if within, err := filepath.Rel(m.dir, absolute); err == nil && filepath.IsLocal(within) {
			file, err := m.fsys.Open(filepath.ToSlash(within))
			if failed, ok := errors.AsType[*fs.PathError](err); ok { // It names only the part within the mount.
				return nil, &fs.PathError{Op: "open", Path: path, Err: failed.Err}
			}
			return file, err
		}
		dirs = append(dirs, m.dir)
	}
	return nil, errs.New(codes.PermissionDenied, "%q is outside the folders that graphs may read on this task (%s); allow more with --files",
		path, wording.Choices(dirs))
}
