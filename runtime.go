// Package troupe runs TensorFlow graphs and SavedModels in pure Go, on one device
// or across machines.
//
//	model, err := troupe.Load(ctx, "testdata/digits")
//	defer model.Close()
//	out, err := model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.Of(pixels, 1, 64)})
//	scores, err := tensor.Data[float32](out["scores"])
//
// Every call that can block takes a context, and all are safe for concurrent use.
// Errors carry TensorFlow's codes: see package [errs].
package troupe

import (
	"context"
	"io/fs"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Runtime is a place to run models: this process, or a cluster that it is a client or a member of.
type Runtime struct {
	defaults modelSettings
	ops      *op.Registry
	home     *cluster.Node
	local    cluster.Local // the tasks that it started

	mu     sync.Mutex
	models []*Model
}

// New returns a runtime. Without options it has one CPU device, in this process.
// A [ModelOption] given here is the default for its models.
func New(ctx context.Context, options ...Option) (*Runtime, error) {
	if err := ctx.Err(); err != nil {
		return nil, errs.From(err)
	}
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	rt := &Runtime{defaults: s.model, ops: s.node.Ops}
	s.node.System = actors.NewSystem(s.node.Log)
	if s.localJobs != nil {
		if s.node.Spec != nil || s.node.Job != "" {
			return nil, errs.Invalid("a runtime can start a local cluster or join another, but not both")
		}
		local, err := cluster.StartLocal(s.localJobs, s.node)
		if err != nil {
			return nil, err
		}
		rt.local, s.node.Spec = *local, local.Spec
	}
	if rt.home, err = cluster.Start(s.node); err != nil {
		rt.local.Close()
		return nil, err
	}
	return rt, nil
}

func settingsOf(options []Option) (*settings, error) {
	s := &settings{node: cluster.Config{Ops: graph.NewRegistry()}}
	for _, option := range options {
		if option != nil {
			option.apply(s)
		}
	}
	return s, s.register()
}

// mount lets the tasks in this process read a model's folder.
func (rt *Runtime) mount(dir string, fsys fs.FS) (unmount func()) {
	unmounts := []func(){rt.home.Mount(dir, fsys)}
	for _, node := range rt.local.Nodes {
		unmounts = append(unmounts, node.Mount(dir, fsys))
	}
	return func() {
		for _, unmount := range unmounts {
			unmount()
		}
	}
}

func (rt *Runtime) remember(m *Model) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.models = append(rt.models, m)
}

func (rt *Runtime) forget(m *Model) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.models = slices.DeleteFunc(rt.models, func(other *Model) bool { return other == m })
}

// Close fails the calls in flight with CANCELLED, and frees every model, here and
// on the cluster. It leaves no goroutine or socket, and may be called again.
func (rt *Runtime) Close() error {
	rt.mu.Lock()
	models := slices.Clone(rt.models)
	rt.mu.Unlock()
	for _, m := range models {
		m.session.Close() // While the links are still up to say so.
	}
	rt.home.Close()
	return rt.local.Close()
}
