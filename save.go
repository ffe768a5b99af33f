package troupe

import (
	"context"
	"fmt"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Save writes the model, with the values that its variables have now, as a
// SavedModel that TensorFlow and Troupe can load. The variables may be on any
// tasks: the files are written by this process. A plain graph gets a saver added.
//
// Dir must be new, empty or a folder of this same model, such as its own or one that it was saved to.
// It is replaced in one step, so a failure or a crash leaves its earlier files whole.
// The variables are from between two steps: those that change state wait while they are written.
func (m *Model) Save(ctx context.Context, dir string, options ...SaveOption) error {
	saved, err := m.impl.AsSavedModel()
	if err == nil {
		err = saved.Replace(ctx, dir, overwrites(options), func(path string, folder op.Files) error { return m.impl.Write(ctx, path, folder) })
	}
	return saveError(dir, err)
}

// CheckSave returns the error with which [Model.Save] would refuse a folder now. Call it before long training.
func (m *Model) CheckSave(ctx context.Context, dir string, options ...SaveOption) error {
	saved, err := m.impl.AsSavedModel()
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
