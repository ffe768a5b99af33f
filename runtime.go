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
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/status"
)

// Runtime is a place to run models: this process, or a cluster that it is a client or a member of.
type Runtime struct {
	defaults modelSettings
	ops      *op.Registry
	home     *cluster.Node
	local    cluster.Local // the tasks that it started

	isClosing     atomic.Bool
	stopFollowing func() // ends its discovery

	eager        *eager.Client
	eagerSession *actors.Session
	lastVariable atomic.Uint64

	mu      sync.Mutex
	members []actors.Member // nil until the cluster is updated
	models  []*Model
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
	if s.discovery != nil {
		return newFollowing(ctx, s)
	}
	return start(s)
}

func start(s *settings) (_ *Runtime, err error) {
	rt := &Runtime{defaults: s.model, ops: s.node.Ops, stopFollowing: func() {}}
	if s.node.System == nil {
		s.node.System = actors.NewSystem(s.node.Log)
	}
	if s.localJobs != nil {
		if s.node.Spec != nil || s.node.Job != "" || s.node.Network != nil {
			return nil, errs.Invalid("a runtime can start a local cluster or join another, but not both")
		}
		s.node.Log = s.node.Log.Hook(zerolog.HookFunc(rt.hushIfClosing))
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
	s.eager.Compile = s.model.Options
	if rt.eagerSession, err = rt.newSession(); err == nil {
		rt.eager, err = rt.eagerSession.NewEager(s.eager)
	}
	if err != nil {
		rt.home.Close()
		rt.local.Close()
		return nil, err
	}
	return rt, nil
}

// hushIfClosing keeps the tasks of a local cluster from warning that they lose each other as they close.
func (rt *Runtime) hushIfClosing(line *zerolog.Event, level zerolog.Level, _ string) {
	if level < zerolog.ErrorLevel && rt.isClosing.Load() {
		line.Discard()
	}
}

func (rt *Runtime) newSession() (*actors.Session, error) {
	session, err := rt.home.NewSession()
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if err == nil && rt.members != nil {
		session.SetMembers(rt.members...)
	}
	return session, err
}

// Passes returns the runtime's registry of passes, which the tasks that it started share.
func (rt *Runtime) Passes() *compile.Passes { return rt.defaults.Passes }

// Stats counts the actors, handles and keys that are alive on a task.
type Stats = actors.Stats

// Stats counts what is alive on the runtime's own task.
func (rt *Runtime) Stats() Stats { return rt.home.Stats() }

// UpdateCluster adds, removes or replaces tasks. Handles and variables on the others
// are unharmed. A model that is loaded keeps its placement: it finds its tasks at
// their new addresses, and doesn't spread to new ones.
func (rt *Runtime) UpdateCluster(spec cluster.Spec) error {
	members, err := spec.Members(rt.home.Name())
	if err != nil {
		return err
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.members = members
	rt.eagerSession.SetMembers(members...)
	rt.eager.ClusterChanged()
	for _, m := range rt.models {
		m.impl.UpdateMembers(members)
	}
	return nil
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

// Close fails the calls in flight with CANCELLED, and frees every model, here and
// on the cluster. It leaves no goroutine or socket, and may be called again.
func (rt *Runtime) Close() error {
	rt.isClosing.Store(true)
	rt.stopFollowing()
	rt.mu.Lock()
	models := slices.Clone(rt.models)
	rt.mu.Unlock()
	for _, m := range models {
		m.impl.Abort() // While the links are still up to tell the other tasks.
	}
	rt.eagerSession.Close()
	rt.home.Close()
	return rt.local.Close()
}

// Status says what the runtime's own task is doing.
func (rt *Runtime) Status(ctx context.Context) (*status.Task, error) { return rt.home.Status(ctx) }

// ClusterStatus says what each task that runs models is doing, or why it didn't answer.
// It waits for each until ctx ends, or its link times out.
func (rt *Runtime) ClusterStatus(ctx context.Context) status.Cluster {
	rt.mu.Lock()
	members := rt.members
	rt.mu.Unlock()
	return rt.home.ClusterStatus(ctx, members...)
}
