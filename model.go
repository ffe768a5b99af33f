package troupe

import (
	"context"
	"sync"

	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/model"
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
// the caller's own. The first step of each kind compiles the graph for it.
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
		m.runtime.forget(m)
		if m.ownsRuntime {
			m.runtime.Close()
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
