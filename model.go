package troupe

import (
	"context"
	"crypto/rand"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/model"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Tensors are tensors by name.
type Tensors map[string]*tensor.Tensor

// Step is one run of a model. A tensor's name is "node:1", or "node" for its first output.
type Step struct {
	// Signature, if set, makes the names of Feeds and Fetches that signature's keys.
	// With no Fetches, all its outputs are then returned.
	Signature string
	Feeds     Tensors  // Troupe doesn't write to them, or use them after the step
	Fetches   []string // tensors to return
	Targets   []string // nodes to run for their effects
}

func (s Step) internal() model.Step {
	return model.Step{Signature: s.Signature, Feeds: s.Feeds, Fetches: s.Fetches, Targets: s.Targets}
}

// Model is a loaded graph and its variables. Any number of goroutines can run steps of it at once.
type Model struct {
	runtime     *Runtime
	ownsRuntime bool
	impl        *model.Model
	unmount     func()
	closed      sync.Once
}

// Signatures returns a SavedModel's signatures by name. The caller must not change them.
func (m *Model) Signatures() map[string]savedmodel.Signature { return m.impl.Signatures }

// Call runs a SavedModel's signature, and returns all its outputs by key.
func (m *Model) Call(ctx context.Context, signature string, inputs Tensors) (Tensors, error) {
	if signature == "" {
		return nil, m.impl.NoSuchSignature(signature)
	}
	return m.Run(ctx, Step{Signature: signature, Feeds: inputs})
}

// Run runs a step, and returns its fetches under the names that it gave. They are
// the caller's own, to keep or to give back with [tensor.Tensor.Recycle].
// The first step of each kind compiles the graph for it.
//
// If the step fails on any task, it stops on all, and the error is its first cause. A step that
// needs state which a task has lost fails too, unless no step had changed the model: that one is loaded again.
func (m *Model) Run(ctx context.Context, step Step) (Tensors, error) {
	return m.impl.Run(ctx, step.internal())
}

// Compile returns the partitions that a step would run on each device. Only the names of its feeds matter.
func (m *Model) Compile(ctx context.Context, step Step) (*compile.Program, error) {
	return m.impl.Compile(ctx, step.internal())
}

// Close waits for the steps in flight, refuses new ones, and frees the model's
// variables on every task. To end those steps instead, end their contexts or close
// the runtime. It may be called again.
func (m *Model) Close() error {
	m.closed.Do(func() {
		m.impl.Close()
		m.unmount()
		rt := m.runtime
		rt.mu.Lock()
		rt.models = slices.DeleteFunc(rt.models, func(other *Model) bool { return other == m })
		rt.mu.Unlock()
		if m.ownsRuntime {
			rt.Close()
		}
	})
	return nil
}

// Profile calls run, and returns the kernels and transfers of the steps that the model ran meanwhile,
// on every task. Steps are compiled afresh for it and after it, so that at other times they pay nothing.
//
// If some task gives no record before ctx ends, it returns both an error and what the others gave.
// A model takes one profile at a time: a second fails at once, without calling run.
func (m *Model) Profile(ctx context.Context, run func()) (*profile.Profile, error) {
	return m.impl.Profile(ctx, run)
}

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
