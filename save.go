package troupe

import (
	"cmp"
	"context"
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
// Dir must be new, empty or a SavedModel's folder, such as the model's own. It is
// replaced in one step, so a failure or a crash leaves its earlier files whole.
// Steps may run meanwhile, but the saved variables may then be from different steps.
func (m *Model) Save(ctx context.Context, dir string) error {
	if err := savedmodel.Replace(dir, func(path string, folder op.Files) error { return m.write(ctx, path, folder) }); err != nil {
		return fmt.Errorf("can't save the model to %q: %w", dir, errs.From(err))
	}
	return nil
}

// write fills the empty folder that is at a path.
func (m *Model) write(ctx context.Context, path string, folder op.Files) error {
	saved, withSaver, err := m.savable()
	if err != nil {
		return err
	}
	defer m.runtime.home.Mount(path, files.Writable{FS: folder})()
	err = saved.Write(folder, path, func(step savedmodel.Step) error {
		p, err := m.programs.acquire(ctx, Step{Feeds: step.Feeds, Targets: step.Targets}, withSaver.prepare)
		if err != nil {
			return err
		}
		defer m.programs.release(p)
		_, err = p.Run(ctx, slices.Collect(maps.Values(step.Feeds)), nil) // The one feed is the checkpoint's prefix.
		return err
	})
	return cmp.Or(err, ctx.Err())
}

// savable returns the model as a SavedModel, and a model that has its saver and shares m's variables.
func (m *Model) savable() (*savedmodel.Model, *Model, error) {
	if m.origin.saved != nil {
		return m.origin.saved, m, nil
	}
	saved, err := savedmodel.FromGraph(m.origin.def)
	if err != nil {
		return nil, nil, err
	}
	g, err := graph.Import(saved.Graph, m.runtime.ops)
	if err != nil {
		return nil, nil, err
	}
	return saved, &Model{runtime: m.runtime, session: m.session, compiler: compile.New(g, m.origin.options)}, nil
}
