package model

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/messages/errs"
)

// MaxPrograms is how many kinds of step a model keeps compiled. Past it, the least recently used is evicted.
const MaxPrograms = 128

var (
	errModelClosed = errs.New(codes.Canceled, "the model is closed")
	// errReplaced says that nothing has run, and that the model has a newer instance or soon will.
	errReplaced = errors.New("the model's instance has been replaced")
)

// Instance is one loading of a model: its state on the cluster, and the programs that use that.
// A model has another only if it restores itself.
type Instance struct {
	Session  *actors.Session
	Compiler *compile.Compiler
	Changes  ChangeGate

	model        *Model
	programs     *cache.Cache[*program]
	initializers initializers
	isSupervised atomic.Bool
}

// program is a compiled kind of step.
type program struct {
	Binding
	*actors.Program
	key       string
	signature string
	fetches   []string // as the step gave them
	fills     []string // see [fillsOf]
}

// matches reports whether a step has the program's key.
func (p *program) matches(step Step) bool {
	return step.Signature == p.signature && slices.Equal(step.Fetches, p.fetches) && slices.Equal(step.Targets, p.request.Targets) &&
		len(step.Feeds) == len(p.feedKeys) && !slices.ContainsFunc(p.feedKeys, func(key string) bool { return step.Feeds[key] == nil })
}

func (m *Model) newInstance(session *actors.Session) *Instance {
	in := &Instance{model: m, Session: session, programs: cache.New(m.Scheduler, MaxPrograms, (*program).Close)}
	in.initializers.first = map[string]*firstFill{}
	in.Compiler, in.Changes.scheduler = in.newCompiler(m.graph), m.Scheduler
	otherCall := in.programs.Awaited()
	in.programs.Awaited = func() string { return cmp.Or(session.Dialling(), otherCall) }
	return in
}

func (in *Instance) newCompiler(g *graph.Graph) *compile.Compiler {
	options := in.model.Options
	options.Cluster = in.Session
	return compile.New(g, options)
}

// start restores a SavedModel's variables and fills its tables.
func (in *Instance) start(ctx context.Context) error {
	if in.model.Saved == nil {
		return nil
	}
	for _, step := range in.model.Saved.Startup(in.model.Dir) {
		if _, err := in.run(ctx, Step{Feeds: step.Feeds, Targets: step.Targets}); err != nil {
			return err
		}
	}
	in.programs.Clear() // Those won't run again.
	in.Changes.reset()
	return nil
}

func (in *Instance) run(ctx context.Context, step Step) (_ Tensors, err error) {
	entry := in.programs.Last()
	if entry == nil || !entry.Value.matches(step) || !in.programs.Retain(entry) {
		var short [256]byte
		entry, err = in.programs.Acquire(ctx, step.AppendKey(short[:0]), func() (*program, error) { return in.register(ctx, in.Compiler, step) })
		if err != nil {
			return nil, err
		}
	}
	defer in.programs.Release(entry)
	p := entry.Value
	if p.ChangesState {
		if err := in.Changes.Enter(ctx); err != nil {
			return nil, err
		}
		defer func() { in.Changes.Leave(p.HasBegun()) }()
	}
	var few [2][8]*tensor.Tensor // Most steps then allocate only their results.
	results := few[1][:0]
	if in.initializers.admits(p) {
		err = p.Initialize(ctx)
	} else {
		results, err = p.Run(ctx, p.AppendFeeds(few[0][:0], step.Feeds), results)
	}
	if err != nil {
		return nil, p.Explain(err)
	}
	if len(p.fills) > 0 {
		in.initializers.note(p, in.Session.Losses())
	}
	return p.Name(results), nil
}

// Prepare binds and compiles a step.
func (m *Model) Prepare(ctx context.Context, compiler *compile.Compiler, step Step) (Binding, *compile.Program, error) {
	b, err := m.Bind(step)
	if err != nil {
		return b, nil, err
	}
	compiled, err := compiler.Compile(ctx, b.request)
	if err != nil {
		return b, nil, errs.From(err)
	}
	compiled.Request.Feeds = slices.Concat(b.feedKeys, b.request.Feeds[len(b.feedKeys):]) // Errors then use the caller's names.
	b.ChangesState = changesState(compiled, m.Ops)
	return b, compiled, nil
}

func (in *Instance) register(ctx context.Context, compiler *compile.Compiler, step Step) (*program, error) {
	b, compiled, err := in.model.Prepare(ctx, compiler, step)
	if err != nil {
		return nil, err
	}
	p := &program{Binding: b, key: string(step.AppendKey(nil)), signature: step.Signature, fetches: slices.Clone(step.Fetches), fills: fillsOf(compiled, in.model.Ops)}
	p.Program, err = in.Session.Register(ctx, compiled)
	return p, err
}

// HasRun reports whether anything may have put state on the devices.
func (in *Instance) HasRun() bool {
	isUsed, _ := in.programs.State()
	return isUsed || in.isSupervised.Load()
}

// NoteRun records that a supervised run has put state on the devices.
func (in *Instance) NoteRun() { in.isSupervised.Store(true) }

// close refuses new steps with an error, waits for those in flight, and frees the state on every task.
func (in *Instance) close(refusal error) {
	in.programs.Close(refusal)
	in.Session.Close()
}
