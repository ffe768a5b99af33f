package tfgrpc

import (
	"context"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// functions are a context's, and what has been compiled of them. The client registers every
// function on every task, even those that it runs itself, so none is checked until it is called.
type functions struct {
	mu     sync.Mutex
	defs   map[string]*tfpb.FunctionDef
	counts map[string]int
	plans  *cache.Cache[*plan]
}

// maxPlans is how many a context keeps. A parameter server has one for each function and worker.
const maxPlans = 4096

// plan is how one kind of call runs.
type plan struct {
	function   string
	view       *view // that it was split for; nil for a component that came split
	results    int
	components []component
}

// component is one device's part of a plan.
type component struct {
	compile.Part
	local *actors.Component // if it runs on this task
	name  string            // otherwise, what its task knows it as
}

func (f *functions) register(r *tfpb.RegisterFunctionOp) error {
	name := r.GetFunctionDef().GetSignature().GetName()
	if name == "" {
		return errs.Invalid("a function has no name")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, def := range append(r.GetLibrary().GetFunction(), r.GetFunctionDef()) {
		for _, n := range def.GetNodeDef() {
			n.Op = canonicalOp(n.GetOp())
		}
		if name := def.GetSignature().GetName(); name != "" {
			f.defs[name] = def
			f.counts[name]++
		}
	}
	return nil
}

func (f *functions) remove(name string) {
	f.mu.Lock()
	isLast := f.counts[name] <= 1
	if isLast {
		delete(f.counts, name)
		delete(f.defs, name)
	} else {
		f.counts[name]--
	}
	f.mu.Unlock()
	if isLast {
		f.plans.Evict(func(p *plan) bool { return p.function == name })
	}
}

func (f *functions) has(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.defs[name] != nil
}

func (f *functions) library(ops *op.Registry) (*graph.Library, error) {
	f.mu.Lock()
	defs := slices.Collect(maps.Values(f.defs))
	f.mu.Unlock()
	return graph.NewLibrary(ops, slices.DeleteFunc(defs, func(def *tfpb.FunctionDef) bool { return ops.Find(def.GetSignature().GetName()) != nil })...)
}

// closePlan frees a plan's components, and doesn't wait. TensorFlow's tasks keep theirs, as they keep their own components.
func (c *eagerContext) closePlan(p *plan) {
	for _, component := range p.components {
		if component.local != nil {
			component.local.Close()
		} else if p.view.isTroupe[component.Device.Task()] {
			c.enqueueAsync(component.Device, &tfpb.QueueItem{Item: &tfpb.QueueItem_RemoveFunction{RemoveFunction: &tfpb.RemoveFunctionOp{FunctionName: component.name}}})
		}
	}
}

// planKey tells apart the calls that need plans of their own, as far as the operation itself says.
func planKey(o *tfpb.Operation) (string, error) {
	key, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NodeDef{Op: o.GetName(), Device: o.GetDevice(), Attr: o.GetAttrs()})
	return string(key), err
}

// runComponent runs this task's part of a function that another has split. If that fails, so does its step here.
func (c *eagerContext) runComponent(ctx context.Context, o *tfpb.Operation, numbers []int32) (shapes []*tfpb.TensorShapeProto, err error) {
	err = c.visitor.Exchange(o.GetFuncStepId()).Supervise(ctx, func(ctx context.Context) error {
		p, done, err := c.componentPlan(ctx, o)
		if err == nil {
			defer done()
			shapes, err = c.runLocal(ctx, p.components[0].local, o, numbers)
		}
		return err
	})
	return shapes, err
}

func (c *eagerContext) componentPlan(ctx context.Context, o *tfpb.Operation) (_ *plan, done func(), _ error) {
	key, err := planKey(o)
	if err != nil {
		return nil, nil, err
	}
	return c.functions.plans.Get(ctx, "component "+key, func() (*plan, error) {
		on, err := c.device(o.GetDevice())
		if err != nil {
			return nil, err
		}
		library, err := c.functions.library(c.server.Ops)
		if err != nil {
			return nil, err
		}
		part, err := compile.Component(ctx, library, &tfpb.NameAttrList{Name: o.GetName(), Attr: o.GetAttrs()}, on)
		if err != nil {
			return nil, err
		}
		local, err := c.visitor.RegisterComponent(ctx, o.GetName(), part)
		return &plan{function: o.GetName(), components: []component{{local: local}}}, err
	})
}

func (c *eagerContext) runLocal(ctx context.Context, local *actors.Component, o *tfpb.Operation, numbers []int32) ([]*tfpb.TensorShapeProto, error) {
	args, err := c.inputs(o)
	if err != nil {
		return nil, err
	}
	defer release(args)
	step := o.GetFuncStepId()
	pull := func(ctx context.Context, t actors.Transfer) (*tensor.Tensor, error) { return c.pull(ctx, step, t) }
	results, err := c.visitor.Exchange(step).Run(ctx, local, args, pull)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		result.Freeze()
	}
	return c.keepAll(o.GetId(), numbers, results)
}
