package tfgrpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// streamingEnqueue ends at the first error, which drops the requests behind it. The client then opens another stream.
func (s *server) streamingEnqueue(_ any, stream grpc.ServerStream) error {
	serve := func(r *tfpb.EnqueueRequest) (_ *tfpb.EnqueueResponse, err error) {
		defer toStatus(&err)
		return inContext(s, (*eagerContext).enqueue)(stream.Context(), r)
	}
	replyUncompressed(stream.Context())
	for {
		request := new(tfpb.EnqueueRequest)
		if err := stream.RecvMsg(request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response, err := serve(request)
		if err == nil {
			err = stream.SendMsg(response)
		}
		if err != nil {
			return err
		}
	}
}

func (c *eagerContext) enqueue(ctx context.Context, r *tfpb.EnqueueRequest) (*tfpb.EnqueueResponse, error) {
	response := new(tfpb.EnqueueResponse)
	for _, item := range r.GetQueue() {
		reply := new(tfpb.QueueResponse)
		if err := c.perform(ctx, item, reply); err != nil {
			return nil, err
		}
		response.QueueResponse = append(response.QueueResponse, reply)
	}
	return response, nil
}

func (c *eagerContext) perform(ctx context.Context, item *tfpb.QueueItem, reply *tfpb.QueueResponse) error {
	switch item := item.GetItem().(type) {
	case *tfpb.QueueItem_Operation:
		return c.failures.note(item.Operation.GetId(), c.operate(ctx, item.Operation, reply))
	case *tfpb.QueueItem_HandleToDecref:
		return c.forget(ctx, idOf(item.HandleToDecref))
	case *tfpb.QueueItem_SendTensor:
		return c.failures.note(item.SendTensor.GetOpId(), c.keepSent(item.SendTensor))
	case *tfpb.QueueItem_SendPackedHandle:
		c.handles.set(handleID{op: item.SendPackedHandle.GetOpId()}, &handleInfo{packed: item.SendPackedHandle})
	case *tfpb.QueueItem_RegisterFunction:
		return c.functions.register(item.RegisterFunction)
	case *tfpb.QueueItem_RemoveFunction:
		c.functions.remove(item.RemoveFunction.GetFunctionName())
	case *tfpb.QueueItem_CleanupFunction:
		c.visitor.Exchange(item.CleanupFunction.GetStepId()).CleanUp()
	case *tfpb.QueueItem_SyncRemoteExecutorForStream:
	default:
		return errs.New(codes.Unimplemented, "this is a Troupe node, which doesn't know this kind of queue item")
	}
	return nil
}

func (c *eagerContext) operate(ctx context.Context, o *tfpb.Operation, reply *tfpb.QueueResponse) (err error) {
	name := canonicalOp(o.GetName())
	switch def := c.server.Ops.Find(name); {
	case o.GetIsComponentFunction():
		reply.Shape, err = c.runComponent(ctx, o, nil)
		return err
	case name == "_Send" || name == "_Recv":
		return c.runOp(o, reply, func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
			return c.transfer(ctx, name, o.GetAttrs(), inputs)
		})
	case def != nil && def.Kernel != nil:
		return c.runOp(o, reply, func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) { return c.compute(ctx, o, inputs) })
	case def == nil && !c.functions.has(name):
		if o.GetIsFunction() {
			return errs.New(codes.NotFound, "function %q has not been registered on %v", name, c.name)
		}
		return errs.New(codes.Unimplemented, "%v is a Troupe node, which lacks the op %q", c.name, name)
	}
	return c.call(ctx, o, reply)
}

// runOp finds an operation's inputs, and keeps the outputs that run makes of them.
func (c *eagerContext) runOp(o *tfpb.Operation, reply *tfpb.QueueResponse, run func([]*tensor.Tensor) ([]*tensor.Tensor, error)) error {
	inputs, err := c.inputs(o)
	if err != nil {
		return err
	}
	defer release(inputs)
	outputs, err := run(inputs)
	if err == nil {
		reply.Shape, err = c.keepAll(o.GetId(), nil, outputs)
	}
	return err
}

func (c *eagerContext) compute(ctx context.Context, o *tfpb.Operation, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	on, err := c.device(o.GetDevice())
	if err != nil {
		return nil, err
	}
	return c.visitor.Perform(ctx, on.String(), o.GetName(), o.GetAttrs(), inputs)
}

// transfer runs a lone _Send or _Recv, which is how a client copies a tensor between tasks. Their step is the context.
func (c *eagerContext) transfer(ctx context.Context, name string, attrs op.Attrs, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	t := actors.Transfer{
		Name: attrs.Str("tensor_name"), From: attrs.Str("send_device"), To: attrs.Str("recv_device"),
		Incarnation: uint64(attrs["send_device_incarnation"].GetI()),
	}
	if name == "_Send" {
		if len(inputs) != 1 {
			return nil, errs.Invalid("_Send takes 1 input, but was given %d", len(inputs))
		}
		c.visitor.Exchange(int64(c.id)).Send(t, inputs[0].Keep(), nil)
		return nil, nil
	}
	value, err := c.pull(ctx, int64(c.id), t)
	if err == nil && value == nil {
		err = errs.Invalid("%q is dead, which only a tensor inside a function can be", t.Name)
	}
	return []*tensor.Tensor{value}, err
}

// canonicalOp maps the transfers of a device's host memory, which is all the memory that a CPU has, to the usual ones.
func canonicalOp(opName string) string {
	switch opName {
	case "_HostSend":
		return "_Send"
	case "_HostRecv":
		return "_Recv"
	}
	return opName
}

func (c *eagerContext) runComponentFunction(ctx context.Context, r *tfpb.RunComponentFunctionRequest) (*tfpb.RunComponentFunctionResponse, error) {
	shapes, err := c.runComponent(ctx, r.GetOperation(), r.GetOutputNum())
	return &tfpb.RunComponentFunctionResponse{Shape: shapes}, c.failures.note(r.GetOperation().GetId(), err)
}
