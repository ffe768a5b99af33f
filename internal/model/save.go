package model

import (
	"cmp"
	"context"
	"errors"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/internal/files"
)

// Write fills the empty folder that is at a path.
func (m *Model) Write(ctx context.Context, path string, folder op.Files) error {
	saved, err := m.AsSavedModel()
	if err != nil {
		return err
	}
	defer m.Host.Mount(path, files.Writable{FS: folder})()
	err = saved.Write(ctx, folder, path, func(step savedmodel.Step) error {
		return m.OnInstance(ctx, func(in *Instance) error { return in.runSaver(ctx, saved, step) })
	})
	if err == nil || errors.Is(err, op.ErrAborted) {
		return cmp.Or(ctx.Err(), err)
	}
	return err
}

// AsSavedModel returns the SavedModel that was loaded, or makes one of a plain graph.
func (m *Model) AsSavedModel() (*savedmodel.Model, error) {
	if m.Saved != nil {
		return m.Saved, nil
	}
	return savedmodel.FromGraph(m.Def)
}

// runSaver runs the step that writes the variables. A plain graph's saver is only in the SavedModel that is made of it.
func (in *Instance) runSaver(ctx context.Context, saved *savedmodel.Model, saver savedmodel.Step) error {
	step := Step{Feeds: saver.Feeds, Targets: saver.Targets}
	p, release, err := in.programs.Get(ctx, string(step.AppendKey(nil)), func() (*program, error) {
		if saved == in.model.Saved {
			return in.register(ctx, in.Compiler, step)
		}
		g, err := graph.Import(saved.Graph, in.model.Ops)
		if err != nil {
			return nil, err
		}
		return in.register(ctx, in.newCompiler(g), step)
	})
	if err != nil {
		return err
	}
	defer release()
	return in.Changes.betweenSteps(ctx, func() error {
		_, err := p.Run(ctx, p.AppendFeeds(nil, step.Feeds), nil)
		return err
	})
}
