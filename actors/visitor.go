package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/step"
	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/taskenv"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Visitor is a TensorFlow eager context: a session on this task alone, for a client that names its handles,
// splits its functions and picks its steps itself, and whose tensors are pulled rather than pushed. It is safe for concurrent use.
type Visitor struct{ *Session }

// NewVisitor returns a context in which this task, and so its devices, go by the given name.
func (t *Task) NewVisitor(name device.Name) (*Visitor, error) {
	s, err := t.newSession(false, name.String(), nil)
	if err != nil {
		return nil, err
	}
	return &Visitor{s}, nil
}

// withHandles has the context look at its table of handles, and waits for that.
func (v *Visitor) withHandles(apply func(actor.Context, *stream.Handles)) error {
	return v.context.Call(&v.context.Owner, func(ctx actor.Context) { apply(ctx, &v.context.streams.Handles) })
}

// Keep takes over a reference to a tensor, and gives it a name.
func (v *Visitor) Keep(op uint64, output uint32, value *tensor.Tensor) error {
	return v.withHandles(func(ctx actor.Context, handles *stream.Handles) {
		id := stream.ID{Op: op, Output: output}
		handles.Delete(ctx, id)
		handles.Await(ctx, id).Settle(value, nil)
	})
}

// Find returns a reference to the tensor of this name, or nil if there is none.
func (v *Visitor) Find(op uint64, output uint32) (found *tensor.Tensor, failed error) {
	err := v.withHandles(func(_ actor.Context, handles *stream.Handles) {
		if f := handles.Find(stream.ID{Op: op, Output: output}); f != nil {
			if found, failed = f.Value, f.Err; found != nil {
				found.Retain(1)
			}
		}
	})
	return found, cmp.Or(err, failed)
}

// Forget ends a name, if there is one.
func (v *Visitor) Forget(op uint64, output uint32) error {
	return v.withHandles(func(ctx actor.Context, handles *stream.Handles) {
		handles.Delete(ctx, stream.ID{Op: op, Output: output})
	})
}

// waitingCaller is told how its item ended.
type waitingCaller struct{ wait.Promise[struct{}] }

func (w *waitingCaller) Report(err error) { w.Finish(err) }

// Perform runs an op in its device's stream. The caller gets a reference to each output.
func (v *Visitor) Perform(ctx context.Context, device, opName string, attrs op.Attrs, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	c, def, encoding := v.context, &tfpb.NodeDef{Name: opName, Op: opName, Attr: attrs}, proto.MarshalOptions{Deterministic: true}
	node, err := encoding.Marshal(def)
	if err == nil && (attrs["seed"] != nil || attrs["seed2"] != nil) { // A random op's counter goes by its node's name.
		def.Name = stream.StatefulName(opName, node)
		node, err = encoding.Marshal(def)
	}
	if err != nil {
		return nil, err
	}
	k, err := c.streams.Kernels.Get(device, node)
	if err != nil {
		return nil, err
	}
	if !k.Takes(inputs) {
		return nil, errs.AtNode(errs.Invalid("the op's %d inputs are not of the types %v", len(inputs), k.Node.InputTypes), k.Node.Name, k.Node.Def.Proto.GetName())
	}
	outcome := new(waitingCaller)
	it := &stream.Item{ID: c.Tickets.Add(1), Stream: device, Action: k, Reporter: outcome, Caller: new(wait.InlineWorker[stream.Item])}
	for i, input := range inputs {
		it.Inputs = append(it.Inputs, new(stream.Future).Acquire())
		it.Inputs[i].Settle(input.Keep(), nil)
	}
	for range k.Node.OutputTypes {
		it.Outputs = append(it.Outputs, new(stream.Future).Acquire().Acquire()) // For the item, and for this call.
	}
	defer stream.Release(it.Outputs)
	offered := it.Caller.During(func() { c.Send(c.PID, it) })
	defer c.Scheduler.OnDone(ctx, func() { c.Send(c.PID, stream.Cancel{Stream: device, ID: it.ID, Cause: errs.From(ctx.Err())}) })()
	if offered != nil {
		offered.WorkForCaller()
	}
	if _, err := outcome.Await(ctx, c.Scheduler, c.Gone); err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, len(it.Outputs))
	for i, output := range it.Outputs {
		outputs[i] = output.Value.Keep()
	}
	return outputs, nil
}

// Component is one device's part of a function that someone else coordinates. [Exchange.Run] runs it.
type Component struct{ program *step.Program }

// RegisterComponent makes a part ready to run.
func (v *Visitor) RegisterComponent(ctx context.Context, function string, part compile.Part) (*Component, error) {
	compiled := &compile.Program{Function: function}
	args := slices.DeleteFunc(slices.Clone(part.Graph.GetNode()), func(n *tfpb.NodeDef) bool { return n.GetOp() != "_Arg" })
	slices.SortFunc(args, func(a, b *tfpb.NodeDef) int {
		return cmp.Compare(a.GetAttr()["index"].GetI(), b.GetAttr()["index"].GetI())
	})
	own := compile.Part{Device: part.Device, Graph: part.Graph} // Its feeds and fetches are numbered by themselves.
	for i, arg := range args {
		compiled.Feeds = append(compiled.Feeds, tensor.Spec{DType: tensor.DType(arg.GetAttr()["T"].GetType())})
		own.Feeds, compiled.Request.Feeds = append(own.Feeds, i), append(compiled.Request.Feeds, arg.GetName())
	}
	for i := range part.Fetches {
		own.Fetches, compiled.Request.Fetches = append(own.Fetches, i), append(compiled.Request.Fetches, "")
	}
	compiled.Parts = []compile.Part{own}
	p, err := v.context.programs.Register(ctx, compiled, step.Options{ID: v.context.programs.NewID(), Exchanges: true})
	if err != nil {
		return nil, err
	}
	return &Component{p}, nil
}

// Close fails the component's running steps, and frees it.
func (c *Component) Close() { c.program.Close() }

// Transfer names one tensor that a _Send node sends to a _Recv node.
type Transfer struct {
	Name        string
	From, To    string // devices
	Incarnation uint64 // of the sender
	at          executor.Place
}

func transferOf(route executor.Route, at executor.Place) Transfer {
	return Transfer{route.Key, route.From, route.To, route.Incarnation, at}
}

// Key returns the transfer's rendezvous key, as TensorFlow spells it.
func (t Transfer) Key() string {
	return fmt.Sprintf("%s;%016x;%s;%s;%d:%d", t.From, t.Incarnation, t.To, t.Name, t.at.Frame, t.at.Iteration)
}

// Exchange is one step of a [Visitor] on this task. What the step sends waits in a key actor until
// it is pulled. Those actors, and a proxy for each part of the step, share a supervisor. A nil tensor is a dead one.
type Exchange struct {
	task  *Task
	owner *taskenv.Context
	step  int64
}

// Exchange returns the step with this ID, which the client chooses.
func (v *Visitor) Exchange(step int64) Exchange { return Exchange{v.task, v.context.Context, step} }

// sentValue is never nil as a party's offer, though its tensor may be.
type sentValue struct{ *tensor.Tensor }

// Send takes over a reference to the value. It calls receipt, unless that is nil, once the value is pulled or dropped.
func (e Exchange) Send(t Transfer, value *tensor.Tensor, receipt func()) {
	producer := &rendezvous.Party{Key: t.Key(), Offered: sentValue{value}}
	if receipt != nil {
		producer.Then(receipt)
	}
	e.task.pulls.Send(e.step, e.owner, producer)
}

// Pull waits for what a step sends under a key, and returns a reference to it.
func (t *Task) Pull(ctx context.Context, step int64, key string) (*tensor.Tensor, error) {
	consumer := &rendezvous.Party{Key: key}
	producer, err := consumer.Wait(ctx, &t.env, func(message any) { t.pulls.Send(step, nil, message) }, t.env.Task.Gone)
	if err != nil {
		return nil, err
	}
	producer.Finish(nil)
	return producer.Offered.(sentValue).Tensor, nil
}

// Supervise runs some parts of the step at once, and returns when all have. The first to fail is the cause: the
// supervisor ends the others' contexts, and gives it to whoever pulls from the step until that is cleaned up.
func (e Exchange) Supervise(ctx context.Context, parts ...func(context.Context) error) error {
	return e.task.pulls.Supervise(ctx, e.step, e.owner, parts)
}

// CleanUp drops what the step has left on this task.
func (e Exchange) CleanUp() { e.task.pulls.CleanUp(e.step) }

// Run runs a component within a part of the step. Pull gets the tensors of its _Recv nodes, until ctx ends.
func (e Exchange) Run(
	ctx context.Context, c *Component, args []*tensor.Tensor, pull func(context.Context, Transfer) (*tensor.Tensor, error),
) ([]*tensor.Tensor, error) {
	return step.RunWith(ctx, c.program, componentExchange{e, ctx, pull}, args)
}

// componentExchange is the [step.Exchange] of one run.
type componentExchange struct {
	exchange Exchange
	ctx      context.Context
	pull     func(context.Context, Transfer) (*tensor.Tensor, error)
}

func (c componentExchange) Send(route executor.Route, at executor.Place, value *tensor.Tensor, receipt func()) {
	c.exchange.Send(transferOf(route, at), value, receipt)
}

func (c componentExchange) Recv(route executor.Route, at executor.Place, deliver func(*tensor.Tensor, error)) {
	c.exchange.owner.Scheduler.Go(func() { deliver(c.pull(c.ctx, transferOf(route, at))) })
}
