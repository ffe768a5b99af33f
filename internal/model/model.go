// Package model implements a loaded model: it reads the files, compiles and runs
// steps, saves between them, and loads the model again when a task loses its state.
package model

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Config is what a model is made from, and where it runs.
type Config struct {
	*Source
	Options compile.Options
	Ops     *op.Registry
	Host    *cluster.Node
}

// Model is a graph, and its current instance.
type Model struct {
	Config
	Signatures map[string]savedmodel.Signature
	Scheduler  sched.Scheduler // for every wait, so that the model can be simulated

	graph     *graph.Graph
	current   atomic.Pointer[Instance]
	restorer  restorer
	membersMu sync.Mutex // orders updates of the cluster with the replacing of an instance
}

// New returns a model that has yet to be started. Its first instance is on a session from newSession.
func New(ctx context.Context, config Config, newSession func() (*actors.Session, error)) (_ *Model, err error) {
	m := &Model{Config: config}
	if m.graph, err = graph.Import(m.Def, m.Ops); err != nil {
		return nil, err
	}
	if m.Saved != nil {
		if err := m.Saved.Pin(ctx); err != nil {
			return nil, errs.From(cmp.Or(ctx.Err(), err))
		}
		m.Signatures, m.Options.Soft = m.Saved.Signatures, true
	}
	session, err := newSession()
	if err != nil {
		return nil, err
	}
	m.Scheduler = sched.Of(session)
	m.current.Store(m.newInstance(session))
	return m, nil
}

// Start restores a SavedModel's variables and fills its tables. If ops are missing, the
// error also names those that the signatures lack, so that the user learns of all at once.
func (m *Model) Start(ctx context.Context) error {
	err := m.current.Load().start(ctx)
	if errs.Code(err) == codes.Unimplemented {
		if flats, flattenErr := Flatten(ctx, m.graph, m.Source); flattenErr == nil {
			return cmp.Or(compile.CheckOps(NeededNodes(flats)), err)
		}
	}
	return err
}

// Run runs a step, and again on the next instance if this one is replaced.
func (m *Model) Run(ctx context.Context, step Step) (Tensors, error) {
	for { // As OnInstance does, but a small step would notice the calls.
		in, err := m.instance(ctx)
		if err != nil {
			return nil, err
		}
		if fetched, err := in.run(ctx, step); err == nil || !m.shouldRetry(in, err) {
			return fetched, err
		}
	}
}

// Compile returns the partitions that a step would run.
func (m *Model) Compile(ctx context.Context, step Step) (*compile.Program, error) {
	b, err := m.Bind(step)
	if err != nil {
		return nil, err
	}
	return m.current.Load().Compiler.Compile(ctx, b.request)
}

// InputSpec returns what a feed must be. Its type is invalid if that can't be told.
func (m *Model) InputSpec(signature, name string) (tensor.Spec, error) {
	if signature != "" {
		_, err := m.Bind(Step{Signature: signature, Feeds: Tensors{name: nil}})
		return m.Signatures[signature].Inputs[name].Spec, err
	}
	spec, err := m.current.Load().Compiler.FeedSpec(name)
	if errs.Code(err) == codes.NotFound {
		for _, other := range slices.Sorted(maps.Keys(m.Signatures)) {
			if _, isInput := m.Signatures[other].Inputs[name]; isInput {
				return spec, errs.New(codes.NotFound, "%q is not a node, but an input of signature %q: give that as the step's signature", name, other)
			}
		}
	}
	return spec, err
}

// Profile records the steps that run during a call of run.
func (m *Model) Profile(ctx context.Context, run func()) (*profile.Profile, error) {
	in, err := m.instance(ctx)
	if err != nil {
		return nil, err
	}
	profiled := false
	defer func() {
		if profiled {
			in.programs.Clear()
		}
	}()
	return in.Session.Profile(ctx, func() {
		profiled = true
		in.programs.Clear()
		run()
	})
}

// UpdateMembers gives the model's tasks their new addresses. It adds no task.
func (m *Model) UpdateMembers(members []actors.Member) {
	m.membersMu.Lock()
	defer m.membersMu.Unlock()
	var kept []actors.Member
	in := m.current.Load()
	for _, task := range in.Session.Tasks() {
		kept = append(kept, actors.Member{Task: task})
		if i := slices.IndexFunc(members, func(member actors.Member) bool { return member.Task == task }); i >= 0 {
			kept[len(kept)-1] = members[i]
		}
	}
	in.Session.SetMembers(kept...)
	in.programs.Clear()
}

// Abort fails the steps in flight, and frees the model's state.
func (m *Model) Abort() {
	m.current.Load().Session.Close() // This ends the steps that a restore may be waiting for.
	m.restorer.close(m.Scheduler)
	m.current.Load().Session.Close() // The restore may have replaced the instance.
}

// Close waits for the steps in flight, refuses new ones, and frees the model's state.
func (m *Model) Close() {
	m.restorer.close(m.Scheduler)
	m.current.Load().close(errModelClosed)
}
