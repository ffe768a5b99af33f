package tfgrpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// call runs a function as it was traced, so this task splits it, and coordinates its components on
// the others just as a client would. Some may go back to the client, for the variables that are there.
func (c *eagerContext) call(ctx context.Context, o *tfpb.Operation, reply *tfpb.QueueResponse) error {
	on, err := c.device(o.GetDevice())
	if err != nil {
		return err
	}
	call := compile.Call{Op: o.GetName(), Attrs: o.GetAttrs(), Device: on}
	var feeds []*tfpb.Operation_Input
	for _, input := range o.GetOpInputs() {
		members := c.members(input)
		if members == nil {
			members = []*tfpb.Operation_Input{input}
		}
		var arg compile.Argument
		for _, member := range members {
			f, err := c.locate(member, on)
			if err != nil {
				return err
			}
			arg.DType, arg.Devices, feeds = f.dtype, append(arg.Devices, f.on), append(feeds, f.input)
		}
		call.Args = append(call.Args, arg)
	}
	key, err := planKey(o)
	if err != nil {
		return err
	}
	p, done, err := c.functions.plans.Get(ctx, fmt.Sprint("call ", key, call.Args), func() (*plan, error) { return c.planCall(ctx, call) })
	if err != nil {
		return err
	}
	defer done()
	return c.coordinate(ctx, p, o.GetId(), feeds, reply)
}

// feed is an argument, the device that must take it, and how that one's task can find it.
type feed struct {
	input *tfpb.Operation_Input
	dtype tensor.DType
	on    device.Name
}

func (c *eagerContext) locate(input *tfpb.Operation_Input, caller device.Name) (f feed, err error) {
	value, err := c.lookUp(input)
	if err != nil {
		return f, err
	}
	h := input.GetRemoteHandle()
	if value == nil { // Only its own task can look it up. If that is this one, running it will say so.
		f = feed{input: input, dtype: tensor.DType(h.GetDtype())}
		f.on, err = device.Parse(h.GetDevice())
		return f, err
	}
	defer value.Release()
	f = feed{input, value.DType(), caller}
	if r := resourceIn(value); r != nil {
		if h != nil && !c.isOwn(r.Device) {
			f.input = inline(cmp.Or(c.handles.find(idOf(h)).foreign, value.Proto()))
		}
		f.on, err = device.Parse(r.Device)
	}
	return f, err
}

func (c *eagerContext) planCall(ctx context.Context, call compile.Call) (*plan, error) {
	v := c.view.Load()
	program, err := c.split(ctx, call, v)
	if err != nil {
		return nil, err
	}
	p := &plan{function: call.Op, view: v, results: len(program.Request.Fetches)}
	for _, part := range program.Parts {
		added := component{Part: part}
		if part.Device.Task() == c.name {
			added.local, err = c.visitor.RegisterComponent(ctx, call.Op, part)
		} else {
			added.name = "troupe_component_" + rand.Text()
			err = c.registerElsewhere(ctx, added)
		}
		if err != nil {
			c.closePlan(p)
			return nil, err
		}
		added.Graph = nil
		p.components = append(p.components, added)
	}
	return p, nil
}

func (c *eagerContext) split(ctx context.Context, call compile.Call, v *view) (*compile.Program, error) {
	library, err := c.functions.library(c.server.Ops)
	if err != nil {
		return nil, err
	}
	for i, arg := range call.Args {
		for _, on := range arg.Devices {
			if v.devices[on.Task()] == nil {
				return nil, errs.Invalid("argument %d of %s is on %q, which is not in the context's cluster", i, call.Op, on)
			}
		}
	}
	options := compile.Options{Config: compile.Config{Soft: c.soft, FilesInPlace: true}, Cluster: v, Passes: new(compile.Passes)}
	if err := options.Passes.Add(returnTo(call.Device)); err != nil {
		return nil, err
	}
	program, err := compile.Function(ctx, library, call, options)
	if err == nil && slices.ContainsFunc(program.Parts, func(p compile.Part) bool { return !v.isTroupe[p.Device.Task()] }) {
		options.Optimizers = optimize.Switches{optimize.Remapping: optimize.Off} // TensorFlow can't run all that Troupe fuses.
		return compile.Function(ctx, library, call, options)
	}
	return program, err
}

// returnTo puts a call's results on the device that was called. A resource stays where it is.
func returnTo(called device.Name) compile.Pass {
	return compile.Pass{Name: "return to the called device", Phase: compile.BeforePlacement, Run: func(_ context.Context, s *compile.State) error {
		for _, n := range s.Graph.Nodes() {
			if n.Op == "_Retval" && n.InputTypes[0] != tensor.Resource {
				n.Device = called.String()
			}
		}
		return nil
	}}
}

func (c *eagerContext) registerElsewhere(ctx context.Context, p component) error {
	def, err := p.Function(p.name, c.server.Ops)
	if err != nil {
		return err
	}
	register := &tfpb.RegisterFunctionOp{FunctionDef: def, IsComponentFunction: true}
	return c.enqueueOn(ctx, p.Device, &tfpb.QueueItem{Item: &tfpb.QueueItem_RegisterFunction{RegisterFunction: register}})
}

func (c *eagerContext) enqueueOn(ctx context.Context, on device.Name, item *tfpb.QueueItem) error {
	request := &tfpb.EnqueueRequest{ContextId: c.id, Queue: []*tfpb.QueueItem{item}}
	return c.invoke(ctx, on.String(), eagerService+"/Enqueue", request, new(tfpb.EnqueueResponse))
}

// enqueueAsync has another task free something, and doesn't wait. One that can't be reached frees it with its context.
func (c *eagerContext) enqueueAsync(on device.Name, item *tfpb.QueueItem) {
	c.server.serving.Go(func() { _ = c.enqueueOn(context.Background(), on, item) })
}

// coordinate runs a plan's components at once. The first to fail is the cause, and ends the calls of the others.
func (c *eagerContext) coordinate(ctx context.Context, p *plan, id int64, feeds []*tfpb.Operation_Input, reply *tfpb.QueueResponse) error {
	step := mathrand.Int64()
	defer c.cleanUp(p, step)
	reply.Shape, reply.Device = make([]*tfpb.TensorShapeProto, p.results), make([]string, p.results)
	var parts []func(context.Context) error
	for _, component := range p.components {
		o := &tfpb.Operation{Id: id, Name: component.name, Device: component.Device.String(), IsFunction: true, IsComponentFunction: true, FuncStepId: step}
		for _, feed := range component.Feeds {
			o.OpInputs = append(o.OpInputs, feeds[feed])
		}
		parts = append(parts, func(ctx context.Context) error {
			shapes, err := c.runOnItsTask(ctx, component, o)
			for i, shape := range shapes {
				reply.Shape[component.Fetches[i]], reply.Device[component.Fetches[i]] = shape, o.GetDevice()
			}
			return err
		})
	}
	return c.visitor.Exchange(step).Supervise(ctx, parts...)
}

func (c *eagerContext) runOnItsTask(ctx context.Context, p component, o *tfpb.Operation) ([]*tfpb.TensorShapeProto, error) {
	numbers := make([]int32, len(p.Fetches))
	for i, fetch := range p.Fetches {
		numbers[i] = int32(fetch)
	}
	if p.local != nil {
		return c.runLocal(ctx, p.local, o, numbers)
	}
	request, response := &tfpb.RunComponentFunctionRequest{ContextId: c.id, Operation: o, OutputNum: numbers}, new(tfpb.RunComponentFunctionResponse)
	if err := c.invoke(ctx, o.GetDevice(), eagerService+"/RunComponentFunction", request, response); err != nil {
		return nil, err
	}
	if len(response.GetShape()) != len(numbers) {
		return nil, errs.Invalid("the component on %v has %d results, but its task described %d", p.Device, len(numbers), len(response.GetShape()))
	}
	return response.GetShape(), nil
}

// cleanUp drops what a step has left on each task.
func (c *eagerContext) cleanUp(p *plan, step int64) {
	c.visitor.Exchange(step).CleanUp()
	item := &tfpb.QueueItem{Item: &tfpb.QueueItem_CleanupFunction{CleanupFunction: &tfpb.CleanupFunctionOp{StepId: step}}}
	for _, component := range p.components {
		if component.local == nil {
			c.enqueueAsync(component.Device, item)
		}
	}
}
