package tfgrpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// maxPrograms is how many kinds of step a session keeps compiled, beside those of its callables.
const maxPrograms = 128

// session is a graph that only grows, and the programs that have been compiled from it.
type session struct {
	*actors.Session
	server   *server
	config   *tfpb.ConfigProto
	programs *cache.Cache[*actors.Program]

	mu           sync.Mutex
	def          *tfpb.GraphDef
	version      int64
	compiler     *compile.Compiler
	callables    map[int64]*callable
	lastCallable int64
}

// callable is a kind of step.
type callable struct {
	compile.Request
	options *tfpb.RunOptions
	release func() // of the program that MakeCallable compiled
}

func (s *session) leased() *actors.Session { return s.Session }

func (s *session) extend(_ context.Context, r *tfpb.ExtendSessionRequest) (*tfpb.ExtendSessionResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version := r.GetCurrentGraphVersion(); version != s.version {
		return nil, errs.New(codes.Aborted, "the session's graph is at version %d, but the extension is for version %d", s.version, version)
	}
	if err := s.addNodes(r.GetGraphDef()); err != nil {
		return nil, err
	}
	s.version++
	return &tfpb.ExtendSessionResponse{NewGraphVersion: s.version}, nil
}

// addNodes leaves the programs as they are, since no node of theirs can change.
func (s *session) addNodes(more *tfpb.GraphDef) error {
	def := &tfpb.GraphDef{
		Node:     slices.Concat(s.def.GetNode(), more.GetNode()),
		Library:  &tfpb.FunctionDefLibrary{Function: slices.Clone(s.def.GetLibrary().GetFunction())},
		Versions: cmp.Or(more.GetVersions(), s.def.GetVersions()),
	}
	known := map[string]bool{}
	for _, function := range def.Library.Function {
		known[function.GetSignature().GetName()] = true
	}
	for _, function := range more.GetLibrary().GetFunction() { // Each extension repeats the library.
		if !known[function.GetSignature().GetName()] {
			def.Library.Function = append(def.Library.Function, function)
		}
	}
	g, err := graph.Import(def, s.server.Ops)
	if err != nil {
		return err
	}
	config := compile.Config{Soft: s.config.GetAllowSoftPlacement(), FilesInPlace: true}
	s.def, s.compiler = def, compile.New(g, compile.Options{Config: config, Cluster: s.Session})
	return nil
}

func (s *session) program(ctx context.Context, request compile.Request) (_ *actors.Program, release func(), _ error) {
	return s.programs.Get(ctx, fmt.Sprintf("%q", request), func() (*actors.Program, error) {
		s.mu.Lock()
		compiler := s.compiler
		s.mu.Unlock()
		compiled, err := compiler.Compile(ctx, request)
		if err != nil {
			return nil, err
		}
		return s.Register(ctx, compiled)
	})
}

func (s *session) run(ctx context.Context, step *callable, feeds []*tfpb.TensorProto) ([]*tfpb.TensorProto, error) {
	if limit := cmp.Or(step.options.GetTimeoutInMs(), s.config.GetOperationTimeoutInMs()); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration(limit, time.Millisecond))
		defer cancel()
	}
	program, done, err := s.program(ctx, step.Request)
	if err != nil {
		return nil, err
	}
	defer done()
	values := make([]*tensor.Tensor, len(feeds))
	for i, feed := range feeds {
		if values[i], err = s.server.Task.Import(feed); err != nil {
			return nil, err
		}
	}
	results, err := program.Run(ctx, values, nil)
	fetched := make([]*tfpb.TensorProto, len(results))
	for i, result := range results {
		if err := result.CheckProto(); err != nil {
			return nil, err
		}
		fetched[i] = result.Proto()
	}
	return fetched, err
}

// duration doesn't overflow: anything longer than a century is a century.
func duration(count int64, unit time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(count, int64(century/unit))) * unit
}

func (s *session) makeCallable(ctx context.Context, r *tfpb.MakeCallableRequest) (*tfpb.MakeCallableResponse, error) {
	o := r.GetOptions()
	if len(o.GetTensorConnection()) > 0 {
		return nil, errs.New(codes.Unimplemented, "this is a Troupe node, which doesn't serve callables that have tensor connections")
	}
	step := &callable{Request: compile.Request{Feeds: o.GetFeed(), Fetches: o.GetFetch(), Targets: o.GetTarget()}, options: o.GetRunOptions()}
	var err error
	if _, step.release, err = s.program(ctx, step.Request); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastCallable++
	s.callables[s.lastCallable] = step
	return &tfpb.MakeCallableResponse{Handle: s.lastCallable}, nil
}

func (s *session) runCallable(ctx context.Context, r *tfpb.RunCallableRequest) (*tfpb.RunCallableResponse, error) {
	s.mu.Lock()
	step := s.callables[r.GetHandle()]
	s.mu.Unlock()
	if step == nil {
		return nil, errs.Invalid("the session has no callable %d: the callable was never made, or has been released", r.GetHandle())
	}
	fetched, err := s.run(ctx, step, r.GetFeed())
	return &tfpb.RunCallableResponse{Fetch: fetched}, err
}

func (s *session) releaseCallable(_ context.Context, r *tfpb.ReleaseCallableRequest) (*tfpb.Nothing, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if step := s.callables[r.GetHandle()]; step != nil {
		step.release()
		delete(s.callables, r.GetHandle())
	}
	return new(tfpb.Nothing), nil
}
