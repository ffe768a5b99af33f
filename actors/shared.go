package actors

import (
	"context"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

// sharedState stands for a context where a device keeps the variables that are its own.
const sharedState = 0

// tenancy is how a context uses its task's devices. With the zero value it has
// variables of its own, and knows the devices by their own names.
type tenancy struct {
	isShared   bool
	generators op.Resources // a sharing context's random ops still start afresh
	alias      string       // what the client calls this task
}

func (c *contextActor) borrowing(device string, borrower *actor.PID) borrow {
	if rest, ok := strings.CutPrefix(device, c.alias); ok && c.alias != "" {
		device = c.task.hello.GetTask() + rest
	}
	if c.isShared {
		return borrow{device, sharedState, borrower, c.loss.Load()}
	}
	return borrow{device, c.id, borrower, c.loss.Load()}
}

// NewSharedSession is [Task.NewSession] for a client whose variables belong to their
// devices, as those of TensorFlow's sessions do. All such clients see them, and they outlive it.
func (t *Task) NewSharedSession(ctx context.Context, members ...Member) (*Session, error) {
	return t.newSession(ctx, true, "", members)
}

// EmptyContainers frees what shared sessions have put in some containers on one task.
func (t *Task) EmptyContainers(ctx context.Context, on Member, containers []string) error {
	_, err := t.inquire(ctx, on, &wire.Frame{Body: &wire.Frame_Empty{Empty: &wire.Empty{Containers: containers}}})
	return err
}

// emptying tells a device to empty containers of its own variables.
type emptying []string

func (containers emptying) apply(resources *op.Resources) {
	for _, container := range containers {
		resources.Empty(container)
	}
}

// empty need not wait for the devices: a later client's lease comes after this in their mailboxes.
func (t *taskActor) empty(ctx actor.Context, m *arrival) {
	for _, name := range t.hello.GetDevices() {
		if slot := t.slots[name]; slot != nil && slot.pid != nil {
			ctx.Send(slot.pid, emptying(m.GetEmpty().GetContainers()))
		}
	}
	m.Release()
	m.answer(new(wire.Frame))
}

// Timeouts returns the task's, with their defaults filled in.
func (t *Task) Timeouts() Timeouts { return t.timeouts }

// Devices returns the task's devices. The caller must not change the slice.
func (t *Task) Devices() []device.Name { return t.devices }

// Import returns a frozen copy of the tensor that p describes, if the task has room for it.
func (t *Task) Import(p *tfpb.TensorProto) (value *tensor.Tensor, err error) {
	if refused := t.pool.Take(tensor.DeclaredBytes(p), 1, func() { value, err = tensor.FromProto(p) }); refused != nil {
		return nil, refused
	}
	if err != nil {
		return nil, err
	}
	return value.Freeze(), nil
}
