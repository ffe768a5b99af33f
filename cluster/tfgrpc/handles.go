package tfgrpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// handleID is the client's name for a tensor.
type handleID struct {
	op     int64
	output int32
}

func idOf(h *tfpb.RemoteTensorHandle) handleID { return handleID{h.GetOpId(), h.GetOutputNum()} }

// handles has what is known of the handles that name resources. The tensors themselves are with the visitor's handle actors.
type handles struct {
	mu     sync.Mutex
	infos  map[handleID]*handleInfo
	counts map[tensor.Handle]int // how many handles each anonymous resource has
}

// handleInfo has one of its fields set.
type handleInfo struct {
	packed    *tfpb.SendPackedHandleOp
	foreign   *tfpb.TensorProto // another task's resource, which must go back there just as it came
	anonymous *tensor.Handle    // a resource here that goes with its last handle
}

func (h *handles) set(id handleID, n *handleInfo) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.infos[id] = n; n.anonymous != nil {
		h.counts[*n.anonymous]++
	}
}

// isAnonymous reports whether a resource goes with its last handle. A copy that the client sent back has no Owner.
func (h *handles) isAnonymous(value *tensor.Tensor) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return tensor.MustData[tensor.Handle](value)[0].Owner != nil || h.counts[*resourceIn(value)] > 0
}

func (h *handles) find(id handleID) handleInfo {
	h.mu.Lock()
	defer h.mu.Unlock()
	return *cmp.Or(h.infos[id], &handleInfo{})
}

// drop returns the resource that has now lost its last handle, if there is one.
func (h *handles) drop(id handleID) *tensor.Handle {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := h.infos[id]
	if delete(h.infos, id); n == nil || n.anonymous == nil {
		return nil
	}
	if h.counts[*n.anonymous]--; h.counts[*n.anonymous] > 0 {
		return nil
	}
	delete(h.counts, *n.anonymous)
	return n.anonymous
}

// resourceIn returns the resource that a tensor names, if it names just one.
func resourceIn(t *tensor.Tensor) *tensor.Handle {
	if t.DType() != tensor.Resource || t.Size() != 1 {
		return nil
	}
	h := tensor.MustData[tensor.Handle](t)[0]
	h.Owner = nil // It must equal a copy that the client sends back.
	return &h
}

// keep takes over a reference to the value.
func (c *eagerContext) keep(id handleID, value *tensor.Tensor) error {
	if r := resourceIn(value); r != nil && c.isOwn(r.Device) && c.handles.isAnonymous(value) {
		c.handles.set(id, &handleInfo{anonymous: r})
	}
	return c.visitor.Keep(uint64(id.op), uint32(id.output), value)
}

// keepAll keeps an operation's outputs under the given numbers, or else in order, and returns their shapes.
func (c *eagerContext) keepAll(op int64, numbers []int32, values []*tensor.Tensor) ([]*tfpb.TensorShapeProto, error) {
	if numbers != nil && len(numbers) != len(values) {
		return nil, errs.Invalid("the function has %d results, but the request gives %d output numbers", len(values), len(numbers))
	}
	shapes := make([]*tfpb.TensorShapeProto, len(values))
	for i, value := range values {
		id := handleID{op, int32(i)}
		if numbers != nil {
			id.output = numbers[i]
		}
		shapes[i] = tensor.Ranked(value.Shape()...).Proto()
		if err := c.keep(id, value); err != nil {
			return nil, err
		}
	}
	return shapes, nil
}

func (c *eagerContext) keepSent(sent *tfpb.SendTensorOp) error {
	for i, p := range sent.GetTensors() {
		id := handleID{sent.GetOpId(), int32(i)}
		value, err := c.server.Task.Import(p)
		if err != nil {
			return err
		}
		if r := resourceIn(value); r != nil && !c.isOwn(r.Device) {
			c.handles.set(id, &handleInfo{foreign: p})
		}
		if err := c.keep(id, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *eagerContext) forget(ctx context.Context, id handleID) error {
	if orphan := c.handles.drop(id); orphan != nil {
		destroy := &tfpb.Operation{Name: "DestroyResourceOp", Device: orphan.Device}
		if _, err := c.compute(ctx, destroy, []*tensor.Tensor{tensor.Scalar(*orphan)}); err != nil {
			return err
		}
	}
	return c.visitor.Forget(uint64(id.op), uint32(id.output))
}

// inputs returns a reference to each of an operation's inputs, which must all be on this task.
func (c *eagerContext) inputs(o *tfpb.Operation) ([]*tensor.Tensor, error) {
	inputs := make([]*tensor.Tensor, 0, len(o.GetOpInputs()))
	for i, input := range o.GetOpInputs() {
		value, err := c.lookUp(c.unpack(input, o.GetDevice()))
		if h := input.GetRemoteHandle(); value == nil && err == nil {
			err = c.failures.explain(h.GetOpId(), fmt.Sprintf("input %d of %s is output %d of operation %d, which %v doesn't have",
				i, o.GetName(), h.GetOutputNum(), h.GetOpId(), c.name))
		}
		if err != nil {
			release(inputs)
			return nil, err
		}
		inputs = append(inputs, value)
	}
	return inputs, nil
}

// lookUp returns a reference to an input's tensor, or nil if this task doesn't have it.
func (c *eagerContext) lookUp(input *tfpb.Operation_Input) (*tensor.Tensor, error) {
	if h := input.GetRemoteHandle(); h != nil {
		return c.visitor.Find(uint64(h.GetOpId()), uint32(h.GetOutputNum()))
	}
	return c.server.Task.Import(input.GetTensor())
}

// members returns the members of a packed handle, or nil for any other input.
func (c *eagerContext) members(input *tfpb.Operation_Input) (members []*tfpb.Operation_Input) {
	if input.GetRemoteHandle().GetDtype() != tfpb.DataType_DT_RESOURCE {
		return nil
	}
	for _, member := range c.handles.find(idOf(input.GetRemoteHandle())).packed.GetHandles() {
		if h := member.GetRemoteHandle(); h != nil {
			members = append(members, &tfpb.Operation_Input{Item: &tfpb.Operation_Input_RemoteHandle{RemoteHandle: h}})
		} else {
			members = append(members, inline(member.GetLocalHandle().GetTensor()))
		}
	}
	return members
}

// unpack returns a packed handle's member on a device, and any other input as it is.
func (c *eagerContext) unpack(input *tfpb.Operation_Input, on string) *tfpb.Operation_Input {
	for _, member := range c.members(input) {
		if member.GetRemoteHandle().GetDevice() == on {
			return member
		}
	}
	return input
}

func inline(p *tfpb.TensorProto) *tfpb.Operation_Input {
	return &tfpb.Operation_Input{Item: &tfpb.Operation_Input_Tensor{Tensor: p}}
}

func release(values []*tensor.Tensor) {
	for _, value := range values {
		value.Release()
	}
}

// maxFailures is ample: a client names a failed operation's output only until it has heard of the failure.
const maxFailures = 64

// failures remembers a context's latest failed operations. A failure ends a stream, and a client may
// send an operation that needs what was lost with it on a new stream. That one must get the first cause.
type failures struct {
	mu     sync.Mutex
	latest []failure
}

type failure struct {
	op    int64
	cause error
}

// note remembers an operation's error, if it has one, and returns that.
func (f *failures) note(op int64, err error) error {
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.latest = slices.Delete(append(f.latest, failure{op, err}), 0, max(len(f.latest)+1-maxFailures, 0))
	}
	return err
}

// explain returns the error for an operation's missing output. Operations are numbered in order, so one
// that never came was most likely dropped with the stream of the nearest failure before it.
func (f *failures) explain(op int64, missing string) error {
	switch nearest := f.nearest(op); {
	case nearest.cause == nil:
		return errs.Invalid("%s: operation %d failed, or its output was released", missing, op)
	case nearest.op == op:
		return nearest.cause
	default:
		return errs.New(errs.Code(nearest.cause), "%s: the output was released, or its operation was dropped after this failure: %w", missing, nearest.cause)
	}
}

// nearest returns the failure of an operation, or else of the closest one before it. A function's components
// share a number, and the first to fail has the cause.
func (f *failures) nearest(op int64) (found failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, earlier := range f.latest {
		if earlier.op <= op && (found.cause == nil || earlier.op > found.op) {
			found = earlier
		}
	}
	return found
}
