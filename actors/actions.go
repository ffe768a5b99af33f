package actors

import (
	"context"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

const (
	// mostOutputs bounds what an Operation frame can make a task allocate.
	mostOutputs = 1 << 16
	// largestReturned is the most bytes of outputs that come back with an operation's answer.
	largestReturned = 1 << 10
)

// accept turns an Operation frame into an item for its stream.
func (c *contextActor) accept(ctx actor.Context, m *arrival, o *wire.Operation) {
	if o.GetOutputs() > mostOutputs || m.from.isLost() || c.handles.isPast(o.GetId()) {
		m.refuse(errMalformed)
		return
	}
	c.handles.newest = o.GetId()
	it := &item{id: o.GetId(), stream: o.GetStream(), link: m.from, action: c.actionOf(o, m.Values)}
	it.reporter = remoteItem{it, m}
	for _, input := range o.GetInputs() {
		it.inputs = append(it.inputs, c.handles.await(ctx, idOf(input)).cell.acquire())
	}
	for i := range o.GetOutputs() {
		it.outputs = append(it.outputs, c.handles.await(ctx, handleID{it.id, i}).cell.acquire())
	}
	ctx.Send(c.stream(ctx, it.stream), it)
}

func (c *contextActor) actionOf(o *wire.Operation, values []*tensor.Tensor) action {
	switch kind := o.GetKind().(type) {
	case *wire.Operation_Node:
		return lengthy(func(w workplace, inputs, outputs []*tensor.Tensor) error {
			k, err := c.kernels.get(c.task, w.Device, kind.Node)
			if err != nil {
				return err
			}
			if len(outputs) != len(k.node.OutputTypes) || !slices.EqualFunc(inputs, k.node.InputTypes, hasType) {
				return errs.Invalid("op %q has another signature on this task than on the client", k.node.Def.Proto.GetName())
			}
			return k.perform(w, inputs, outputs)
		})
	case *wire.Operation_Put_:
		return giving(func(workplace) ([]*tensor.Tensor, error) { return values, nil })
	case *wire.Operation_Fetch_:
		return c.fetch(kind.Fetch)
	case *wire.Operation_Component:
		return c.component(kind.Component)
	case *wire.Operation_Lead:
		if program := c.delegated[kind.Lead]; program != nil {
			return program.lead(o.GetId())
		}
		return giving(func(workplace) ([]*tensor.Tensor, error) { return nil, c.task.justDropped() })
	}
	return giving(func(workplace) ([]*tensor.Tensor, error) { return nil, errMalformed })
}

func hasType(t *tensor.Tensor, dtype tensor.DType) bool { return t.DType() == dtype }

// remoteItem reports to a client on another task.
type remoteItem struct {
	*item
	asked *arrival
}

func (r remoteItem) report(err error) {
	if err != nil {
		r.asked.answer(&wire.Frame{Body: &wire.Frame_Failed{Failed: wire.Failure(err)}})
		return
	}
	completed, small, bytes := new(wire.Completed), r.asked.GetOperation().GetReturnSmall(), 0
	for _, output := range r.outputs {
		if output.err != nil { // Its actor has failed.
			r.report(output.err)
			return
		}
		completed.Shapes = append(completed.Shapes, tensor.Ranked(output.value.Shape()...).Proto())
		bytes += len(output.value.Bytes())
		small = small && output.value.DType().IsPlain() && bytes <= largestReturned
	}
	var values []*tensor.Tensor
	for i := 0; small && i < len(r.outputs); i++ {
		values = append(values, r.outputs[i].value.Keep())
	}
	r.asked.answer(&wire.Frame{Body: &wire.Frame_Completed{Completed: completed}}, values...)
}

// lengthy is an action that may wait for something.
type lengthy func(w workplace, inputs, outputs []*tensor.Tensor) error

func (f lengthy) perform(w workplace, inputs, outputs []*tensor.Tensor) error {
	return f(w, inputs, outputs)
}

func (lengthy) isBrief([]*tensor.Tensor) bool { return false }

func giving(get func(workplace) ([]*tensor.Tensor, error)) lengthy {
	return func(w workplace, _, outputs []*tensor.Tensor) error {
		values, err := get(w)
		return setOutputs(outputs, values, err)
	}
}

func setOutputs(outputs, values []*tensor.Tensor, err error) error {
	if err == nil && len(values) != len(outputs) {
		return errMalformed
	}
	copy(outputs, values)
	return err
}

// fetch reads a handle straight from the task that has it.
func (c *contextActor) fetch(f *wire.Operation_Fetch) action {
	return giving(func(w workplace) ([]*tensor.Tensor, error) {
		link, err := c.linkTo(w.ctx, taskOf(f.GetRead().GetHandle().GetDevice()), f.GetAddress())
		if err != nil {
			return nil, err
		}
		value, err := link.inquireTensor(w.ctx, &wire.Frame{Context: c.id, Body: &wire.Frame_Read{Read: f.GetRead()}})
		return []*tensor.Tensor{value}, err
	})
}

// lead coordinates a call. Its arguments and results stay on their devices, with its components.
func (p *Program) lead(call uint64) action {
	return giving(func(w workplace) ([]*tensor.Tensor, error) { return p.run(w.ctx, call, nil, nil, nil) })
}

// component holds its device's place in the order of operations while a call's partition runs there.
func (c *contextActor) component(call uint64) action {
	return lengthy(func(w workplace, inputs, outputs []*tensor.Tensor) error {
		trade := c.components.open(call, w.Device)
		defer c.components.close(call, w.Device)
		for _, input := range inputs {
			input.Retain(1) // The partition may outlast a cancelled item.
		}
		trade.args.settle(inputs, nil)
		results, err := await(w.ctx, c.task, &trade.results, nil)
		return setOutputs(outputs, results, err)
	})
}

// component is where a call's item and its partition on one device trade tensors.
type component struct{ args, results promise[[]*tensor.Tensor] }

func (c *component) finish(results []*tensor.Tensor) {
	for _, arg := range c.args.value {
		arg.Release()
	}
	c.results.settle(results, nil)
}

// components are made by whichever of the two comes first.
type components struct {
	mu     sync.Mutex
	byCall map[componentKey]*component
}

type componentKey struct {
	call   uint64
	device string
}

func (c *components) open(call uint64, device string) *component {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := componentKey{call, device}
	if c.byCall == nil {
		c.byCall = map[componentKey]*component{}
	}
	if c.byCall[key] == nil {
		c.byCall[key] = new(component)
	}
	return c.byCall[key]
}

func (c *components) close(call uint64, device string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byCall, componentKey{call, device})
}

// acceptDelegation registers a function's program, for this task to coordinate its calls.
func (c *contextActor) acceptDelegation(m *arrival, d *wire.Delegate) {
	addresses := map[device.Name]string{}
	for task, address := range d.GetAddresses() {
		addresses[taskOf(task)] = address
	}
	c.task.scheduler.Go(func() {
		parts, err := decodeParts(d.GetDefine(), m.Values)
		if err == nil {
			compiled := &compile.Program{Parts: parts, Function: d.GetDefine().GetFunction()}
			_, err = c.register(context.Background(), m.GetProgram(), compiled, addresses, func(p *Program) {
				c.delegated[m.GetProgram()] = p
				c.task.root.Send(p.pid, m.from)
			})
		}
		if err != nil {
			m.refuse(err)
		} else {
			m.answer(new(wire.Frame))
		}
	})
}

// A kernel cache is emptied when it has this many, and holds none with a large attribute.
const (
	mostKernels       = 1024
	largestCachedNode = 4 << 10
)

// kernelCache makes each kind of eager op's kernel once.
type kernelCache struct {
	mu      sync.Mutex
	kernels map[kernelKey]*kernelAction
}

type kernelKey struct{ device, node string }

// get returns the kernel for a serialized NodeDef.
func (c *kernelCache) get(t *Task, device string, node []byte) (*kernelAction, error) {
	c.mu.Lock()
	k := c.kernels[kernelKey{device, string(node)}]
	c.mu.Unlock()
	if k != nil {
		return k, nil
	}
	k, err := t.newKernel(device, node)
	if err == nil && len(node) <= largestCachedNode {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.kernels) == 0 || len(c.kernels) >= mostKernels {
			c.kernels = map[kernelKey]*kernelAction{}
		}
		c.kernels[kernelKey{device, string(node)}] = k
	}
	return k, err
}

func (t *Task) newKernel(device string, node []byte) (k *kernelAction, err error) {
	def := new(tfpb.NodeDef)
	if err := proto.Unmarshal(node, def); err != nil {
		return nil, errMalformed
	}
	k = new(kernelAction)
	if signature := t.ops.Find(def.GetOp()); signature == nil {
		err = errs.New(codes.Unimplemented, "the op is not registered on this task")
	} else if k.node, err = signature.Bind(def.GetName(), def.GetAttr()); err == nil {
		k.node.Device = device
		if err = k.node.CheckDevice(); err == nil {
			if t.probe != nil {
				k.node.Def = t.probe.Op(&k.node)
			}
			k.cost = k.node.CostFunc()
			k.kernel, err = executor.NewKernel(&k.node)
		}
	}
	if err != nil {
		cause := errs.AtNode(err, def.GetName(), def.GetOp())
		cause.Device = device
		return nil, cause
	}
	return k, nil
}
