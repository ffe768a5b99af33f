package troupe

import (
	"context"
	"crypto/rand"
	"io/fs"
	"path/filepath"

	"github.com/tensortroupe/troupe/internal/model"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Load is [Runtime.Load] on a runtime of the model's own, which closes with it.
func Load(ctx context.Context, path string, options ...Option) (*Model, error) {
	return loadAlone(ctx, options, func(rt *Runtime) (*Model, error) { return rt.Load(ctx, path) })
}

// LoadFS is [Runtime.LoadFS] on a runtime of the model's own, which closes with it.
func LoadFS(ctx context.Context, fsys fs.FS, name string, options ...Option) (*Model, error) {
	return loadAlone(ctx, options, func(rt *Runtime) (*Model, error) { return rt.LoadFS(ctx, fsys, name) })
}

func loadAlone(ctx context.Context, options []Option, load func(*Runtime) (*Model, error)) (*Model, error) {
	rt, err := New(ctx, options...)
	if err != nil {
		return nil, err
	}
	m, err := load(rt)
	if err != nil {
		rt.Close()
		return nil, err
	}
	m.ownsRuntime = true
	return m, nil
}

// Load loads a SavedModel's folder, with its variables and assets, or a file that
// holds a GraphDef in binary or text form. Of a folder of numbered versions, it loads
// the highest. Each model has variables of its own.
func (rt *Runtime) Load(ctx context.Context, path string, options ...ModelOption) (*Model, error) {
	s := rt.settingsFor(options)
	source, err := model.ReadPath(path, s.tags, rt.eagerSession.Memory())
	if err != nil {
		return nil, err
	}
	return rt.load(ctx, source, s)
}

// LoadFS is [Runtime.Load] from a file system, such as one made by go:embed.
// Tasks in other processes can't read such a model's assets.
func (rt *Runtime) LoadFS(ctx context.Context, fsys fs.FS, name string, options ...ModelOption) (*Model, error) {
	s := rt.settingsFor(options)
	mountPoint, err := filepath.Abs("/troupe-fs-" + rand.Text())
	if err != nil {
		return nil, err
	}
	source, err := model.Read(fsys, name, mountPoint, s.tags, rt.eagerSession.Memory())
	if err != nil {
		return nil, model.ReadError(name, err)
	}
	return rt.load(ctx, source, s)
}

// LoadGraph loads a graph, which must not change afterwards.
func (rt *Runtime) LoadGraph(ctx context.Context, def *tfpb.GraphDef, options ...ModelOption) (*Model, error) {
	return rt.load(ctx, &model.Source{Def: def}, rt.settingsFor(options))
}

func (rt *Runtime) settingsFor(options []ModelOption) modelSettings {
	s := rt.defaults
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	return s
}

func (rt *Runtime) load(ctx context.Context, source *model.Source, s modelSettings) (*Model, error) {
	impl, err := model.New(ctx, model.Config{Source: source, Options: s.Options, Ops: rt.ops, Host: rt.home}, rt.newSession)
	if err != nil {
		return nil, err
	}
	m := &Model{runtime: rt, impl: impl, unmount: func() {}}
	rt.mu.Lock()
	rt.models = append(rt.models, m)
	rt.mu.Unlock()
	if source.Saved != nil {
		m.unmount = rt.mount(source.Dir, source.Files)
	}
	if err := impl.Start(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}
