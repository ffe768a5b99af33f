package savedmodel

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/messages/errs"
)

// pinned is what a save needs to know of the model's folder, as that was when the model was loaded.
type pinned struct {
	companions []companion
	readErr    error              // why one couldn't be read, which matters only to a save
	index      digest             // of the checkpoint's index
	shared     *checkpoint.Reader // that index, if other graphs use the checkpoint too
}

// Pin notes the model's assets and other files as they are now. [Model.Write] later writes those, or
// refuses, whatever has become of the folder. A loader calls Pin once, before it shares the model.
func (m *Model) Pin(ctx context.Context) (err error) {
	if m.hasCheckpoint {
		if m.pinned.index, err = digestOf(ctx, m.fsys, indexFile); err != nil {
			return err
		}
	}
	if m.hasCheckpoint && m.hasOtherGraphs {
		guard, stop := m.guard(ctx)
		defer stop()
		if m.pinned.shared, err = checkpoint.Open(m.fsys, checkpointPrefix, guard); err != nil {
			return err
		}
	}
	m.pinned.companions, m.pinned.readErr = readCompanions(ctx, m.fsys)
	return ctx.Err()
}

// CheckUnchanged returns an error unless the files that [Model.Startup] reads are as they were pinned.
// The checkpoint's index stands for its data, whose checksums it holds.
func (m *Model) CheckUnchanged(ctx context.Context) error {
	read := slices.DeleteFunc(slices.Clone(m.pinned.companions), func(c companion) bool { return !strings.HasPrefix(c.name, assetsFolder+"/") })
	if m.hasCheckpoint {
		read = append(read, companion{name: indexFile, digest: m.pinned.index})
	}
	for _, file := range read {
		switch now, err := digestOf(ctx, m.fsys, file.name); {
		case errors.Is(err, fs.ErrNotExist) || err == nil && now != file.digest:
			return errs.New(codes.FailedPrecondition, "file %q has changed or gone since the model was loaded, so load the model again", file.name)
		case err != nil:
			return err
		}
	}
	return nil
}

// guard holds a checkpoint's reader or writer to the model's memory budget, and to a context until stop is called.
func (m *Model) guard(ctx context.Context) (_ checkpoint.Guard, stop func() bool) {
	aborted := new(atomic.Bool)
	return checkpoint.Guard{Pool: m.memory, Aborted: aborted}, context.AfterFunc(ctx, func() { aborted.Store(true) })
}

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Lstat(fsys, name)
	return err == nil
}
