package actors

import (
	"context"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Visitor is the context, on this task alone, of a client that speaks another
// protocol. That client names its handles, splits its functions and picks its
// steps itself, and its tensors are pulled rather than pushed. It is safe for concurrent use.
type Visitor struct {
	task    *Task
	session *Session
	context *contextActor
}

// NewVisitor returns a context in which this task, and so its devices, go by the given name.
func (t *Task) NewVisitor(ctx context.Context, name device.Name) (*Visitor, error) {
	s, err := t.newSession(ctx, false, name.String(), nil)
	if err != nil {
		return nil, err
	}
	return &Visitor{t, s, s.context}, nil
}

// Close fails what the visitor is running, and frees its handles, programs and variables.
func (v *Visitor) Close() { v.session.Close() }

// heldByCaller owns a cell that is in no table.
type heldByCaller struct{}

func (heldByCaller) free() {}

func newCell() *cell { return (&cell{owner: heldByCaller{}}).acquire() }

// withHandles has the context look at its handle table, and waits for that.
func (v *Visitor) withHandles(apply func(actor.Context, *handleTable)) error {
	applied := new(promise[struct{}])
	v.task.root.Send(v.context.pid, handleMessage{func(ctx actor.Context, table *handleTable) {
		apply(ctx, table)
		applied.settle(struct{}{}, nil)
	}})
	_, err := await(context.Background(), v.task, applied, v.context.gone) // It is prompt.
	return err
}

// Keep takes over a holding of a tensor, and gives it a name.
func (v *Visitor) Keep(op uint64, output uint32, value *tensor.Tensor) error {
	return v.withHandles(func(ctx actor.Context, table *handleTable) {
		table.delete(ctx, handleID{op, output})
		table.await(ctx, handleID{op, output}).cell.settle(value, nil)
	})
}

// Find returns a holding of the tensor of this name, or nil if there is none.
func (v *Visitor) Find(op uint64, output uint32) (*tensor.Tensor, error) {
	var found *tensor.Tensor
	var failed error
	err := v.withHandles(func(_ actor.Context, table *handleTable) {
		if h := table.live[handleID{op, output}]; h != nil {
			if found, failed = h.cell.value, h.cell.err; found != nil {
				found.Retain(1)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return found, failed
}

// Forget ends a name, if there is one.
func (v *Visitor) Forget(op uint64, output uint32) error {
	return v.withHandles(func(ctx actor.Context, table *handleTable) { table.delete(ctx, handleID{op, output}) })
}

// waitingCaller is told how its item ended.
type waitingCaller struct{ promise[struct{}] }

func (w *waitingCaller) report(err error) { w.settle(struct{}{}, err) }

// Perform runs an op, given as a serialized NodeDef, in its device's stream. The caller becomes a holder of each output.
func (v *Visitor) Perform(ctx context.Context, device string, node []byte, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	t := v.task
	k, err := v.context.kernels.get(t, device, node)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(inputs, k.node.InputTypes, hasType) {
		return nil, errs.AtNode(errs.Invalid("its %d inputs are not of the types %v", len(inputs), k.node.InputTypes), k.node.Name, k.node.Def.Proto.GetName())
	}
	outcome := new(waitingCaller)
	it := &item{id: t.tickets.Add(1), stream: device, action: k, reporter: outcome, caller: new(lender[item])}
	for _, input := range inputs {
		c := newCell()
		c.settle(input.Keep(), nil)
		it.inputs = append(it.inputs, c)
	}
	for range k.node.OutputTypes {
		it.outputs = append(it.outputs, newCell().acquire())
	}
	defer releaseCells(it.outputs)
	lent := it.caller.during(func() { t.root.Send(v.context.pid, it) })
	stop := t.scheduler.OnDone(ctx, func() { t.root.Send(v.context.pid, cancelItem{device, it.id, errs.From(ctx.Err())}) })
	defer stop()
	if lent != nil {
		lent.workForCaller()
	}
	if _, err := await(ctx, t, &outcome.promise, v.context.gone); err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, len(it.outputs))
	for i, c := range it.outputs {
		outputs[i] = c.value.Keep()
	}
	return outputs, nil
}

// Transfer names one tensor that a _Send node sends to a _Recv node.
type Transfer struct {
	Name             string
	From, To         string // devices
	Incarnation      uint64 // of the sender
	Frame, Iteration uint64
}

func transferOf(route executor.Route, at executor.Place) Transfer {
	return Transfer{route.Key, route.From, route.To, route.Incarnation, at.Frame, at.Iteration}
}

// Exchange carries the tensors of one step of a [Component]. A nil tensor is a dead one. Its methods must not block.
type Exchange interface {
	// Send takes over a holding of the value. It calls receipt, unless that is nil, once the value is taken or dropped.
	Send(t Transfer, value *tensor.Tensor, receipt func())
	// Recv calls deliver once, with a holding of the value or with why it will never come.
	Recv(t Transfer, deliver func(*tensor.Tensor, error))
}

// Component is one device's part of a function that someone else coordinates.
type Component struct{ program *Program }

// Register makes a part ready to run.
func (v *Visitor) Register(ctx context.Context, function string, part compile.Part) (*Component, error) {
	c, local := v.context, &share{task: v.task.name}
	for i := range part.Feeds {
		local.feeds = append(local.feeds, i)
	}
	for i := range part.Fetches {
		local.fetches = append(local.fetches, i)
	}
	owner := newProgram(c, v.session.lastProgram.Add(1), &outline{local: local, fetches: len(part.Fetches), function: function, exchanges: true})
	var err error
	if owner.plans, err = v.task.prepare(ctx, []compile.Part{part}, function, nil); err != nil {
		return nil, err
	}
	p := &Program{task: v.task, context: c, gone: owner.gone}
	for _, n := range part.Graph.GetNode() {
		if n.GetOp() == "_Arg" {
			p.feeds, p.names = append(p.feeds, tensor.Spec{}), append(p.names, "")
		}
	}
	for _, n := range part.Graph.GetNode() {
		if n.GetOp() == "_Arg" { // Preparing has checked its index.
			i := n.GetAttr()["index"].GetI()
			p.feeds[i].DType, p.names[i] = tensor.DType(n.GetAttr()["T"].GetType()), n.GetName()
		}
	}
	return &Component{p}, c.spawnChild("program", owner, func(pid *actor.PID) { p.pid = pid })
}

// Run is [Program.Run], in a step whose other components are reached through an exchange.
func (c *Component) Run(ctx context.Context, exchange Exchange, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if err := c.program.checkFeeds(args); err != nil {
		return nil, err
	}
	return c.program.run(ctx, 0, exchange, args, nil)
}

// Close is [Program.Close].
func (c *Component) Close() { c.program.Close() }

// exchanger returns the tree's call if that brings an exchange.
func (s *stepActor) exchanger() *call {
	if l, ok := s.role.(*leader); ok && l.exchanges {
		return l.call
	}
	return nil
}

// pull asks for a key's tensor. The caller's proxy stands for all the other components, so it fails if one does.
func (p *partitionActor) pull(port int, at slot) {
	root, key, proxy := p.step.task.root, p.keys[port], p.exchanger.proxy
	p.exchanger.exchange.Recv(transferOf(p.Recvs[port], at.Place), func(value *tensor.Tensor, err error) {
		if err != nil {
			root.Send(proxy, failure{err})
		} else {
			root.Send(key, &offer{slot: at, value: value})
		}
	})
}
