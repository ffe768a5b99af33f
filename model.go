package troupe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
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

// Model is a loaded graph and its variables. Any number of goroutines can run steps of it at once.
type Model struct {
	runtime     *Runtime
	ownsRuntime bool
	graph       *graph.Graph
	origin      origin
	signatures  map[string]savedmodel.Signature
	current     atomic.Pointer[instance]
	restorer    restorer
	unmount     func()
	closed      sync.Once
}

// Signatures returns a SavedModel's signatures by name. The caller must not change them.
func (m *Model) Signatures() map[string]savedmodel.Signature { return m.signatures }

// Call runs a SavedModel's signature, and returns all its outputs by key.
func (m *Model) Call(ctx context.Context, signature string, inputs Tensors) (Tensors, error) {
	if signature == "" {
		return nil, m.noSuchSignature(signature)
	}
	return m.Run(ctx, Step{Signature: signature, Feeds: inputs})
}

// Run runs a step, and returns its fetches under the names that it gave. They are
// the caller's own. The first step of each kind compiles the graph for it.
//
// If the step fails on any task, it stops on all, and the error is its first cause. A step that
// needs state which a task has lost fails too, unless no step had changed the model: that one is loaded again.
func (m *Model) Run(ctx context.Context, step Step) (Tensors, error) {
	for { // As onInstance does, but a small step would notice the calls.
		in, err := m.instance(ctx)
		if err != nil {
			return nil, err
		}
		if fetched, err := in.run(ctx, step); err == nil || !m.shouldRetry(in, err) {
			return fetched, err
		}
	}
}

// Compile returns the partitions that a step would run on each device. Only the names of its feeds matter.
func (m *Model) Compile(ctx context.Context, step Step) (*compile.Program, error) {
	b, err := m.bind(step)
	if err != nil {
		return nil, err
	}
	return m.current.Load().compiler.Compile(ctx, b.request)
}

// binding relates a step's names to the graph's.
type binding struct {
	request   compile.Request
	feedKeys  []string
	defaults  []*tensor.Tensor // for the request's other feeds
	fetchKeys []string
	explain   func(error) error // puts an error in the step's own terms
}

func (m *Model) bind(step Step) (binding, error) {
	b := binding{feedKeys: slices.Sorted(maps.Keys(step.Feeds)), fetchKeys: slices.Clone(step.Fetches)}
	b.request.Targets, b.explain = slices.Clone(step.Targets), func(err error) error { return err }
	if step.Signature == "" {
		b.request.Feeds, b.request.Fetches = b.feedKeys, b.fetchKeys
		return b, nil
	}
	signature, ok := m.signatures[step.Signature]
	if !ok {
		return b, m.noSuchSignature(step.Signature)
	}
	if len(b.fetchKeys) == 0 {
		b.fetchKeys = slices.Sorted(maps.Keys(signature.Outputs))
	}
	var err error
	if b.request.Feeds, err = endpoints(step.Signature, "input", signature.Inputs, b.feedKeys); err != nil {
		return b, err
	}
	if b.request.Fetches, err = endpoints(step.Signature, "output", signature.Outputs, b.fetchKeys); err != nil {
		return b, err
	}
	for _, key := range slices.Sorted(maps.Keys(signature.Defaults)) {
		if input, ok := signature.Inputs[key]; ok && !slices.Contains(b.feedKeys, key) {
			b.request.Feeds, b.defaults = append(b.request.Feeds, input.Name), append(b.defaults, signature.Defaults[key])
		}
	}
	b.explain = func(err error) error {
		for _, key := range slices.Sorted(maps.Keys(signature.Inputs)) {
			input := signature.Inputs[key]
			if cause := errs.From(err); cause.Op == "Placeholder" && cause.Node+":0" == input.Name {
				return errs.Invalid("signature %q needs its input %q, of %v; its inputs are %s", step.Signature, key, input.Spec, wording.Keys(signature.Inputs))
			}
		}
		return err
	}
	return b, nil
}

func endpoints(signature, kind string, all map[string]savedmodel.Endpoint, keys []string) ([]string, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		endpoint, ok := all[key]
		if !ok {
			return nil, errs.Invalid("signature %q has no %s %q; its %ss are %s", signature, kind, key, kind, wording.Keys(all))
		}
		names[i] = endpoint.Name
	}
	return names, nil
}

func (m *Model) noSuchSignature(name string) error {
	return errs.New(codes.NotFound, "the model has no signature %q; it has %s", name, wording.Keys(m.signatures))
}

// Close waits for the steps in flight, refuses new ones, and frees the model's
// variables on every task. To end those steps instead, end their contexts or close
// the runtime. It may be called again.
func (m *Model) Close() error {
	m.closed.Do(func() {
		m.restorer.close(m.runtime.scheduler)
		m.current.Load().close(errModelClosed)
		m.unmount()
		m.runtime.forget(m)
		if m.ownsRuntime {
			m.runtime.Close()
		}
	})
	return nil
}
