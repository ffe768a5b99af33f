package troupe

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

var (
	errModelClosed = errs.New(codes.Canceled, "the model is closed")
	// errReplaced says that nothing has run, and that the model has a newer instance or soon will.
	errReplaced = errors.New("the model's instance has been replaced")
)

// instance is one loading of a model: its state on the cluster, and the programs that use that.
// A model has another only if it restores itself.
type instance struct {
	model    *Model
	session  *actors.Session
	compiler *compile.Compiler
	programs programCache
	changes  changeGate

	initializers initializers
}

func (m *Model) newInstance(session *actors.Session) *instance {
	in := &instance{model: m, session: session}
	in.compiler, in.changes.scheduler = in.newCompiler(m.graph), m.runtime.scheduler
	in.programs.init(m.runtime.scheduler, func() string { return cmp.Or(session.Dialling(), "another call to compile the step") })
	return in
}

func (in *instance) newCompiler(g *graph.Graph) *compile.Compiler {
	options := in.model.origin.options
	options.Cluster = in.session
	return compile.New(g, options)
}

// start restores a SavedModel's variables and fills its tables.
func (in *instance) start(ctx context.Context) error {
	source := in.model.origin.source
	if source.saved == nil {
		return nil
	}
	for _, step := range source.saved.Startup(source.dir) {
		if _, err := in.run(ctx, Step{Feeds: step.Feeds, Targets: step.Targets}); err != nil {
			return err
		}
	}
	in.programs.evict(0) // Those won't run again.
	in.changes.reset()
	return nil
}

func (in *instance) run(ctx context.Context, step Step) (Tensors, error) {
	var few [2][8]*tensor.Tensor // Most steps then allocate only their results.
	p, err := in.programs.acquire(ctx, step, in.prepare)
	if err != nil {
		return nil, err
	}
	defer in.programs.release(p)
	if p.changesState {
		if err := in.changes.enter(ctx); err != nil {
			return nil, err
		}
		defer func() { in.changes.leave(p.HasBegun()) }()
	}
	feeds := few[0][:0]
	for _, key := range p.feedKeys {
		feeds = append(feeds, step.Feeds[key])
	}
	results := few[1][:0]
	if in.initializers.admits(p) {
		err = p.Initialize(ctx)
	} else {
		results, err = p.Run(ctx, append(feeds, p.defaults...), results)
	}
	if err != nil {
		return nil, p.explain(err)
	}
	if len(p.fills) > 0 {
		in.initializers.note(p, in.session.Losses())
	}
	fetched := make(Tensors, len(results))
	for i, key := range p.fetchKeys {
		fetched[key] = results[i]
	}
	return fetched, nil
}

func (in *instance) prepare(ctx context.Context, step Step, p *program) error {
	return in.prepareWith(ctx, in.compiler, step, p)
}

func (in *instance) prepareWith(ctx context.Context, compiler *compile.Compiler, step Step, p *program) (err error) {
	if p.binding, err = in.model.bind(step); err != nil {
		return err
	}
	compiled, err := compiler.Compile(ctx, p.request)
	if err != nil {
		return errs.From(err)
	}
	compiled.Request.Feeds = slices.Concat(p.feedKeys, p.request.Feeds[len(p.feedKeys):]) // Errors then use the caller's names.
	p.changesState, p.fills = changesState(compiled, in.model.runtime.ops), fillsOf(compiled, in.model.runtime.ops)
	p.Program, err = in.session.Register(ctx, compiled)
	return err
}

// close refuses new steps with an error, waits for those in flight, and frees the state on every task.
func (in *instance) close(refusal error) {
	in.programs.close(refusal)
	in.session.Close()
}
