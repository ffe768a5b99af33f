package savedmodel

import (
	"context"
	"io/fs"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
)

// pinned is what a save needs to know of the model's folder, as that was when the model was loaded.
type pinned struct {
	companions companions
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
	m.pinned.companions = readCompanions(ctx, m.fsys)
	return ctx.Err()
}

// guard holds a checkpoint's reader or writer to the model's memory budget, and to a context until stop is called.
func (m *Model) guard(ctx context.Context) (_ checkpoint.Guard, stop func() bool) {
	aborted := new(atomic.Bool)
	return checkpoint.Guard{Pool: m.Memory, Aborted: aborted}, context.AfterFunc(ctx, func() { aborted.Store(true) })
}

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Lstat(fsys, name)
	return err == nil
}
