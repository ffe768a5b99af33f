package troupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

// origin is what a model was made from.
type origin struct {
	*source
	options compile.Options
}

// Save writes the model, with the values that its variables have now, as a
// SavedModel that TensorFlow and Troupe can load. The variables may be on any
// tasks: the files are written by this process. A plain graph gets a saver added.
//
// Dir must be new, empty or a folder of this same model, such as its own or one that it was saved to.
// It is replaced in one step, so a failure or a crash leaves its earlier files whole.
// The variables are from between two steps: those that change state wait while they are written.
func (m *Model) Save(ctx context.Context, dir string, options ...SaveOption) error {
	saved, err := m.asSavedModel()
	if err == nil {
		err = saved.Replace(ctx, dir, overwrites(options), func(path string, folder op.Files) error { return m.write(ctx, path, folder) })
	}
	return saveError(dir, err)
}

// CheckSave returns the error with which [Model.Save] would refuse a folder now. Call it before long training.
func (m *Model) CheckSave(ctx context.Context, dir string, options ...SaveOption) error {
	saved, err := m.asSavedModel()
	if err == nil {
		err = saved.CheckDestination(ctx, dir, overwrites(options))
	}
	return saveError(dir, err)
}

// SaveOption is an option of [Model.Save].
type SaveOption func(*saveSettings)

type saveSettings struct{ overwrite bool }

// WithOverwrite lets a save replace another model, if overwrite is true. Files that are no part of that model are kept.
func WithOverwrite(overwrite bool) SaveOption {
	return func(s *saveSettings) { s.overwrite = overwrite }
}

func overwrites(options []SaveOption) bool {
	var s saveSettings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	return s.overwrite
}

func saveError(dir string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("can't save the model to %q: %w", dir, errs.From(err))
}

// write fills the empty folder that is at a path.
func (m *Model) write(ctx context.Context, path string, folder op.Files) error {
	saved, err := m.asSavedModel()
	if err != nil {
		return err
	}
	defer m.runtime.home.Mount(path, files.Writable{FS: folder})()
	err = saved.Write(ctx, folder, path, func(step savedmodel.Step) error {
		return m.onInstance(ctx, func(in *instance) error { return in.runSaver(ctx, saved, step) })
	})
	if err == nil || errors.Is(err, op.ErrAborted) {
		return cmp.Or(ctx.Err(), err)
	}
	return err
}

func (m *Model) asSavedModel() (*savedmodel.Model, error) {
	if m.origin.saved != nil {
		return m.origin.saved, nil
	}
	return savedmodel.FromGraph(m.origin.def)
}

// runSaver runs the step that writes the variables. A plain graph's saver is only in the SavedModel that is made of it.
func (in *instance) runSaver(ctx context.Context, saved *savedmodel.Model, step savedmodel.Step) error {
	p, err := in.programs.acquire(ctx, Step{Feeds: step.Feeds, Targets: step.Targets}, func(ctx context.Context, step Step, p *program) error {
		if saved == in.model.origin.saved {
			return in.prepare(ctx, step, p)
		}
		g, err := graph.Import(saved.Graph, in.model.runtime.ops)
		if err != nil {
			return err
		}
		return in.prepareWith(ctx, in.newCompiler(g), step, p)
	})
	if err != nil {
		return err
	}
	defer in.programs.release(p)
	return in.changes.betweenSteps(ctx, func() error {
		_, err := p.Run(ctx, slices.Collect(maps.Values(step.Feeds)), nil) // The one feed is the checkpoint's prefix.
		return err
	})
}
