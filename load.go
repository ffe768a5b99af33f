package troupe

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/protofile"
	"github.com/tensortroupe/troupe/messages/errs"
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
	source, err := readPath(path, s.tags, rt.eagerSession.Memory())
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
	source, err := read(fsys, name, mountPoint, s.tags, rt.eagerSession.Memory())
	if err != nil {
		return nil, loadError(name, err)
	}
	return rt.load(ctx, source, s)
}

// LoadGraph loads a graph, which must not change afterwards.
func (rt *Runtime) LoadGraph(ctx context.Context, def *tfpb.GraphDef, options ...ModelOption) (*Model, error) {
	return rt.load(ctx, &source{def: def}, rt.settingsFor(options))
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

// source is a model that has been read.
type source struct {
	def *tfpb.GraphDef

	// For a SavedModel.
	saved *savedmodel.Model
	files fs.FS
	dir   string // by which its graph finds those files
}

func readPath(name string, tags []string, memory *tensor.Pool) (*source, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	dir, base := filepath.Dir(absolute), filepath.Base(absolute)
	if dir == absolute {
		base = "."
	}
	s, err := read(os.DirFS(dir), base, dir, tags, memory)
	if err != nil {
		return nil, loadError(name, err)
	}
	return s, nil
}

func loadError(name string, err error) error { return fmt.Errorf("model %q: %w", name, errs.From(err)) }

// read reads the model at name in fsys, whose root graphs know as root.
func read(fsys fs.FS, name, root string, tags []string, memory *tensor.Pool) (*source, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	switch {
	case info.IsDir():
		name = newestVersion(fsys, name)
	case slices.Contains(savedModelFiles, path.Base(name)):
		name = path.Dir(name)
	default:
		return readGraphDef(fsys, name, memory)
	}
	s := &source{dir: filepath.Join(root, filepath.FromSlash(name))}
	if s.files, err = fs.Sub(fsys, name); err != nil {
		return nil, err
	}
	if s.saved, err = savedmodel.ReadWithin(memory, s.files, tags...); err != nil {
		return nil, err
	}
	s.def = s.saved.Graph
	return s, nil
}

func readGraphDef(fsys fs.FS, name string, memory *tensor.Pool) (*source, error) {
	if err := refuseOtherFormats(fsys, name); err != nil {
		return nil, err
	}
	data, err := protofile.Read(fsys, name, memory.Take)
	if err != nil {
		return nil, err
	}
	def, err := graph.Parse(data)
	return &source{def: def}, err
}

func (rt *Runtime) load(ctx context.Context, s *source, settings modelSettings) (*Model, error) {
	g, err := graph.Import(s.def, rt.ops)
	if err != nil {
		return nil, err
	}
	if s.saved != nil {
		if err := s.saved.Pin(ctx); err != nil {
			return nil, errs.From(cmp.Or(ctx.Err(), err))
		}
	}
	session, err := rt.newSession()
	if err != nil {
		return nil, err
	}
	settings.Soft = settings.Soft || s.saved != nil
	m := &Model{runtime: rt, graph: g, origin: origin{s, settings.Options}, unmount: func() {}}
	m.current.Store(m.newInstance(session))
	rt.remember(m)
	if s.saved != nil {
		m.signatures, m.unmount = s.saved.Signatures, rt.mount(s.dir, s.files)
	}
	if err := m.current.Load().start(ctx); err != nil {
		m.Close()
		return nil, withAllMissingOps(ctx, g, s, err)
	}
	return m, nil
}
